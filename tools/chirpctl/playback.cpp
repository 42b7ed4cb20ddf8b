#include "tools/chirpctl/playback.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "config/mmwave_json.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::format_quantity;
using dsp::Unit;

/// How long a pipe may take over one block, before what has come is passed on.
constexpr std::chrono::milliseconds kPatience{100};

dsp::SampleFacts facts_of(const io::RecordingInfo& info) {
  return {
      info.format,     info.sample_rate_hz, info.captures.front().center_freq_hz, info.channels, {},
      info.channel_hz, info.lower_sideband};
}

const dsp::PulseSearch* dm_search_of(const config::StreamSettings& stream) {
  const auto& own = stream.get<dsp::PulseSearch>();
  return stream.detector().name == dsp::PulseSearch::kind().name && own.dm ? &own : nullptr;
}

/// The stream's search, if that is one for all coarse channels at once.
std::optional<dsp::PulseSearch> whole_band_search(const config::StreamSettings& stream,
                                                  const Reading& reading) {
  const dsp::PulseSearch* own = dm_search_of(stream);
  if (own == nullptr || own->dedispersion == dsp::Dedispersion::coherent || own->block_size ||
      reading.coarse_channel) {
    return std::nullopt;
  }
  return *own;
}

/// A settings file that was written for a radio can easily be wrong for a recording.
void warn_of_overrides(const dsp::SampleFacts& settings, io::Recording& recording) {
  const auto compare = [&](std::string_view name, const auto& set, const auto& said, auto text) {
    if (!set || !said || set == said) return;
    recording.warn(fmt::format("the setting {} {} replaces the recording's own {}.", name,
                               text(*set), text(*said)));
  };
  const dsp::SampleFacts own = facts_of(recording.info());
  const auto hertz = [](double value) { return format_quantity(value, Unit::hertz); };
  compare("format", settings.format, own.format, [](auto value) { return dsp::to_string(value); });
  compare("sample-rate", settings.sample_rate_hz, own.sample_rate_hz, hertz);
  if (settings.sample_rate_hz && recording.info().changes_rate()) {
    recording.warn("its captures differ in their rates, and the setting sample-rate replaces all.");
  }
  compare("center-freq", settings.center_freq_hz, own.center_freq_hz, hertz);
  compare("channels", settings.channels, own.channels, [](int value) { return value; });
  compare("channel-width", settings.channel_hz, own.channel_hz, hertz);
  compare("sideband", settings.lower_sideband, own.lower_sideband,
          [](bool lower) { return lower ? "lower" : "upper"; });
}

/// A line for each place that facts were taken from.
std::string provenance_of(const dsp::SampleFacts& settings, bool timed,
                          const io::RecordingInfo& info) {
  std::vector<std::pair<std::string, std::string>> places;
  const auto add = [&](const char* fact, bool set, bool said, const std::string& source) {
    if (!set && !said) return;
    const std::string place = set ? "the settings" : source;
    const auto found =
        std::ranges::find(places, place, [](const auto& entry) { return entry.first; });
    if (found == places.end()) {
      places.emplace_back(place, fact);
    } else {
      found->second.append(", ").append(fact);
    }
  };
  const io::Capture& first = info.captures.front();
  add("format", settings.format.has_value(), info.format.has_value(), info.from.format);
  add("sample-rate", settings.sample_rate_hz.has_value(), info.sample_rate_hz.has_value(),
      info.from.sample_rate);
  add("channels", settings.channels.has_value(), info.channels > 1, info.from.channels);
  add("center-freq", settings.center_freq_hz.has_value(), first.center_freq_hz.has_value(),
      info.from.center_freq);
  add("time", false, timed || first.time, timed ? "--start-time" : info.from.time);
  std::string text;
  for (const auto& [place, facts] : places) text += fmt::format("\n  {}: from {}", facts, place);
  if (!settings.center_freq_hz && !first.center_freq_hz) {
    text += "\n  center-freq: not given, so frequencies count from 0 Hz";
  }
  return text;
}

}  // namespace

std::vector<config::StreamSettings> pick_streams(const config::Settings& settings,
                                                 const config::CommandLine& line) {
  const auto wanted = line.value("stream");
  std::vector<config::StreamSettings> picked;
  std::vector<std::string_view> names;
  for (const config::StreamSettings& stream : settings.streams) {
    names.push_back(stream.name);
    if (!wanted || stream.name == *wanted) picked.push_back(stream);
  }
  if (picked.empty()) {
    throw config::Error(fmt::format("stream {} is not in the settings.\n  It takes {}.",
                                    dsp::quote(*wanted), dsp::alternatives(names)));
  }
  for (const config::StreamSettings& stream : picked) {
    dsp::SampleFacts facts = stream.samples();
    facts.cadence = picked.front().samples().cadence;
    if (facts == picked.front().samples()) continue;
    throw config::Error(fmt::format(
        "streams {} and {} differ in format, sample-rate, center-freq or channels, so one "
        "recording cannot serve both.\n  Pick {} with --stream.",
        picked.front().name, stream.name, dsp::alternatives(names)));
  }
  return picked;
}

