#pragma once

#include <span>
#include <vector>

namespace chirpd::dsp::pulse {

/// The bands that whitening takes out: those ignored, and blanked carriers. A signal in one still
/// gets past it where it starts, ends or is keyed, as splatter.
class StopBands {
 public:
  StopBands() = default;
  /// From kTile bins of each: the filter's gain, and whether the samples have that frequency.
  StopBands(std::span<const float> gains, std::span<const float> present);

  [[nodiscard]] bool empty() const { return distances_.empty(); }
  /// Judges the periodogram of `samples` samples, which have `noise` without the pulse.
  [[nodiscard]] bool is_splatter(std::span<const float> power, double samples, double noise) const;

 private:
  std::vector<float> noise_;    ///< In each bin, with a mean of 1.
  std::vector<int> distances_;  ///< In bins, from the nearest one that is stopped.
  double reach_ = 0;            ///< Half of any splatter lies within this distance.
};

}  // namespace chirpd::dsp::pulse
