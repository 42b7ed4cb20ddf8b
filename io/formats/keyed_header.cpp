#include "io/formats/keyed_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/input_file.hpp"

namespace chirpd::io {

std::string_view KeyedHeader::text(std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::string_view() : found->second;
}

double KeyedHeader::number(std::string_view key, double low, double high,
                           std::optional<double> otherwise) const {
  if (!has(key) && otherwise) return *otherwise;
  if (!has(key)) refuse(fmt::format("the {} header has no {}.", kind_, key));
  std::string_view digits = text(key);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double value = NAN;
  if (std::from_chars(digits.begin(), digits.end(), value).ptr == digits.end() && value >= low &&
      value <= high) {
    return value;
  }
  refuse(fmt::format("the {} header's {} is {}, and may be from {:.12g} to {:.12g}.", kind_, key,
                     dsp::quote(text(key)), low, high));
}

std::size_t KeyedHeader::count(std::string_view key, double low, double high,
                               std::optional<double> otherwise) const {
  const double value = number(key, low, high, otherwise);
  if (value == std::floor(value)) return static_cast<std::size_t>(value);
  refuse(fmt::format("the {} header's {} is {}, which is not whole.", kind_, key, value));
}

double KeyedHeader::rate_hz(std::string_view key, double per_s) const {
  const double period = number(key, per_s / dsp::kMaxSampleRateHz, per_s / dsp::kMinSampleRateHz);
  return std::clamp(per_s / period, dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz);
}

void KeyedHeader::refuse(std::string_view problem) const { throw RecordingError(file_, problem); }

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(
      bytes, [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; });
}

}  // namespace chirpd::io
