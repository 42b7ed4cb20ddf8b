#include "dsp/detectors/chirp/shown_bands.hpp"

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

}  // namespace chirpd::dsp::chirp
