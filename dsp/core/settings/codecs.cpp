#include "dsp/core/settings/codecs.hpp"

#include <fmt/format.h>

#include <cmath>

#include "dsp/core/input.hpp"

namespace chirpd::dsp::codecs {
namespace {

constexpr double kMaxSweepS = 1e6;

void refuse_many_trials(double trials) {
  if (trials > static_cast<double>(kMaxTrials)) {
    throw BadValue(fmt::format("makes {:.9g} trials", trials));
  }
}

BankRange parse_bank_range(std::string_view text, const Bounds& bounds) {
  const auto parts = split(text, ':');
  if (parts.size() > 3) throw BadValue("has more than three parts");
  BankRange bank{parse_part(parts[0], bounds), parse_part(parts[1], bounds), std::nullopt};
  if (bank.min > bank.max) throw BadValue("has its MIN above its MAX");
  if (parts.size() == 3) {
    const double step = parse_part(parts[2], bounds);
    if (step <= 0) throw BadValue("has a STEP that is not above 0");
    // MATLAB and Julia write MIN:STEP:MAX, which would otherwise search one trial without a word.
    if (bank.max > bank.min && step > bank.max - bank.min) {
      throw BadValue("has a STEP wider than the range; STEP comes last");
    }
    bank.step = step;
  }
  return bank;
}

Bank parse_bank(std::string_view text, const Bounds& bounds) {
  const auto is_range = [](std::string_view part) {
    return part.find(':') != std::string_view::npos;
  };
  const auto parts = split(text, ',');
  if (parts.size() == 1 && !is_range(text)) return std::vector{bounds.parse(text)};
  refuse_many_trials(static_cast<double>(parts.size()));
  std::vector<double> values;
  std::vector<BankRange> ranges;
  double trials = 0;
  for (const std::string_view part : parts) {
    if (!ranges.empty() && part.size() > 1 && part[0] == '0' && part[1] >= '0' && part[1] <= '9') {
      throw BadValue("seems to have commas between thousands, but a comma separates trials");
    }
    if (!is_range(part)) values.push_back(parse_part(part, bounds));
    const BankRange& range =
        ranges.emplace_back(is_range(part) ? parse_bank_range(part, bounds)
                                           : BankRange{values.back(), values.back(), std::nullopt});
    trials += range.step ? std::floor((range.max - range.min) / *range.step) + 1 : 1;
  }
  refuse_many_trials(trials);
  if (values.size() == ranges.size()) return values;
  return ranges.size() == 1 ? Bank(ranges.front()) : Bank(ranges);
}

Waveform parse_waveform(std::string_view text) {
  const auto parts = split(text, ':');
  if (lower(parts[0]) != "lfm") {
    if (text.empty()) throw BadValue("is empty");
    if (text.size() > kMaxPathBytes) throw BadValue("is too long");
    return RecordedWaveform{std::string(text), {}, {}};
  }
  if (parts.size() != 3) throw BadValue("needs a BANDWIDTH and a DURATION, as in lfm:2M:400us");
  return Lfm{parse_part(parts[1], {Unit::hertz, -kMaxSampleRateHz, kMaxSampleRateHz}),
             parse_part(parts[2], {Unit::seconds, 0, kMaxSweepS, Bounds::Ends::not_min})};
}

std::string bank_text(const Bank& trials) {
  const bool values = std::holds_alternative<std::vector<double>>(trials);
  std::string list;
  for (const BankRange& range : ranges_of(trials)) {
    list += fmt::format("{}{}", list.empty() ? "" : ",", range.min);
    if (!values) list += fmt::format(":{}", range.max);
    if (range.step) list += fmt::format(":{}", *range.step);
  }
  return list;
}

std::string waveform_text(const Waveform& shape) {
  const auto* lfm = std::get_if<Lfm>(&shape);
  return lfm != nullptr ? fmt::format("lfm:{}:{}", lfm->bandwidth_hz, lfm->duration_s)
                        : std::get<RecordedWaveform>(shape).name;
}

}  // namespace

std::string exact(double value, Unit unit) {
  if (unit != Unit::per_second || !std::isfinite(value)) return fmt::format("{}", value);
  std::string brief = format_quantity(value, unit);  // `1/h`, where that loses nothing.
  return parse_quantity(brief, unit) == value ? brief : fmt::format("{}/s", value);
}

std::size_t index_among(std::span<const std::string_view> words, std::string_view text) {
  std::string word = lower(trim(text));
  std::ranges::replace(word, '_', '-');
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) throw BadValue("is not one of its choices");
  return static_cast<std::size_t>(found - words.begin());
}

Codec<bool> on_off() {
  return {"on or off (also yes, no, true, false, 1, 0)",
          [](std::string_view text) {
            const auto on = parse_switch(text);
            if (!on) throw BadValue("is neither on nor off");
            return *on;
          },
          [](bool on) { return on ? "on" : "off"; }};
}

Codec<std::string> text_up_to(std::size_t max_bytes) {
  return {fmt::format("text of up to {} bytes", max_bytes),
          [=](std::string_view text) {
            if (text.size() > max_bytes) throw BadValue("is too long");
            return std::string(text);
          },
          std::identity{}};
}

Codec<std::string> path_or_off() {
  return {.allowed = "a path, or off",
          .parse =
              [](std::string_view text) {
                const std::string word = lower(trim(text));
                return word == "off" || word == "none" ? "" : text_up_to(kMaxPathBytes).parse(text);
              },
          .write = [](const std::string& path) { return path.empty() ? "off" : path; },
          .resolve =
              [](std::string& path, const Files& files) {
                if (!path.empty() && files.locate) path = files.locate(path);
              }};
}

Codec<Bank> bank(const Bounds& bounds) {
  return {fmt::format(
              "a value, MIN:MAX[:STEP] or a comma list of those, of up to {} trials within {} of 0",
              kMaxTrials, format_quantity(bounds.max, bounds.unit)),
          [=](std::string_view text) { return parse_bank(text, bounds); }, bank_text};
}

Codec<Waveform> waveform() {
  return {
      .allowed = fmt::format("lfm:BANDWIDTH:DURATION or a recording's file, of up to {} samples",
                             kMaxWaveformSamples),
      .parse = parse_waveform,
      .write = waveform_text,
      .resolve = [](Waveform& shape, const Files& files) {
        auto* recorded = std::get_if<RecordedWaveform>(&shape);
        if (recorded != nullptr && files.locate) recorded->name = files.locate(recorded->name);
        if (recorded != nullptr && files.read_waveform)
          *recorded = files.read_waveform(recorded->name);
      }};
}

Codec<Window> window() { return choice<Window>({"hann", "rect", "blackman-harris"}); }

}  // namespace chirpd::dsp::codecs