Playback::Playback(std::string path, const config::StreamSettings& stream, Reading reading,
                   Faults faults)
    : path_(std::move(path)),
      settings_(stream.samples()),
      reading_(std::move(reading)),
      whole_band_(whole_band_search(stream, reading_)),
      faults_(faults) {
  open(reading_.coarse_channel.value_or(0), settings_.sample_rate_hz);
  if (!info().tunings.empty()) {
    settings_.sample_rate_hz.reset();  // It was that of the voltages.
    if (settings_ != dsp::SampleFacts{} || stream.get<dsp::Input>().swap_iq) {
      recording_->refuse(
          "a DM is searched in all its coarse channels at once, as its own header describes them. "
          "Leave out format, channels, center-freq, sideband and swap-iq, or pick one with "
          "--coarse-channel.");
    }
  }
  facts_ = settings_.over(facts_of(info()));
  start_time_ = reading_.start_time ? reading_.start_time : info().captures.front().time;
  provenance_ = provenance_of(settings_, reading_.start_time.has_value(), info());
  check_coarse_channels();
  if (coarse_channels() > 1 && dm_search_of(stream) != nullptr && !whole_band_) {
    recording_->warn(
        "coherent dedispersion searches each coarse channel alone, so a burst is an event in each, "
        "and a weak one in none. dedispersion = auto searches the whole band.");
  }
  if (info().card_packets) config::check_card_order(stream, dsp::printable(name()), true);
  try {
    input_ = facts_.input();
  } catch (const dsp::SettingError& error) {
    print_warnings();
    throw config::Error(fmt::format("{}: {}", dsp::printable(recording_->name()), error.what()));
  }
  pace_.rate_hz = input_.sample_rate_hz;
  set_part();
  warn_of_overrides(settings_, *recording_);
  print_warnings();
}

void Playback::open(std::size_t coarse_channel, std::optional<double> sample_rate_hz) {
  recording_ = io::open_recording(
      path_, {coarse_channel, sample_rate_hz, reading_.tunings, whole_band_, reading_.threads});
  coarse_channel_ = coarse_channel;
  center_freq_hz_ = settings_.over(facts_of(info())).center_freq_hz;
  next_capture_ = filled_ = given_ = 0;
  sample_ = shift_ = missing_ = 0;
  ended_ = false;
  owed_time_.reset();
}

void Playback::check_coarse_channels() const {
  if (coarse_channels() == 1) return;
  const auto refuse = [&](std::string_view problem) {
    recording_->refuse(fmt::format(
        "it has {} coarse channels, {}. Pick one with --coarse-channel{}.", coarse_channels(),
        problem, info().kind == "VDIF" ? ", or set --coarse-freqs" : ""));
  };
  if (path_ == "-" || !recording_->progress()) refuse("and a pipe can be read only once");
  if (settings_.center_freq_hz) refuse("and center-freq cannot be that of them all");
}

void Playback::check_serves(std::span<const config::StreamSettings> streams) const {
  if (coarse_channels() == 1 && info().tunings.empty()) return;
  for (const config::StreamSettings& stream : streams) {
    if (whole_band_search(stream, reading_) == whole_band_) continue;
    throw config::Error(fmt::format(
        "streams {} and {} need the coarse channels read in different ways.\n  Pick one with "
        "--stream, or a coarse channel with --coarse-channel.",
        streams.front().name, stream.name));
  }
}

bool Playback::counts_evenly() const {
  return std::ranges::is_sorted(info().captures, {}, &io::Capture::shift) &&
         (settings_.sample_rate_hz || !info().changes_rate());
}

std::vector<std::pair<std::int64_t, std::int64_t>> Playback::divisible_runs() const {
  const auto stored =
      static_cast<std::int64_t>(recording_->passable_bytes() / input_.sample_bytes());
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  if (!counts_evenly()) return runs;
  const io::Capture* before = nullptr;
  bool open = false;
  for (const io::Capture& capture : info().captures) {
    if (capture.sample >= stored) break;
    const bool tuned = before == nullptr || (!settings_.center_freq_hz &&
                                             capture.center_freq_hz != before->center_freq_hz);
    if (open && (tuned || capture.shift != before->shift)) {
      runs.back().second = capture.sample + before->shift;
      open = false;
    }
    if (tuned) runs.emplace_back(capture.sample + capture.shift, stored + capture.shift);
    open = open || tuned;
    before = &capture;
  }
  return runs;
}

