#include "dsp/detectors/chirp/reduced_spectrum.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::chirp {

ShownBands shown_bands(const ChirpDesign& design) {
  const noise::Grid& grid = design.grid;
  const bool complex = design.input.format.complex;
  const int bands = complex ? grid.bands : (design.rules.last_bin >> grid.band_shift) + 1;
  const int lowest = complex ? divide_up(grid.bands, 2) : 0;
  const double lowest_bin = complex ? (lowest << grid.band_shift) - grid.bins : 0;
  const double bins = complex ? grid.bins : bands << grid.band_shift;
  return {lowest, bands, (lowest_bin - 0.5) * design.bin_hz(),
          (lowest_bin + bins - 0.5) * design.bin_hz(),
          (complex ? 1.0F : 4.0F) / static_cast<float>(grid.channels)};
}

Spectrum reduce_spectrum(const ChirpDesign& design, double center_freq_hz, std::int64_t sample,
                         const LatestBands& latest, std::size_t points) {
  const noise::Grid& grid = design.grid;
  const ShownBands shown = shown_bands(design);
  const std::size_t bands = shown.count;
  points = std::min(points, bands);
  Spectrum spectrum{.sample = sample,
                    .low_hz = center_freq_hz + shown.low_hz,
                    .high_hz = center_freq_hz + shown.high_hz,
                    .power_dbfs = std::vector<float>(points),
                    .floor_dbfs = std::vector<float>(points)};
  for (std::size_t i = 0; i < bands; ++i) {
    float power = 0;
    float floor = 0;
    for (std::size_t channel = 0; channel < latest.channels.size(); ++channel) {
      const std::size_t at = channel * grid.band_stride + (shown.lowest + i) % grid.bands;
      power += latest.peak[at];
      floor += latest.shape[at] * latest.channels[channel].level;
    }
    const std::size_t point = i * points / bands;
    spectrum.power_dbfs[point] = std::max(spectrum.power_dbfs[point], power);
    spectrum.floor_dbfs[point] = std::max(spectrum.floor_dbfs[point], floor);
  }
  for (auto* values : {&spectrum.power_dbfs, &spectrum.floor_dbfs}) {
    for (float& value : *values) value = 10 * std::log10(std::max(value * shown.scale, 1e-37F));
  }
  return spectrum;
}

}  // namespace chirpd::dsp::chirp
