#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"

namespace chirpd::dsp::radar {

/// What the processing along one axis of the map does to a target and to white noise. The two axes
/// are separable: a cell's response is the product of theirs.
struct Axis : AxisShape {
  /// On each sample, or each pulse, before the transform.
  std::vector<float> taps;
  /// A target of amplitude 1, in the middle of a cell of weight 1, has this power there.
  double target_gain = 1;
  double resolution_cells = 1;

  /// As in AxisRules.
  std::vector<float> weight;
  std::vector<float> leak;
  std::vector<float> cut_leak;
  std::vector<float> cut_scale;

  /// The magnitude of the noise's correlation between two cells.
  std::function<double(int, int)> correlation;
  /// A target's amplitude at `cell`, if it lies at `position`. Only where null_reach is set.
  std::function<double(int cell, double position)> near_null;
  Lean lean;
};

/// The range axis of beat signals.
[[nodiscard]] Axis beat_axis(const RangeDopplerSearch& radar, const Input& input);

/// The Doppler axis, with its clutter filter.
[[nodiscard]] Axis doppler_axis(const RangeDopplerSearch& radar);

/// The range axis of a pulsed radar. Cell `lead + n` is the echo that starts at sample n.
struct Compression {
  Axis axis;
  int lead = 0;
  std::vector<std::complex<float>> filter;  ///< The tapered waveform, with an energy of 1.
};
/// Throws SettingError.
[[nodiscard]] Compression compression_of(const RangeDopplerSearch& radar, const Input& input);

/// The spectrum, over `length` bins, of the filter after it has been moved `lead` samples earlier.
/// With X the samples' spectrum, the forward transform of conj(X) times this has the cells' powers.
[[nodiscard]] std::vector<std::complex<float>> filter_spectrum(
    const std::vector<std::complex<float>>& filter, int length, int lead);

/// The window at the middle of each of `size` samples, so that even the shortest wastes none. The
/// squares add up to 1, which keeps the power of noise.
[[nodiscard]] std::vector<float> centred_taps(Window window, int size);

/// A tone in the middle of a bin shows in this many bins to either side, and in no others.
[[nodiscard]] int spread_bins(Window window);

}  // namespace chirpd::dsp::radar
