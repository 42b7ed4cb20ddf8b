#pragma once

#include <cstdint>
#include <span>

#include "dsp/detectors/chirp/sighting.hpp"
#include "dsp/detectors/chirp/track.hpp"

namespace chirpd::dsp::chirp {

/// A group's spectrum, in the units of the noise's shape: see noise::outline_cell().
struct Outline {
  std::span<const float> cells;
  double level = 0;  ///< The highest noise level that a sighting of the group had.

  [[nodiscard]] double at(int cell) const {
    const auto count = static_cast<int>(cells.size());
    return cells[wrap_once(cell % count, count)];
  }
  [[nodiscard]] double mean(int first, int count) const;
};

/// Track-before-detect. A carrier near the threshold is missed in most frames, but stands far over
/// the noise in the mean of a group. Its score is Page's cumulative sum of the log-likelihood
/// ratios of those means, which tells that it has ended as soon as any test can.
class Scorer {
 public:
  /// Keeps the reference.
  explicit Scorer(const ChirpDesign& design);

  /// Call for each sighting that a track takes. `time` is the sighting's, as in Track::line.
  void hear(Track& track, const Sighting& sighting, double time) const;

  /// `time` is that of the group's middle. True if the carrier is beyond doubt still there.
  bool weigh(Score& score, const Outline& outline, double time) const;

 private:
  [[nodiscard]] double log_likelihood_ratio(double mean, double noise, double excess) const;
  void steer(Score& score, const Outline& outline) const;

  const ChirpDesign& design_;
  int cell_bins_;
  double terms_;  ///< The independent powers in the mean of two cells.
  double share_;  ///< Of a tone's SNR, what it adds to that mean.
  bool noise_is_sparse_;
};

}  // namespace chirpd::dsp::chirp
