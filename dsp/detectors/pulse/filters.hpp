#pragma once

#include <complex>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"

// A trial's filter is a response that all trials share, times exp(-2πj · dm · turns).
namespace chirpd::dsp::pulse {

/// For each of a block's bins: the matched filter, or for DMs a taper at the band's edge, where the
/// phase jumps. Without it a strong pulse would wrap round the block. White noise keeps its power
/// through this and two unscaled transforms.
[[nodiscard]] std::vector<std::complex<float>> block_response(const PulseDesign& design);

/// The cold plasma's phase in each bin for a DM of 1, less the delay of the centre frequency.
void fill_dispersion_turns(const PulseDesign& design, std::span<double> turns);

/// What the shared response does to noise and to a pulse.
struct ResponseTraits {
  std::vector<std::complex<float>> correlation{1.0F};  ///< Of filtered white noise, from lag 0.
  /// The most of a pulse's energy that lies at each distance from its peak, wherever between two
  /// samples it arrived.
  std::vector<float> spread{1.0F};
  int lobe = 1;  ///< The width of a compressed pulse, at half its amplitude.
};
[[nodiscard]] ResponseTraits response_traits(const PulseDesign& design);

/// The response's power in `bands` bands, with a mean of 1.
[[nodiscard]] std::vector<float> response_bands(const ResponseTraits& traits, int bands);

/// The phase that undoes dispersion, on conjugated data, in half turns within [-1, 1]. Reduced in
/// double: it reaches 1e8 turns.
CHIRPD_HOST_DEVICE float dedispersion_half_turns(double dm, double turns) {
  const double phase = dm * turns;
  constexpr double kRounder = 0x1.8p52;  // Adding it rounds to a whole number, also in vectors.
  return 2 * static_cast<float>(phase - ((phase + kRounder) - kRounder));
}

}  // namespace chirpd::dsp::pulse
