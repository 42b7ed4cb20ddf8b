#pragma once

#include "tools/chirpctl/plot/signal_chart.hpp"

namespace chirpd::chirpctl::plot {

/// A recording's power spectra, in no more cells than a chart has pixels: means over time, and then
/// peaks over channels. Since the values have no zero, a cell is given in standard deviations above
/// the bandpass. Positions run along x, and offsets along y.
[[nodiscard]] Grid dynamic_spectrum(const Survey& survey, const View& view, Box area);

}  // namespace chirpd::chirpctl::plot
