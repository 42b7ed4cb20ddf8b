#pragma once

#include "dsp/chirp/engine.hpp"
#include "dsp/chirp/layout.hpp"

namespace chirpd::dsp::chirp {

/// Averages the channels and keeps the highest band within each of at most `points` points.
[[nodiscard]] Spectrum reduce_spectrum(const Layout& layout, double center_freq_hz,
                                       std::int64_t sample, const LatestBands& latest,
                                       std::size_t points);

}  // namespace chirpd::dsp::chirp
