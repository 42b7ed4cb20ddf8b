#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {

/// The bands that whitening takes out: those ignored, and blanked carriers. A signal in one still
/// gets past it where it starts, ends or is keyed, as splatter.
class StopBands {
 public:
  StopBands() = default;
  /// From kTile bins of each: the filter's gain, and whether the samples have that frequency.
  StopBands(std::span<const float> gains, std::span<const float> present);

  [[nodiscard]] bool empty() const { return distances_.empty(); }
  /// The power of white noise before the filter, over that behind it.
  [[nodiscard]] double noise_before() const { return kTile / passed_.back(); }
  /// Judges the periodogram of `samples` samples, which have `noise` without the pulse. A spectrum
  /// that may be either splatter or flat counts as splatter if that is `expected`.
  [[nodiscard]] bool is_splatter(std::span<const float> power, double samples, double noise,
                                 bool expected) const;

 private:
  std::vector<int> distances_;  ///< In bins, from the nearest one that is stopped.
  // Up to each distance: the bins that are passed, and the flattest splatter in them.
  std::vector<double> passed_;
  std::vector<double> splatter_;
};

}  // namespace chirpd::dsp::pulse
