#pragma once

#include <complex>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// One channel's DC offset: a median over the latest slices, of their quietest tiles. Pulses at
/// 0 Hz therefore stay out of it.
class OffsetTracker {
 public:
  explicit OffsetTracker(const PulseDesign& design);

  /// The next tile.
  void add(const TileSurvey& tile);
  /// Takes in what has been added, without waiting for a slice to fill.
  void update();

  /// For the tile after those added, which stands in for a history while there is none.
  [[nodiscard]] TileOffset offset_for(const TileSurvey& tile) const;

  /// The most slices that it remembers.
  static constexpr std::size_t kSlices = 64;

 private:
  struct Vote {
    float re, im, power;
  };
  [[nodiscard]] Vote quiet_vote(std::span<const Vote> votes);

  std::size_t slice_tiles_;
  std::vector<Vote> tiles_;
  std::vector<Vote> slices_;  ///< Circular.
  std::size_t added_ = 0;
  std::vector<float> scratch_;
  Vote offset_{};
};

}  // namespace chirpd::dsp::pulse