// A radar's part is made of whole frames.
void Playback::set_part() {
  if (!reading_.start && !reading_.length) return;
  if (!counts_evenly()) {
    recording_->refuse(
        "its rate changes or its index starts again, so --start and --length name no one part.");
  }
  const std::optional<dsp::Cadence>& cadence = facts_.cadence;
  const std::int64_t grain = cadence ? cadence->frame_samples() : 1;
  const auto samples_in = [&](dsp::Width span) {
    const double per_s = cadence ? cadence->samples_per_s() : input_.sample_rate_hz;
    return std::llround(std::min(span.value * (span.in_seconds ? per_s : 1), 0x1p60));
  };
  const std::int64_t first = reading_.start ? samples_in(*reading_.start) : 0;
  first_ = first / grain * grain;
  if (reading_.length) end_ = (first + samples_in(*reading_.length) + grain - 1) / grain * grain;
}

std::optional<double> Playback::progress() const {
  const std::optional<double> own = recording_->progress();
  if (!own || reading_.coarse_channel) return own;
  return (static_cast<double>(coarse_channel_) + *own) / static_cast<double>(coarse_channels());
}

std::string Playback::describe() const {
  std::string text = fmt::format("{}: {}, {} at {}", dsp::printable(recording_->name()),
                                 recording_->info().kind, dsp::to_string(input_.format),
                                 format_quantity(input_.sample_rate_hz, Unit::sample_rate));
  if (input_.holds_spectra()) {
    text += fmt::format(", power spectra with {} channels of {}", input_.channels,
                        format_quantity(input_.channel_hz, Unit::hertz));
  } else if (input_.channels > 1) {
    text += fmt::format(", {} channels", input_.channels);
  }
  if (input_.center_freq_hz != 0) {
    text += fmt::format(", centred on {}", format_quantity(input_.center_freq_hz, Unit::hertz));
  }
  if (input_.lower_sideband) text += ", lower sideband";
  if (start_time_) text += ", from " + io::to_string(*start_time_);
  if (!info().tunings.empty())
    text += "\n  they are made of all its coarse channels, and samples and widths count them";
  if (info().coarse_channels > 1) {
    text += fmt::format("\n  that is coarse channel {} of {}{}", coarse_channel_,
                        info().coarse_channels,
                        reading_.coarse_channel ? "" : ", and the others follow");
  }
  return text + provenance_;
}

std::optional<Playback::Block> Playback::next(std::size_t bytes) {
  if (ended_) {
    if (reading_.coarse_channel || coarse_channel_ + 1 == coarse_channels()) return std::nullopt;
    pace_ = {0, time_s(sample_), pace_.rate_hz};
    open(coarse_channel_ + 1, pace_.rate_hz);
  }
  Block block = read_block(bytes);
  trim_to_part(block);
  print_warnings();
  return block;
}

void Playback::trim_to_part(Block& block) {
  io::Header& header = block.header;
  const std::size_t sample_bytes = input_.sample_bytes();
  const std::int64_t first = header.sample.value_or(0);
  const std::int64_t end = sample_ + shift_ + missing_;
  const std::int64_t from = std::clamp(first_, first, end);
  const std::int64_t to = std::clamp(end_, from, end);
  const std::int64_t held = end - std::ssize(block.bytes) / static_cast<std::int64_t>(sample_bytes);
  left_out_s_ += time_s(from) - time_s(first) + time_s(end) - time_s(to);
  ended_ = ended_ || end >= end_;
  block.bytes = block.bytes.subspan((from - held) * sample_bytes, (to - from) * sample_bytes);
  header.sample = from;
  if (header.time) owed_time_ = {first, std::exchange(header.time, std::nullopt)};
  if (!owed_time_ || (from == to && from <= first_ && first_ > 0)) return;
  header.time = owed_time_->time_of(from, pace_.rate_hz, facts_.cadence);
  owed_time_.reset();
}

