#include "dsp/core/settings/search_settings.hpp"

#include <fmt/format.h>

#include <array>
#include <type_traits>

#include "dsp/core/settings/codecs.hpp"

namespace chirpd::dsp {
namespace {

using namespace codecs;
using Ends = Bounds::Ends;

constexpr double kMaxDurationS = 1e8;
constexpr Bounds kFrequency{Unit::hertz, -kMaxFrequencyHz, kMaxFrequencyHz};

struct DetectorChoice {
  std::size_t index = 0;  ///< In DetectorSearch.
};

struct IgnoredBands {
  std::vector<Band> bands{};
};

Codec<SampleFormat> format_codec() {
  return {std::string(kSampleFormatHelp),
          [](std::string_view text) {
            const auto format = parse_sample_format(trim(text));
            if (!format) throw BadValue("is not a sample format");
            return *format;
          },
          [](SampleFormat format) { return to_string(format); }};
}

std::vector<Band> parse_bands(std::string_view text) {
  if (lower(trim(text)) == "none") return {};
  const auto parts = split(text, ',');
  if (parts.size() > kMaxIgnoredBands) {
    throw BadValue(fmt::format("has {} bands", parts.size()));
  }
  std::vector<Band> bands;
  for (const std::string_view part : parts) {
    const auto ends = split(part, ':');
    if (ends.size() != 2) throw BadValue(fmt::format("holds {}, which is no band", quote(part)));
    bands.push_back({parse_part(ends[0], kFrequency), parse_part(ends[1], kFrequency)});
    if (bands.back().low_hz >= bands.back().high_hz) {
      throw BadValue(fmt::format("holds {}, whose LOW is not below its HIGH", quote(part)));
    }
  }
  return bands;
}

Codec<std::vector<Band>> bands_codec() {
  return {
      .allowed = fmt::format("a comma list of up to {} bands LOW:HIGH, or none", kMaxIgnoredBands),
      .parse = parse_bands,
      .write =
          [](const std::vector<Band>& bands) {
            std::string text;
            for (const Band& band : bands) {
              text += fmt::format("{}{}:{}", text.empty() ? "" : ",", band.low_hz, band.high_hz);
            }
            return text.empty() ? "none" : text;
          },
      .check =
          [](const std::vector<Band>& bands) {
            if (bands.size() > kMaxIgnoredBands) throw BadValue("has too many bands");
            for (const Band& band : bands) {
              if (!(band.low_hz <= band.high_hz))
                throw BadValue("holds a LOW that is above its HIGH");
            }
          }};
}

Codec<Grouping> groups_codec() {
  static constexpr auto kNames = std::to_array<std::string_view>({"trains", "lora", "objects"});
  static constexpr std::array kFlags{&Grouping::trains, &Grouping::lora, &Grouping::objects};
  return {"a comma list of trains, lora and objects, or none",
          [](std::string_view text) {
            Grouping groups;
            if (lower(trim(text)) == "none") return groups;
            for (const std::string_view word : split(text, ','))
              groups.*kFlags.at(index_among(kNames, word)) = true;
            return groups;
          },
          [](Grouping groups) {
            std::string text;
            for (std::size_t i = 0; i < kNames.size(); ++i) {
              if (groups.*kFlags.at(i)) text.append(text.empty() ? "" : ",").append(kNames.at(i));
            }
            return text.empty() ? "none" : text;
          }};
}

Binding threshold_as(Threshold::Kind kind, const Bounds& bounds) {
  return stored_whole<Threshold>(
      {.allowed = bounds.describe(),
       .parse =
           [=](std::string_view text) {
             return Threshold{kind, bounds.parse(text)};
           },
       .write =
           [=](Threshold set) { return set.kind == kind ? exact(set.value, bounds.unit) : ""; },
       .check =
           [=](Threshold set) {
             if (set.kind == kind) bounds.check(set.value);
           }});
}

/// For a setting that acts on one field of a detection.
std::vector<std::string_view> detectors_with(std::string_view key) {
  std::vector<std::string_view> names;
  for (const DetectorKind& kind : detector_kinds()) {
    if (kind.find_field(key) != nullptr) names.push_back(kind.name);
  }
  return names;
}

Setting detector_setting() {
  std::vector<std::string_view> names;
  std::vector<std::string> meanings;
  for (const DetectorKind& kind : detector_kinds()) {
    names.push_back(kind.name);
    meanings.push_back(fmt::format("{} for {}", kind.name, kind.finds));
  }
  return {"detector", "NAME", fmt::format("What to search for: {}.", fmt::join(meanings, "; ")),
          stored_in(&DetectorChoice::index, choice<std::size_t>(names))};
}

SettingList sample_settings() {
  return {
      {"format", "TYPE",
       "How a sample is stored, such as cf32, ci16 or cu8. It is never guessed. Real "
       "samples report positive frequencies only.",
       stored_in(&SampleFacts::format, maybe(format_codec()))},
      {"sample-rate", "RATE", "Samples a second, in each channel.",
       stored_in(&SampleFacts::sample_rate_hz,
                 maybe(number({Unit::sample_rate, kMinSampleRateHz, kMaxSampleRateHz})))},
      {.name = "center-freq",
       .value_name = "FREQ",
       .help = "The frequency that the receiver is tuned to.",
       .value = stored_in(&SampleFacts::center_freq_hz, maybe(number(kFrequency))),
       .unset = "0"},
      {.name = "channels",
       .value_name = "N",
       .help = fmt::format("Channels, interleaved sample by sample: up to {} of voltages, whose "
                           "powers add, or those of a power spectrum.",
                           kMaxChannels),
       .value = stored_in(&SampleFacts::channels,
                          maybe(number<int>({Unit::count, 1, kMaxSpectrumChannels}))),
       .unset = "1"},
      {.name = "channel-width",
       .value_name = "FREQ",
       .help = "Says that each sample is a power spectrum, whose channels rise in steps of this, "
               "with center-freq in the middle.",
       .value =
           stored_in(&SampleFacts::channel_hz,
                     maybe(number({Unit::hertz, 0, kMaxSampleRateHz, Ends::not_min}), "none"))},
      {.name = "sideband",
       .value_name = "SIDE",
       .help = "In a lower sideband the sky's frequency falls from center-freq as the sampled one "
               "rises. Events and settings are always in the sky's frequencies.",
       .value = stored_in(&SampleFacts::lower_sideband,
                          maybe(choice<bool>({"upper", "lower"}, {false, true}))),
       .unset = "upper"},
  };
}

SettingList detection_settings() {
  using enum Threshold::Kind;
  return {
      {"swap-iq", "", "Exchange I and Q, which mirrors the spectrum.",
       stored_in(&Input::swap_iq, on_off())},
      {"dc", "ACTION",
       "Whether a constant offset is removed, or kept and searched like any signal.",
       stored_in(&Input::remove_dc, choice<bool>({"remove", "keep"}, {true, false}))},
      {.name = "false-alarm-rate",
       .value_name = "RATE",
       .help = "The threshold, as false detections per time of signal over the whole search.",
       .value = threshold_as(false_alarm_rate, {Unit::per_second, 0, 1e12, Ends::not_min}),
       .group = "threshold"},
      {.name = "pfa",
       .value_name = "P",
       .help = "The threshold, as the probability that noise passes it in one cell.",
       .value = threshold_as(pfa, {Unit::ratio, 0, 1, Ends::neither}),
       .group = "threshold"},
      {.name = "threshold-sigma",
       .value_name = "SIGMA",
       .help = "The threshold, as the least sigma of a detection.",
       .value = threshold_as(sigma, {Unit::ratio, 0, 1e6, Ends::not_min}),
       .group = "threshold"},
      {.name = "threshold-db",
       .value_name = "DB",
       .help = "The threshold, as the least snr_db of a detection. For a pulse it holds at a width "
               "of 1, and wider ones take the same probability.",
       .value = threshold_as(snr_db, {Unit::decibels, -20, 200}),
       .group = "threshold"},
      {.name = "ignore",
       .value_name = "BANDS",
       .help = "Bands of freq_hz in which nothing is reported, for a detector that gives one.",
       .value = stored_in(&IgnoredBands::bands, bands_codec()),
       .detectors = detectors_with("freq_hz")},
  };
}

SettingList reporting_settings() {
  constexpr Bounds kDuration{Unit::seconds, 0, kMaxDurationS, Ends::not_min};
  return {
      {"max-events", "RATE",
       "The most detections per second of signal. The strongest go first, and the rest are "
       "counted in overflow events.",
       stored_in(&Reporting::max_events_per_s, number({Unit::per_second, 1, 1e12}))},
      {"min-duration", "TIME", "Drop tracks shorter than this.",
       stored_in(&Reporting::min_duration_s,
                 maybe(number({Unit::seconds, 0, kMaxDurationS}), "none"))},
      {"max-duration", "TIME", "Drop tracks longer than this.",
       stored_in(&Reporting::max_duration_s, maybe(number(kDuration), "none"))},
      {.name = "min-chirp-rate",
       .value_name = "RATE",
       .help = "Drop the chirp detector's tracks that sweep more slowly than this, up or down.",
       .value = stored_in(&Reporting::min_chirp_rate_hz_s,
                          maybe(number({Unit::chirp_rate, 0, kMaxChirpRate}), "none")),
       .detectors = detectors_with("chirp_rate_hz_s")},
      {.name = "min-bandwidth",
       .value_name = "FREQ",
       .help = "Drop the burst detector's tracks that are narrower than this.",
       .value = stored_in(&Reporting::min_bandwidth_hz,
                          maybe(number({Unit::hertz, 0, kMaxSampleRateHz}), "none")),
       .detectors = detectors_with("bandwidth_hz")},
      {.name = "max-bandwidth",
       .value_name = "FREQ",
       .help = "Drop the burst detector's tracks that are wider than this.",
       .value = stored_in(&Reporting::max_bandwidth_hz,
                          maybe(number({Unit::hertz, 0, kMaxSampleRateHz, Ends::not_min}), "none")),
       .detectors = detectors_with("bandwidth_hz")},
      {.name = "group",
       .value_name = "KINDS",
       .help = "Also publish what detections make up together: trains of pulses from one emitter, "
               "the chirp detector's lora packets, or a radar's objects.",
       .value = stored_in(&Reporting::groups, groups_codec())},
      {.name = "object-gap",
       .value_name = "METRES",
       .help = "Points that move alike are one object unless a wider gap parts them. It is never "
               "less than two range cells.",
       .value = stored_in(&Reporting::object_gap_m, number({Unit::metres, 0, 1e6})),
       .detectors = detectors_with("range_m")},
      {"report-interval", "TIME",
       "A signal that lasts longer is reported again, under the same track. It is never "
       "less than a frame.",
       stored_in(&Reporting::interval_s, number(kDuration))},
  };
}

template <class... Searches>
DetectorSearch chosen_search(const Values& values,
                             std::type_identity<std::variant<Searches...>> /*searches*/) {
  DetectorSearch search;
  std::size_t index = values.get<DetectorChoice>().index;
  ((index-- == 0 ? void(search.emplace<Searches>(values.get<Searches>())) : void()), ...);
  return search;
}

}  // namespace

const SettingList& search_settings() {
  // The order is that of the settings in a `start` event.
  static const SettingList settings = [] {
    SettingList all = joined({under(Topic::samples, Scope::source, sample_settings()),
                              under(Topic::search, Scope::stream, detection_settings()),
                              under(Topic::reports, Scope::stream, reporting_settings()),
                              under(Topic::search, Scope::stream, {detector_setting()})});
    for (const DetectorKind& kind : detector_kinds()) all = joined({all, kind.settings});
    return all;
  }();
  return settings;
}

const DetectorKind& detector_of(const Values& values) {
  return detector_kinds()[values.get<DetectorChoice>().index];
}

Search search_of(const Values& values, const SampleFacts& facts) {
  Input input = facts.input();
  input.swap_iq = values.get<Input>().swap_iq;
  input.remove_dc = values.get<Input>().remove_dc;
  return {input, values.get<Threshold>(), values.get<Reporting>(), values.get<IgnoredBands>().bands,
          chosen_search(values, std::type_identity<DetectorSearch>{})};
}

Values values_of(const Search& search) {
  Values values;
  values.edit<SampleFacts>() = facts_of(search.input);
  values.edit<Input>() = search.input;
  values.edit<Threshold>() = search.threshold;
  values.edit<Reporting>() = search.reporting;
  values.edit<IgnoredBands>().bands = search.ignore;
  values.edit<DetectorChoice>().index = search.detector.index();
  std::visit([&]<class Own>(const Own& own) { values.edit<Own>() = own; }, search.detector);
  return values;
}

std::vector<std::pair<std::string, std::string>> describe(const Search& search) {
  const Values values = values_of(search);
  std::vector<std::pair<std::string, std::string>> pairs;
  std::string_view group;
  for (const Setting& setting : search_settings()) {
    std::string text =
        setting.belongs_to(kind_of(search.detector).name) ? setting.value.write(values) : "";
    if (text.empty()) continue;
    // A group is described by its first setting, unless a later one is given.
    if (!setting.group.empty() && std::exchange(group, setting.group) == setting.group) {
      if (setting.is_default(values)) continue;
      pairs.pop_back();
    }
    pairs.emplace_back(setting.name, std::move(text));
  }
  return pairs;
}

void check_bounds(const Search& search) {
  const Values values = values_of(search);
  for (const Setting& setting : search_settings()) {
    try {
      if (setting.belongs_to(kind_of(search.detector).name)) setting.value.check(values);
    } catch (const BadValue& problem) {
      throw SettingError(std::string(setting.name),
                         fmt::format("{} {}.\n  It takes {}.", quote(setting.value.write(values)),
                                     problem.what(), setting.value.allowed));
    }
  }
}

SettingList backend_settings() {
  Codec<int> threads = number<int>({Unit::count, 0, kMaxThreads});
  threads.allowed += ", or auto";
  threads.parse = [parse = maybe(threads, "auto").parse](std::string_view text) {
    return parse(text).value_or(0);
  };
  SettingList settings = under(
      Topic::backend, Scope::process,
      {
          {"backend", "KIND",
           "What searches. auto takes the GPU where it works, and says which it took and why; "
           "cuda never falls back.",
           stored_in(&BackendRequest::kind, maybe(choice<BackendKind>({"cpu", "cuda"}), "auto"))},
          {.name = "threads",
           .value_name = "N",
           .help =
               "Threads of the CPU back end. Beside a GPU, up to 8 of them follow the signals of a "
               "busy band. auto or 0 takes every core.",
           .value = stored_in(&BackendRequest::threads, threads),
           .unset = "auto"},
      });
  return joined(
      {settings,
       under(Topic::backend, Scope::stream,
             {
                 {"device", "N",
                  "The GPU's CUDA index. auto spreads the daemon's streams over the cards present.",
                  stored_in(&DeviceChoice::device,
                            maybe(number<int>({Unit::count, 0, 255}), "auto"))},
             })});
}

BackendRequest backend_request(const Values& values) {
  BackendRequest request = values.get<BackendRequest>();
  request.device = values.get<DeviceChoice>().device.value_or(0);
  return request;
}

}  // namespace chirpd::dsp
