#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace chirpd::dsp {

inline constexpr std::int64_t kMaxWaveformSamples = std::int64_t{1} << 24;

/// A linear sweep centred on 0 Hz. A negative bandwidth falls.
struct Lfm {
  double bandwidth_hz = 0;
  double duration_s = 0;
  friend bool operator==(const Lfm&, const Lfm&) = default;
};

struct RecordedWaveform {
  std::string name;  ///< As the user gave it.
  std::vector<std::complex<float>> samples;
  std::optional<double> sample_rate_hz;  ///< Where the recording states one.
  friend bool operator==(const RecordedWaveform&, const RecordedWaveform&) = default;
};

/// What was transmitted, for a matched filter.
using Waveform = std::variant<Lfm, RecordedWaveform>;

/// The waveform at a stream's rate, scaled to an energy of 1. Throws SettingError if it is empty,
/// too long, wider than the band, not finite, or recorded at another rate.
[[nodiscard]] std::vector<std::complex<float>> waveform_samples(const Waveform& waveform,
                                                                double sample_rate_hz);

}  // namespace chirpd::dsp
