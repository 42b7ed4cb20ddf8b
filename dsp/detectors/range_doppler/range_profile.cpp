#include "dsp/detectors/range_doppler/range_profile.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::radar {

Spectrum range_profile(const RadarDesign& design, std::int64_t sample, std::span<const float> map,
                       std::size_t points) {
  const Axis& range = design.range;
  const Axis& doppler = design.doppler;
  const std::size_t cells = range.last - design.lead + 1;
  points = std::min(points, cells);
  const double cell_hz = range.circular ? design.search.input.sample_rate_hz / range.size : 0;
  Spectrum profile{.sample = sample,
                   .low_hz = 0 - cell_hz / 2,
                   .high_hz = (static_cast<double>(cells) - 0.5) * cell_hz,
                   .power_dbfs = std::vector<float>(points),
                   .floor_dbfs = std::vector<float>(points)};
  std::vector<float> column;
  for (std::size_t i = 0; i < cells; ++i) {
    const std::size_t cell = design.lead + i;
    column.clear();
    for (std::size_t bin = 0; bin < doppler.weight.size(); ++bin) {
      const float weight = range.weight[cell] * doppler.weight[bin];
      if (weight > 0) column.push_back(map[bin * design.bare_rules.pitch + cell] * weight);
    }
    const auto middle = column.begin() + std::ssize(column) / 2;
    std::nth_element(column.begin(), middle, column.end());
    const std::size_t point = i * points / cells;
    profile.power_dbfs[point] = std::max(profile.power_dbfs[point], std::ranges::max(column));
    profile.floor_dbfs[point] += *middle;
  }
  const double full_scale = range.target_gain * doppler.target_gain * design.order.channels;
  const auto dbfs = [&](double power) {
    return static_cast<float>(10 * std::log10(std::clamp(power / full_scale, 1e-37, 1e37)));
  };
  for (std::size_t point = 0; point < points; ++point) {
    const std::size_t gathered =
        divide_up((point + 1) * cells, points) - divide_up(point * cells, points);
    profile.power_dbfs[point] = dbfs(profile.power_dbfs[point]);
    profile.floor_dbfs[point] = dbfs(profile.floor_dbfs[point] / static_cast<double>(gathered) /
                                     design.thresholds.usual_median);
  }
  return profile;
}

}  // namespace chirpd::dsp::radar
