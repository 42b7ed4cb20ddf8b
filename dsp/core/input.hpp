#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "dsp/core/cadence.hpp"
#include "dsp/core/sample_format.hpp"

namespace chirpd::dsp {

inline constexpr int kMaxChannels = 1024;
inline constexpr int kMaxSpectrumChannels = 1 << 28;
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

  /// Above 0, the samples are power spectra and not voltages. A sample is then one spectrum of
  /// `channels` real values, in rising frequency and this far apart, with `center_freq_hz` in the
  /// middle. The values are linear in power, but their zero and scale are arbitrary.
  double channel_hz = 0;

  /// Of voltages: the sky's frequency falls from `center_freq_hz` as the sampled one rises.
  bool lower_sideband = false;

  [[nodiscard]] bool holds_spectra() const { return channel_hz > 0; }

  /// Of spectra: how far a channel's middle is above `center_freq_hz`.
  [[nodiscard]] double channel_offset_hz(double channel) const {
    return (channel - (channels - 1) / 2.0) * channel_hz;
  }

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
  std::optional<double> channel_hz{};
  std::optional<bool> lower_sideband{};

  /// These facts, with the unknown ones taken from `fallback`. Settings beat a recording, as in
  /// `settings.over(recording)`; a sender's header beats the settings.
  [[nodiscard]] SampleFacts over(const SampleFacts& fallback) const;

  /// With the defaults filled in. Throws SettingError if the format or the rate is unknown.
  [[nodiscard]] Input input() const;

  friend bool operator==(const SampleFacts&, const SampleFacts&) = default;
};

[[nodiscard]] SampleFacts facts_of(const Input& input);

/// Throws SettingError for members that do not go together.
void check_input(const Input& input);

/// Absolute frequencies, as in Detection::freq_hz.
struct Band {
  double low_hz = 0;
  double high_hz = 0;
  friend bool operator==(const Band&, const Band&) = default;
};

}  // namespace chirpd::dsp
