#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// One channel's DC offset: the tiles' means, each weighted by its precision, so that a loud
/// stretch counts for little. A mean outside the gate may be a pulse at 0 Hz. It is the new offset
/// once it has outlasted max-width if it crept there, or the floor's look-ahead if it jumped. One
/// that creeps fast is then followed tile by tile, until it has come to rest. The tiles in doubt
/// wait for the answer, so that an offset is followed from where it began to move.
class OffsetTracker {
 public:
  explicit OffsetTracker(const PulseDesign& design);

  /// From the median of the quietest of the first tiles, it works back to the start of them.
  void start(std::span<const TileSurvey> tiles);
  void add(const TileSurvey& tile);
  /// Before a break: settles the tiles in doubt.
  void flush();
  /// Tiles whose offsets can be taken. At most PulseDesign::doubt_tiles() more are waiting.
  [[nodiscard]] std::int64_t ready() const { return ready_ - taken_; }
  [[nodiscard]] TileOffset take();

  /// Its memory.
  static constexpr int kSlices = 64;

 private:
  /// How far some tiles' means lie from the offset.
  struct Errors {
    std::int64_t count = 0;
    double weight = 0;
    std::complex<double> sum;
    double magnitudes = 0;
    double highest = 0;     ///< Power,
    double latest[2] = {};  ///< and that of the last two.

    void add(std::complex<double> error, double its_weight);
    /// They point one way, as after a step. Those of a signal near 0 Hz turn.
    [[nodiscard]] bool agree() const { return std::abs(sum) > 0.7 * magnitudes; }
  };
  struct Waiting {
    TileSurvey tile;
    std::complex<double> offset;
  };

  [[nodiscard]] bool is_in_gate(std::complex<double> error, double precision) const;
  void follow(const TileSurvey& tile);
  void adopt_means();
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
  Errors errors_;        ///< Of the tiles since the mean left the gate.
  bool jumped_ = false;  ///< In one of those.
  std::vector<Waiting> waiting_;
  std::int64_t taken_ = 0;  ///< Of those. They go at the next add().
  std::int64_t ready_ = 0;
};

}  // namespace chirpd::dsp::pulse
