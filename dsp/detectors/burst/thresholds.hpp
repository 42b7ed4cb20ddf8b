#pragma once

#include <map>
#include <tuple>

#include "dsp/detectors/burst/design.hpp"

namespace chirpd::dsp::burst {

/// How many independent powers vary as much as the mean of a box of noise does. Through a Hann
/// window, neighbouring bins have a correlation of 2/3, the next 1/6, and neighbouring frames 1/6.
[[nodiscard]] inline double independent_cells(double frames, double columns) {
  const double along = 1 + 0.944 * (1 - 1 / columns);
  return frames * columns / (along * (1 + 0.085 * (1 - 1 / frames)));
}

/// Gives every shape of box the same probability of a false alarm.
class Thresholds {
 public:
  /// Keeps the reference.
  Thresholds(const BurstDesign& design, const Threshold& wanted);

  [[nodiscard]] double log_pfa() const { return log_pfa_; }
  /// The boxes that fire independently, at this probability.
  [[nodiscard]] double chances_per_s(double log_probability) const;

  /// For a floor that was measured over so many frames. The others are as Floors has them.
  [[nodiscard]] const Gate& gate(double floor_frames, double roughness, double correlation);

 private:
  [[nodiscard]] bool is_searched(int time_level, int band_level) const;

  const BurstDesign& design_;
  double log_pfa_ = 0;
  std::map<std::tuple<int, int, int>, Gate> gates_;  ///< By steps of the three.
};

}  // namespace chirpd::dsp::burst
