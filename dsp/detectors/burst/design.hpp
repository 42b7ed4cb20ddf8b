#pragma once

#include <cmath>

#include "dsp/core/arena.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/burst/cells.hpp"
#include "dsp/front/framing.hpp"

namespace chirpd::dsp::burst {

/// Frames that are gathered for the first floor.
inline constexpr int kWarmFrames = 16 * kEpochFrames;
/// Frames past those that it has dealt with, which the tracker may look at.
inline constexpr int kAheadFrames = 2 * kTileFrames;
/// And frames before them.
inline constexpr int kHistoryFrames = 2 * kLongestBox;
/// A track's frames are summed this much later, when its band has settled.
inline constexpr int kSettlingFrames = 4 * kEpochFrames;

/// A burst search worked out in numbers, the same for both back ends but for the batch sizes.
struct BurstDesign : front::Framing {
  int columns = 0;
  int first_bin = 0;  ///< That of column 0. The others follow, round the end of a transform.
  LevelRule level_rule;
  int most_epochs = 0;                ///< That are searched at once.
  int depth = 0;                      ///< Searches that may run at once.
  std::int64_t occupancy_frames = 0;  ///< In an interval; 0 if none is wanted.
  Plan plan;

  [[nodiscard]] int bin_of(int column) const { return (column + first_bin) & (bins - 1); }
  /// Complex samples wrap round. In real ones it may lie outside the band.
  [[nodiscard]] int column_at(double frequency) const {
    const auto column = static_cast<int>(std::lround(frequency));
    return input.format.complex ? column & (columns - 1) : column;
  }
  /// The middle of column c is at c.
  [[nodiscard]] double offset_hz(double column) const { return (column - first_bin) * bin_hz(); }
  /// Makes a sum of bins' powers relative to full scale. A Hann window is 1.5 bins wide.
  [[nodiscard]] double full_scale() const { return (input.format.complex ? 1 : 4) / 1.5; }
  [[nodiscard]] int ring_frames() const {
    return kHistoryFrames + (2 + most_epochs) * kEpochFrames + (depth - 1) * batch_frames;
  }
  [[nodiscard]] Rows take_rows(Arena& arena) const;
};

/// Throws SettingError, also for a search that does not fit the back end's memory.
[[nodiscard]] BurstDesign make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::burst
