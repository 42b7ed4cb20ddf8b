#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// How far some tiles' means lie from the offset.
struct OffsetErrors {
  std::int64_t count = 0;
  double weight = 0;
  std::complex<double> sum;
  double squares = 0;

  void add(std::complex<double> error, double its_weight) {
    ++count;
    weight += its_weight;
    sum += its_weight * error;
    squares += its_weight * std::norm(error);
  }
  /// Their mean if they agree, as after a step. Those of a signal near 0 Hz turn, and give 0.
  [[nodiscard]] std::complex<double> common() const {
    return 2 * std::norm(sum) > weight * squares ? sum / weight : 0;
  }
};

/// One channel's DC offset: the tiles' means, each weighted by its precision, so that a loud
/// stretch counts for little. A mean outside the gate may be a pulse at 0 Hz. It is the new offset
/// once it has outlasted max-width if it crept there, or the floor's look-ahead if it jumped. One
/// that creeps fast is then followed tile by tile, until it has come to rest.
class OffsetTracker {
 public:
  explicit OffsetTracker(const PulseDesign& design);

  /// From the median of the quietest of the first tiles, it works back to the start of them.
  void start(std::span<const TileSurvey> tiles);
  /// Takes in the next tile, and returns its offset.
  [[nodiscard]] TileOffset next(const TileSurvey& tile);

  /// Its memory.
  static constexpr int kSlices = 64;

 private:
  [[nodiscard]] bool is_in_gate(std::complex<double> error, double precision) const;
  void follow(const TileSurvey& tile);
  void slide(std::complex<double> error, double precision, bool quiet);

  double kept_;  ///< Of the weight, from one tile to the next.
  std::int64_t longest_run_;
  std::int64_t longest_creep_;
  double noise_ = INFINITY;  ///< The variance of recent tiles. It falls at once, and rises slowly.
  std::complex<double> latest_;  ///< The last tile's mean.
  std::complex<double> step_;    ///< To that from the one before.
  std::complex<double> slope_;   ///< For each tile, while it slides.
  int sliding_ = 0;              ///< Tiles until it counts as at rest.
  std::complex<double> offset_;
  double weight_ = 0;    ///< The inverse of its variance.
  OffsetErrors errors_;  ///< Of the tiles since the mean left the gate.
  bool jumped_ = false;  ///< In one of those.
};

}  // namespace chirpd::dsp::pulse
