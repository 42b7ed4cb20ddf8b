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
  /// From kTile bins of the filter's gain and of whether the samples have that frequency, and from
  /// any number of the search's own response.
  StopBands(std::span<const float> gains, std::span<const float> present,
            std::span<const float> response);

  [[nodiscard]] bool empty() const { return distances_.empty(); }
  /// The power of white noise before the filter, over that behind it.
  [[nodiscard]] double noise_before() const { return noise_before_; }
  /// Judges the periodogram of `samples` samples, which have `noise` without the pulse. A spectrum
  /// that may be either splatter or flat counts as splatter if that is `expected`.
  [[nodiscard]] bool is_splatter(std::span<const float> power, double samples, double noise,
                                 bool expected) const;

 private:
  std::vector<int> distances_;  ///< In bins, from the nearest one that is stopped.
  // Up to each distance: the noise, and the flattest splatter in them.
  std::vector<double> passed_;
  std::vector<double> splatter_;
  double noise_before_ = 1;
};

}  // namespace chirpd::dsp::pulse
