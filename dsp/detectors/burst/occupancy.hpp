#pragma once

#include <deque>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/burst/spectrogram.hpp"

namespace chirpd::dsp::burst {

/// Sums up the band over intervals of whole epochs, which start again at each break.
class OccupancyMeter {
 public:
  /// Keeps the references.
  OccupancyMeter(const BurstDesign& design, const Search& search, const Spectrogram& map);

  /// An epoch's mean powers, as [channel][column]. The map has its floor.
  void add_epoch(Frames frames, std::span<const float> means);
  /// A transmission was on there.
  void add_box(Frames frames, Columns band);

  /// Whether an interval ends by this frame.
  [[nodiscard]] bool is_due(std::int64_t frame) const {
    return !intervals_.empty() && intervals_.front().first + interval_frames_ <= frame;
  }
  [[nodiscard]] bool empty() const { return intervals_.empty(); }
  /// The oldest interval.
  [[nodiscard]] Occupancy take();

 private:
  struct Point {
    double power = 0;
    double floor = 0;
  };
  struct Interval {
    std::int64_t first = 0;
    std::int64_t frames = 0;
    std::vector<Point> points;
    std::vector<std::int64_t> covered;  ///< The frames of each column that held a transmission.
  };

  [[nodiscard]] Columns columns_of(int point) const {
    return {point * design_.columns / points_, (point + 1) * design_.columns / points_};
  }

  const BurstDesign& design_;
  const Search& search_;
  const Spectrogram& map_;
  int points_;
  std::int64_t interval_frames_;  ///< 0 if none is wanted.
  std::deque<Interval> intervals_;
};

}  // namespace chirpd::dsp::burst
