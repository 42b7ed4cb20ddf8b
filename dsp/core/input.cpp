#include "dsp/core/input.hpp"

#include <fmt/core.h>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {

SampleFacts SampleFacts::over(const SampleFacts& fallback) const {
  return {format ? format : fallback.format,
          sample_rate_hz ? sample_rate_hz : fallback.sample_rate_hz,
          center_freq_hz ? center_freq_hz : fallback.center_freq_hz,
          channels ? channels : fallback.channels, cadence ? cadence : fallback.cadence};
}

Input SampleFacts::input() const {
  if (!format) {
    throw SettingError(
        "format",
        fmt::format("is not given, and it is never guessed.\n  It takes {}.", kSampleFormatHelp));
  }
  if (!sample_rate_hz) {
    throw SettingError("sample-rate", "is not given. Set it, as in --sample-rate 2.4M.");
  }
  return {*format, *sample_rate_hz, center_freq_hz.value_or(0), channels.value_or(1)};
}

}  // namespace chirpd::dsp
