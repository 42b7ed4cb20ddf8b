#include "dsp/core/spectrum.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp {
namespace {

Spectrum whole_spectrum(const SpectrumRow& row, int /*channels*/) {
  return {row.sample, row.low_hz, row.high_hz, row.power_dbfs, row.floor_dbfs};
}

/// The floor at a range follows from the median over its velocities.
Spectrum whole_spectrum(const RadarMap& map, int channels) {
  const auto median_db =
      static_cast<float>(10 * std::log10(snr_for_log_tail(std::log(0.5), channels)));
  Spectrum profile{map.sample, 0, 0, {}, {}};
  std::vector<float> column(map.velocities);
  for (std::size_t range = 0; range < map.ranges; ++range) {
    for (std::size_t i = 0; i < column.size(); ++i)
      column[i] = map.power_dbfs[i * map.ranges + range];
    std::ranges::sort(column);
    profile.power_dbfs.push_back(column.back());
    profile.floor_dbfs.push_back(column[column.size() / 2] - median_db);
  }
  return profile;
}

void keep_peaks(std::vector<float>& levels, std::size_t points) {
  if (levels.size() <= points) return;
  std::vector<float> peaks(points, -HUGE_VALF);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    float& peak = peaks[i * points / levels.size()];
    peak = std::max(peak, levels[i]);
  }
  levels = std::move(peaks);
}

}  // namespace

Spectrum spectrum_of(const Picture& picture, int channels, std::size_t points) {
  Spectrum spectrum =
      std::visit([&](const auto& kind) { return whole_spectrum(kind, channels); }, picture);
  keep_peaks(spectrum.power_dbfs, points);
  keep_peaks(spectrum.floor_dbfs, points);
  return spectrum;
}

}  // namespace chirpd::dsp