/// What lies before --start is passed over if it can be, and the block is then empty.
Playback::Block Playback::read_block(std::size_t bytes) {
  Block block{next_header(), {}};
  const std::size_t sample_bytes = input_.sample_bytes();
  const auto& captures = recording_->info().captures;
  const std::int64_t in_capture =
      (next_capture_ < captures.size() ? captures[next_capture_].sample : dsp::kMaxSampleIndex) -
      sample_;
  std::int64_t passed = std::min(first_ - sample_ - shift_, in_capture);
  if (passed > 0) {
    passed =
        std::min(passed, static_cast<std::int64_t>(recording_->passable_bytes() / sample_bytes));
  }
  if (passed > 0 && filled_ == 0) {
    recording_->pass(passed * sample_bytes);
    block.header.sample = std::exchange(sample_, sample_ + passed) + shift_;
    return block;
  }
  const std::size_t samples =
      std::min<std::size_t>(std::max<std::size_t>(bytes / sample_bytes, 1), in_capture);
  block.ran_dry = !fill(samples * sample_bytes);
  block.header.sample = sample_ + shift_ + missing_;
  if (block.header.time)
    block.header.time = io::advance(*block.header.time, missing_, pace_.rate_hz);
  given_ = filled_ - filled_ % sample_bytes;
  sample_ += static_cast<std::int64_t>(given_ / sample_bytes);
  block.bytes = buffer_.bytes().first(given_);
  if (ended_) warn_of_the_rest();
  return block;
}

double Playback::time_s(std::int64_t sample) const {
  return facts_.cadence ? facts_.cadence->seconds(sample, pace_.rate_hz)
                        : pace_.time_s + static_cast<double>(sample - pace_.sample) / pace_.rate_hz;
}

io::Header Playback::next_header() {
  io::Header header{.format = input_.format,
                    .channels = facts_.channels,
                    .channel_hz = facts_.channel_hz,
                    .lower_sideband = settings_.over(facts_of(info())).lower_sideband};
  const bool follow_retunes = !settings_.center_freq_hz;
  const auto& captures = recording_->info().captures;
  if (next_capture_ < captures.size() && captures[next_capture_].sample == sample_) {
    const io::Capture& capture = captures[next_capture_++];
    header.time = next_capture_ == 1 && reading_.start_time ? reading_.start_time : capture.time;
    if (capture.shift < shift_) {
      recording_->warn(fmt::format(
          "core:global_index goes back at sample {} of the file, so samples count from 0 again.",
          sample_));
    }
    shift_ = capture.shift;
    if (!settings_.sample_rate_hz && capture.sample_rate_hz) {
      pace_ = {sample_, time_s(sample_), *capture.sample_rate_hz};
    }
    if (follow_retunes && capture.center_freq_hz) {
      center_freq_hz_ = capture.center_freq_hz;
    } else if (follow_retunes && center_freq_hz_.value_or(0) != 0) {
      // In SigMF, a capture's values do not carry over to the next.
      center_freq_hz_ = 0;
      recording_->warn(fmt::format(
          "the capture at sample {} has no frequency, so it is centred on 0 Hz.", sample_));
    }
  }
  header.sample_rate_hz = pace_.rate_hz;
  header.center_freq_hz = center_freq_hz_;
  return header;
}

void Playback::reserve(std::size_t bytes, dsp::BackendKind kind) {
  dsp::SampleMemory larger(std::max(bytes, filled_), kind);
  std::copy_n(buffer_.bytes().data(), filled_, larger.bytes().data());
  buffer_ = std::move(larger);
}

bool Playback::fill(std::size_t wanted) {
  std::byte* const start = buffer_.bytes().data();
  if (given_ > 0) std::copy(start + given_, start + filled_, start);
  filled_ -= given_;
  if (wanted > buffer_.bytes().size()) reserve(wanted, dsp::BackendKind::cpu);
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + kPatience;
  const bool pipe = !recording_->progress();
  while (filled_ < wanted && !ended_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (pipe && (left.count() <= 0 || !recording_->wait(left))) return false;
    if (filled_ > 0 && recording_->missing() != missing_) break;
    missing_ = recording_->missing();
    const std::size_t count = recording_->read(buffer_.bytes().first(wanted).subspan(filled_));
    filled_ += count;
    ended_ = count == 0;
  }
  return true;
}

void Playback::print_warnings() {
  for (const std::string& warning : recording_->take_warnings()) {
    const bool known = coarse_channels() > 1 && !told_.insert(warning).second;
    if (faults_ == Faults::printed && !known) warn(dsp::printable(warning));
  }
}

void Playback::warn_of_the_rest() {
  if (filled_ > given_) {
    recording_->warn(fmt::format(
        "the last sample has only {} of its {} bytes, and is left out. The file is truncated, or "
        "format or channels is wrong.",
        filled_ - given_, input_.sample_bytes()));
  }
  const std::int64_t last_capture = recording_->info().captures.back().sample;
  if (last_capture > sample_) {
    recording_->warn(fmt::format("the file is truncated: it has {} samples, but a capture at {}.",
                                 sample_, last_capture));
  }
}

void warn_of_nonfinite(std::uint64_t samples) {
  if (samples > 0)
    warn(fmt::format("{} samples were NaN or infinite. Is the format right?", samples));
}

}  // namespace chirpd::chirpctl
