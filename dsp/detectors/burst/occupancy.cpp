#include "dsp/detectors/burst/occupancy.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::burst {

OccupancyMeter::OccupancyMeter(const BurstDesign& design, const Search& search,
                               const Spectrogram& map)
    : design_(design),
      search_(search),
      map_(map),
      points_(std::min(std::get<BurstSearch>(search.detector).occupancy_points, design.columns)),
      interval_frames_(design.occupancy_frames) {}

void OccupancyMeter::add_epoch(Frames frames, std::span<const float> means) {
  if (interval_frames_ == 0) return;
  if (frames.low % interval_frames_ == 0)
    intervals_.push_back(
        {frames.low, 0, std::vector<Point>(points_), std::vector<std::int64_t>(design_.columns)});
  Interval& interval = intervals_.back();
  interval.frames += frames.size();
  const auto weight = static_cast<double>(frames.size());
  const std::span<const float> floor = map_.floor(frames.low);
  for (int point = 0; point < points_; ++point) {
    Point& sums = interval.points[point];
    const Columns band = columns_of(point);
    for (int column = band.low; column < band.high; ++column) {
      sums.floor += weight * floor[column];
      for (std::size_t cell = column; cell < means.size(); cell += design_.columns)
        sums.power += weight * means[cell] / design_.input.channels;
    }
  }
}

void OccupancyMeter::add_box(Frames frames, Columns band) {
  for (Interval& interval : intervals_) {
    if (interval.first >= frames.high) break;
    const Frames shared = frames.within({interval.first, interval.first + interval_frames_});
    for (int column = band.low; column < band.high; ++column)
      interval.covered[column] += shared.size();
  }
}

Occupancy OccupancyMeter::take() {
  const Interval& interval = intervals_.front();
  const std::int64_t first = map_.origin + interval.first * design_.hop;
  const bool is_last = intervals_.size() == 1 && map_.last_sample != kMaxSampleIndex;
  Occupancy occupancy{
      .sample = first,
      .samples = is_last ? map_.last_sample - first : interval.frames * design_.hop,
      .low_hz = search_.input.center_freq_hz + design_.offset_hz(-0.5),
      .high_hz = search_.input.center_freq_hz + design_.offset_hz(design_.columns - 0.5)};
  const auto frames = static_cast<double>(interval.frames);
  const auto dbfs = [&](double sum) {
    return static_cast<float>(10 *
                              std::log10(std::max(sum / frames * design_.full_scale(), 1e-37)));
  };
  for (int point = 0; point < points_; ++point) {
    const Point& sums = interval.points[point];
    const Columns band = columns_of(point);
    const auto busiest =
        std::ranges::max(std::span(interval.covered).subspan(band.low, band.size()));
    occupancy.duty.push_back(
        static_cast<float>(std::min(static_cast<double>(busiest) / frames, 1.0)));
    occupancy.power_dbfs.push_back(dbfs(sums.power));
    occupancy.floor_dbfs.push_back(dbfs(sums.floor));
  }
  intervals_.pop_front();
  return occupancy;
}

}  // namespace chirpd::dsp::burst
