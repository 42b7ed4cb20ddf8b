#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "dsp/core/cadence.hpp"
#include "dsp/core/sample_format.hpp"

namespace chirpd::dsp {

inline constexpr int kMaxChannels = 1024;
inline constexpr double kMinSampleRateHz = 1e-3;
inline constexpr double kMaxSampleRateHz = 1e12;
inline constexpr double kMaxFrequencyHz = 1e15;  ///< Either sign.
inline constexpr double kMaxChirpRate = 1e18;    ///< In Hz/s, either sign.
inline constexpr std::int64_t kMaxSampleIndex = std::int64_t{1} << 62;

/// What the samples are.
struct Input {
  SampleFormat format;
  double sample_rate_hz = 0;
  double center_freq_hz = 0;
  int channels = 1;  ///< Interleaved sample by sample.
  bool swap_iq = false;
  bool remove_dc = true;

  /// Bytes of one instant: every channel's value.
  [[nodiscard]] std::size_t sample_bytes() const {
    return format.bytes() * static_cast<std::size_t>(channels);
  }
  friend bool operator==(const Input&, const Input&) = default;
};

/// As much of that as is known: from the settings, from a recording or from a sender.
struct SampleFacts {
  std::optional<SampleFormat> format{};
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_freq_hz{};
  std::optional<int> channels{};
  std::optional<Cadence> cadence{};  ///< If they are a radar's.

  /// These facts, with the unknown ones taken from `fallback`. Settings beat a recording, as in
  /// `settings.over(recording)`; a sender's header beats the settings.
  [[nodiscard]] SampleFacts over(const SampleFacts& fallback) const;

  /// With the defaults filled in. Throws SettingError if the format or the rate is unknown.
  [[nodiscard]] Input input() const;

  friend bool operator==(const SampleFacts&, const SampleFacts&) = default;
};

[[nodiscard]] inline SampleFacts facts_of(const Input& input) {
  return {input.format, input.sample_rate_hz, input.center_freq_hz, input.channels};
}

/// Absolute frequencies, as in Detection::freq_hz.
struct Band {
  double low_hz = 0;
  double high_hz = 0;
  friend bool operator==(const Band&, const Band&) = default;
};

}  // namespace chirpd::dsp
