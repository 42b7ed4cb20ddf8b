#include "config/table.hpp"

#include <algorithm>

#include "config/detector_table.hpp"
#include "config/names.hpp"
#include "config/radio.hpp"
#include "config/readers.hpp"
#include "config/service_table.hpp"
#include "dsp/core/picture.hpp"

namespace chirpd::config {
namespace {

using namespace readers;
using Ends = Range::Ends;
using Kind = dsp::Threshold::Kind;

constexpr double kKiB = 1024;
constexpr double kGiB = kKiB * kKiB * kKiB;
constexpr double kMaxDuration = 1e8;

SourceSettings& source(Draft& draft) { return draft.stream.source; }
SampleFacts& samples(Draft& draft) { return draft.stream.source.samples; }

std::vector<Setting> general_rows() {
  return {
      {.name = "config",
       .value_name = "FILE",
       .topic = Topic::file,
       .scope = Scope::process,
       .help = "A file of settings. The command line beats it.",
       .unset = "none",
       .reader = text(4096, [](Draft&, std::string_view) {})},
      {.name = "listen",
       .value_name = "ENDPOINT",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Bind here for samples. A host of * means every interface.",
       .preset = "tcp://127.0.0.1:5555",
       .group = "endpoint",
       .reader = endpoint(true,
                          [](Draft& d, const std::string& v) {
                            source(d).endpoint = v;
                            source(d).bind = true;
                          })},
      {.name = "input",
       .value_name = "ENDPOINT",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Connect here for samples: to a ZeroMQ sender, an rtl_tcp server, or a radio that "
               "SoapySDR drives, as in soapy:driver=hackrf.",
       .unset = "none",
       .group = "endpoint",
       .reader = {std::string(kInputHelp),
                  [](std::string_view v, Draft& d) {
                    source(d).endpoint = parse_input(v);
                    source(d).bind = false;
                  }}},
      {.name = "socket",
       .value_name = "TYPE",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "The ZeroMQ socket: pull for a PUSH sender, sub for a PUB sender.",
       .preset = "pull",
       .reader = keyword({{"pull", [](Draft& d) { source(d).socket = Socket::pull; }},
                          {"sub", [](Draft& d) { source(d).socket = Socket::sub; }}})},
      {.name = "framing",
       .value_name = "KIND",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "What a message holds. auto decides on the first message and keeps to it; bare "
               "takes a lone frame as samples, whatever it looks like; gnuradio is for GNU Radio's "
               "sinks with pass_tags on.",
       .preset = "auto",
       .reader = keyword({{"auto", [](Draft& d) { source(d).framing = Framing::automatic; }},
                          {"bare", [](Draft& d) { source(d).framing = Framing::bare; }},
                          {"gnuradio", [](Draft& d) { source(d).framing = Framing::gnuradio; }}})},
      {.name = "item-size",
       .value_name = "SIZE",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "The bytes in one of GNU Radio's items, which its offsets count. Set it for a sink "
               "of vectors, or of interleaved I and Q.",
       .unset = "one sample",
       .reader =
           number({Unit::bytes, 1, kGiB},
                  [](Draft& d, double v) { source(d).item_bytes = static_cast<std::size_t>(v); })},
      {.name = "key",
       .value_name = "TEXT",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "A first frame equal to this is removed from each message.",
       .unset = "none",
       .reader = text(255, [](Draft& d, std::string_view v) { source(d).key = v; })},
      {.name = "gain",
       .value_name = "DB",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "A radio's gain. auto turns its gain control on, if it has one.",
       .preset = "auto",
       .reader =
           number_or("auto", {Unit::decibels, -100, 200},
                     [](Draft& d, std::optional<double> v) { source(d).tuning.gain_db = v; })},
      {.name = "ppm",
       .value_name = "PPM",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "The correction for a radio's oscillator, in parts per million.",
       .preset = "0",
       .reader = number({Unit::ratio, -1000, 1000},
                        [](Draft& d, double v) { source(d).tuning.ppm = v; })},
      {.name = "antenna",
       .value_name = "NAME",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Which of a SoapySDR radio's inputs to use.",
       .unset = "the driver's",
       .reader = text(255, [](Draft& d, std::string_view v) { source(d).tuning.antenna = v; })},
      {.name = "direct-sampling",
       .value_name = "INPUT",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Bypass an RTL-SDR's tuner, to receive below 28.8 MHz on this input of its "
               "converter. Most dongles that can are wired to q.",
       .preset = "off",
       .reader = keyword({{"off", [](Draft& d) { source(d).tuning.direct_sampling = 0; }},
                          {"i", [](Draft& d) { source(d).tuning.direct_sampling = 1; }},
                          {"q", [](Draft& d) { source(d).tuning.direct_sampling = 2; }}})},
      {.name = "bias-tee",
       .value_name = "",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Put a radio's DC supply on its antenna port, to power an amplifier.",
       .preset = "off",
       .reader = on_off([](Draft& d, bool v) { source(d).tuning.bias_tee = v; })},
      {.name = "driver-settings",
       .value_name = "PAIRS",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Settings of a SoapySDR driver's own, such as digital_agc=true. SoapySDRUtil "
               "--probe lists them.",
       .preset = "none",
       .reader = {"a comma list of KEY=VALUE, or none",
                  [](std::string_view v, Draft& d) {
                    source(d).tuning.driver_settings = parse_driver_settings(v);
                  }}},
      {.name = "clock",
       .value_name = "SOURCE",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "Where events get their time. auto takes the sender's, unless it is missing or "
               "before the year 2000, and else the time of arrival.",
       .preset = "auto",
       .reader = keyword({{"auto", [](Draft& d) { source(d).clock = Clock::automatic; }},
                          {"sender", [](Draft& d) { source(d).clock = Clock::sender; }},
                          {"arrival", [](Draft& d) { source(d).clock = Clock::arrival; }}})},
      {.name = "buffer",
       .value_name = "SIZE",
       .topic = Topic::source,
       .scope = Scope::source,
       .help =
           "The ring that holds samples until they are searched. auto sizes it from the search.",
       .preset = "auto",
       .reader = number_or("auto", {Unit::bytes, 4 * kKiB, 256 * kGiB},
                           [](Draft& d, std::optional<double> v) {
                             source(d).buffer_bytes =
                                 v ? std::optional(static_cast<std::size_t>(*v)) : std::nullopt;
                           })},
      {.name = "max-message",
       .value_name = "SIZE",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "The largest message accepted. It may be larger than buffer.",
       .preset = "64MiB",
       .reader = number(
           {Unit::bytes, kKiB, 16 * kGiB},
           [](Draft& d, double v) { source(d).max_message_bytes = static_cast<std::size_t>(v); })},
      {.name = "when-full",
       .value_name = "ACTION",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "When the ring is full, wait holds the sender back, and drop discards samples in "
               "long runs, each a gap event. auto is wait for pull and drop for sub and for a "
               "radio.",
       .preset = "auto",
       .reader = keyword({{"auto", [](Draft& d) { d.when_full = std::nullopt; }},
                          {"wait", [](Draft& d) { d.when_full = WhenFull::wait; }},
                          {"drop", [](Draft& d) { d.when_full = WhenFull::drop; }}})},
      {.name = "stall-timeout",
       .value_name = "TIME",
       .topic = Topic::source,
       .scope = Scope::source,
       .help = "The silence after which a stream is reported as stalled.",
       .preset = "5s",
       .reader = number({Unit::seconds, 1e-3, 1e7},
                        [](Draft& d, double v) { source(d).stall_timeout_s = v; })},
      {.name = "format",
       .value_name = "TYPE",
       .topic = Topic::samples,
       .scope = Scope::source,
       .help = "How a sample is stored, such as cf32, ci16 or cu8. It is never guessed. Real "
               "samples report positive frequencies only.",
       .unset = "none",
       .reader = sample_format([](Draft& d, dsp::SampleFormat v) { samples(d).format = v; })},
      {.name = "sample-rate",
       .value_name = "RATE",
       .topic = Topic::samples,
       .scope = Scope::source,
       .help = "Samples a second, in each channel.",
       .unset = "none",
       .reader = number({Unit::sample_rate, dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz},
                        [](Draft& d, double v) { samples(d).sample_rate_hz = v; })},
      {.name = "center-freq",
       .value_name = "FREQ",
       .topic = Topic::samples,
       .scope = Scope::source,
       .help = "The frequency that the receiver is tuned to.",
       .unset = "0",
       .reader = number({Unit::hertz, -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz},
                        [](Draft& d, double v) { samples(d).center_freq_hz = v; })},
      {.name = "channels",
       .value_name = "N",
       .topic = Topic::samples,
       .scope = Scope::source,
       .help = "Channels, interleaved sample by sample. Their powers add.",
       .unset = "1",
       .reader = number({Unit::count, 1, dsp::kMaxChannels},
                        [](Draft& d, double v) { samples(d).channels = static_cast<int>(v); })},
      {.name = "publish",
       .value_name = "ENDPOINT",
       .topic = Topic::outputs,
       .scope = Scope::process,
       .help = "Where the daemon publishes events (PUB).",
       .preset = "tcp://127.0.0.1:5556",
       .reader = endpoint(true, [](Draft& d, const std::string& v) { d.process.publish = v; })},
      {.name = "publish-pmt",
       .value_name = "ENDPOINT",
       .topic = Topic::outputs,
       .scope = Scope::process,
       .help = "Where the daemon also publishes events as PMT dictionaries, for GNU Radio's ZMQ "
               "SUB Message Source.",
       .unset = "none",
       .reader = endpoint(true, [](Draft& d, const std::string& v) { d.process.publish_pmt = v; })},
      {.name = "control",
       .value_name = "ENDPOINT",
       .topic = Topic::outputs,
       .scope = Scope::process,
       .help = "Where the daemon answers requests such as status.",
       .preset = "tcp://127.0.0.1:5557",
       .reader = endpoint(true, [](Draft& d, const std::string& v) { d.process.control = v; })},
      {.name = "backend",
       .value_name = "KIND",
       .topic = Topic::backend,
       .scope = Scope::process,
       .help = "What searches. auto takes the GPU where it works, and says which it took and why; "
               "cuda never falls back.",
       .preset = "auto",
       .reader =
           keyword({{"auto", [](Draft& d) { d.process.backend.kind = std::nullopt; }},
                    {"cpu", [](Draft& d) { d.process.backend.kind = dsp::BackendKind::cpu; }},
                    {"cuda", [](Draft& d) { d.process.backend.kind = dsp::BackendKind::cuda; }}})},
      {.name = "device",
       .value_name = "N",
       .topic = Topic::backend,
       .scope = Scope::stream,
       .help = "The GPU's CUDA index. auto spreads the daemon's streams over the cards present.",
       .preset = "auto",
       .reader = number_or("auto", {Unit::count, 0, 255},
                           [](Draft& d, std::optional<double> v) {
                             d.stream.device =
                                 v ? std::optional(static_cast<int>(*v)) : std::nullopt;
                             d.process.backend.device = d.stream.device.value_or(0);
                           })},
      {.name = "threads",
       .value_name = "N",
       .topic = Topic::backend,
       .scope = Scope::process,
       .help = "Threads of the CPU back end. auto or 0 takes every core.",
       .preset = "auto",
       .reader = number_or("auto", {Unit::count, 0, dsp::kMaxThreads},
                           [](Draft& d, std::optional<double> v) {
                             d.process.backend.threads = static_cast<int>(v.value_or(0));
                           })},
      {.name = "detector",
       .value_name = "NAME",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "The kind of signal to search for: tones and sweeps; plain, dispersed or coded "
               "pulses; or a radar's targets.",
       .preset = "chirp",
       .reader = keyword(
           {{kChirp, [](Draft& d) { d.stream.detector = dsp::ChirpSearch{}; }},
            {kPulse, [](Draft& d) { d.stream.detector = dsp::PulseSearch{}; }},
            {kRangeDoppler, [](Draft& d) { d.stream.detector = dsp::RangeDopplerSearch{}; }}})},
      {.name = "false-alarm-rate",
       .value_name = "RATE",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "The threshold, as false detections per time of signal over the whole search.",
       .preset = "1/h",
       .group = "threshold",
       .reader = number({Unit::per_second, 0, 1e12, Ends::not_min},
                        [](Draft& d, double v) {
                          d.stream.threshold = {Kind::false_alarm_rate, v};
                        })},
      {.name = "pfa",
       .value_name = "P",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "The threshold, as the probability that noise passes it in one cell.",
       .unset = "none",
       .group = "threshold",
       .reader = number({Unit::ratio, 0, 1, Ends::neither},
                        [](Draft& d, double v) {
                          d.stream.threshold = {Kind::pfa, v};
                        })},
      {.name = "threshold-sigma",
       .value_name = "SIGMA",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "The threshold, as the least sigma of a detection.",
       .unset = "none",
       .group = "threshold",
       .reader = number({Unit::ratio, 0, 1e6, Ends::not_min},
                        [](Draft& d, double v) {
                          d.stream.threshold = {Kind::sigma, v};
                        })},
      {.name = "threshold-db",
       .value_name = "DB",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "The threshold, as the least snr_db of a detection. For a pulse it holds at a width "
               "of 1, and wider ones take the same probability.",
       .unset = "none",
       .group = "threshold",
       .reader = number({Unit::decibels, -20, 200},
                        [](Draft& d, double v) {
                          d.stream.threshold = {Kind::snr_db, v};
                        })},
      {.name = "ignore",
       .value_name = "BANDS",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "Bands of freq_hz in which nothing is reported. Not for range-doppler.",
       .preset = "none",
       .reader = bands([](Draft& d, const std::vector<dsp::Band>& v) { d.stream.ignore = v; }),
       .detectors = {kChirp, kPulse}},
      {.name = "swap-iq",
       .value_name = "",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "Exchange I and Q, which mirrors the spectrum.",
       .preset = "off",
       .reader = on_off([](Draft& d, bool v) { d.stream.swap_iq = v; })},
      {.name = "dc",
       .value_name = "ACTION",
       .topic = Topic::search,
       .scope = Scope::stream,
       .help = "Whether a constant offset is removed, or kept and searched like any signal.",
       .preset = "remove",
       .reader = keyword({{"remove", [](Draft& d) { d.stream.remove_dc = true; }},
                          {"keep", [](Draft& d) { d.stream.remove_dc = false; }}})},
      {.name = "max-events",
       .value_name = "RATE",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "The most detections per second of signal. The strongest go first, and the rest are "
               "counted in overflow events.",
       .preset = "10000/s",
       .reader = number({Unit::per_second, 1, 1e12},
                        [](Draft& d, double v) { d.stream.reporting.max_events_per_s = v; })},
      {.name = "min-duration",
       .value_name = "TIME",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "Drop tracks shorter than this.",
       .preset = "none",
       .reader = number_or(
           "none", {Unit::seconds, 0, kMaxDuration},
           [](Draft& d, std::optional<double> v) { d.stream.reporting.min_duration_s = v; })},
      {.name = "max-duration",
       .value_name = "TIME",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "Drop tracks longer than this.",
       .preset = "none",
       .reader = number_or(
           "none", {Unit::seconds, 0, kMaxDuration, Ends::not_min},
           [](Draft& d, std::optional<double> v) { d.stream.reporting.max_duration_s = v; })},
      {.name = "min-chirp-rate",
       .value_name = "RATE",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "Drop the chirp detector's tracks that sweep more slowly than this, up or down.",
       .preset = "none",
       .reader = number_or(
           "none", {Unit::chirp_rate, 0, kMaxChirpRate},
           [](Draft& d, std::optional<double> v) { d.stream.reporting.min_chirp_rate_hz_s = v; }),
       .detectors = {kChirp}},
      {.name = "report-interval",
       .value_name = "TIME",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "A signal that lasts longer is reported again, under the same track. It is never "
               "less than a frame.",
       .preset = "1s",
       .reader = number({Unit::seconds, 0, kMaxDuration, Ends::not_min},
                        [](Draft& d, double v) { d.stream.reporting.interval_s = v; })},
      {.name = "spectrum-interval",
       .value_name = "TIME",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "Publish a spectrum event with the peaks of each span of this length. It is never "
               "less than a frame.",
       .preset = "none",
       .reader =
           number_or("none", {Unit::seconds, 1e-3, 86400},
                     [](Draft& d, std::optional<double> v) { d.stream.spectrum_interval_s = v; })},
      {.name = "spectrum-points",
       .value_name = "N",
       .topic = Topic::reports,
       .scope = Scope::stream,
       .help = "The most points in a spectrum event, and across the live page's pictures.",
       .preset = "1024",
       .reader = number(
           {Unit::count, 16, dsp::kMaxPicturePoints},
           [](Draft& d, double v) { d.stream.spectrum_points = static_cast<std::size_t>(v); })},
  };
}

// Rows are read in this order, so `detector` stands before the settings of any one detector.
std::vector<Setting> make_table() {
  std::vector<Setting> rows = general_rows();
  const std::vector<Setting> detectors = detector_rows();
  rows.insert(std::ranges::find(rows, Topic::reports, &Setting::topic), detectors.begin(),
              detectors.end());
  const std::vector<Setting> service = service_rows();
  rows.insert(std::ranges::find(rows, Topic::backend, &Setting::topic), service.begin(),
              service.end());
  return rows;
}

}  // namespace

bool Setting::belongs_to(std::string_view detector) const {
  return detectors.empty() || std::ranges::count(detectors, detector) > 0;
}

bool Setting::rivals(const Setting& other) const {
  if (group.empty() || group != other.group || name == other.name) return false;
  return detectors.empty() || std::ranges::any_of(detectors, [&](std::string_view detector) {
           return other.belongs_to(detector);
         });
}

std::span<const Setting> table() {
  static const std::vector<Setting> rows = make_table();
  return rows;
}

const Setting* find_setting(std::string_view name) {
  const auto rows = table();
  const auto found = std::ranges::find(rows, name, &Setting::name);
  return found == rows.end() ? nullptr : &*found;
}

std::vector<Topic> all_topics() {
  std::vector<Topic> topics;
  for (const Setting& setting : table()) {
    if (topics.empty() || topics.back() != setting.topic) topics.push_back(setting.topic);
  }
  return topics;
}

std::string_view title(Topic topic) {
  switch (topic) {
    case Topic::file:
      return "Settings file";
    case Topic::source:
      return "Source";
    case Topic::samples:
      return "Samples";
    case Topic::outputs:
      return "Events and control";
    case Topic::backend:
      return "Back end";
    case Topic::search:
      return "Search";
    case Topic::chirp:
      return "Chirp detector";
    case Topic::pulse:
      return "Pulse detector";
    case Topic::radar:
      return "Range-Doppler detector";
    case Topic::service:
      return "Journal, snippets and monitoring";
    case Topic::access:
      return "Access";
    case Topic::reports:
      break;
  }
  return "Reports";
}

}  // namespace chirpd::config
