#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "dsp/core/search.hpp"

namespace chirpd::synth {

/// A pulse's width and its smear together.
inline constexpr std::int64_t kMaxDispersedSamples = std::int64_t{1} << 24;

/// A burst that fills the band, after a cold plasma.
struct DispersedPulse {
  std::int64_t sample = 0;   ///< Where it starts at the centre frequency.
  std::int64_t samples = 1;  ///< Before it was dispersed.
  double dm = 0;
  double snr_db = 0;  ///< In one sample, before it was dispersed.
};

/// The delays at the band's edges, in samples after that at the centre frequency.
struct Smear {
  double earliest = 0;
  double latest = 0;
};

/// The whole band must lie above 0 Hz.
[[nodiscard]] Smear smear_of(double dm, const dsp::Input& input);

/// Where the samples of disperse() begin.
[[nodiscard]] std::int64_t first_sample(const DispersedPulse& pulse, const dsp::Input& input);

/// Against noise of unit power. For a real format it has positive frequencies only.
[[nodiscard]] std::vector<std::complex<float>> disperse(const DispersedPulse& pulse,
                                                        const dsp::Input& input);

}  // namespace chirpd::synth
