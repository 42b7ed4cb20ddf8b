#include "dsp/core/input.hpp"

#include <fmt/core.h>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {

SampleFacts SampleFacts::over(const SampleFacts& fallback) const {
  return {format ? format : fallback.format,
          sample_rate_hz ? sample_rate_hz : fallback.sample_rate_hz,
          center_freq_hz ? center_freq_hz : fallback.center_freq_hz,
          channels ? channels : fallback.channels,
          cadence ? cadence : fallback.cadence,
          channel_hz ? channel_hz : fallback.channel_hz,
          lower_sideband ? lower_sideband : fallback.lower_sideband};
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
  return {.format = *format,
          .sample_rate_hz = *sample_rate_hz,
          .center_freq_hz = center_freq_hz.value_or(0),
          .channels = channels.value_or(1),
          .channel_hz = channel_hz.value_or(0),
          .lower_sideband = lower_sideband.value_or(false)};
}

SampleFacts facts_of(const Input& input) {
  SampleFacts facts{input.format, input.sample_rate_hz, input.center_freq_hz, input.channels};
  if (input.channel_hz != 0) facts.channel_hz = input.channel_hz;
  if (input.lower_sideband) facts.lower_sideband = true;
  return facts;
}

void check_input(const Input& input) {
  if (input.swap_iq && !input.format.complex) {
    throw SettingError(
        "swap-iq", fmt::format("needs complex samples, and {} is real", to_string(input.format)));
  }
  if (!input.holds_spectra()) {
    if (input.channels <= kMaxChannels) return;
    throw SettingError("channels", fmt::format("{} is more than the {} that voltages may have. For "
                                               "power spectra, set channel-width",
                                               input.channels, kMaxChannels));
  }
  if (input.format.complex) {
    throw SettingError("format", fmt::format("{} is complex, and power spectra are real",
                                             to_string(input.format)));
  }
  if (input.lower_sideband) {
    throw SettingError("sideband", "lower is for voltages. Power spectra always rise in frequency");
  }
}

}  // namespace chirpd::dsp
