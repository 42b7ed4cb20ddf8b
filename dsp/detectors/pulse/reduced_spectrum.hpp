#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// The Engine::kReadSamples scaled samples from `position` on, as they are searched: after any
/// whitening. `floor` undoes their scale, and `noise` is what lies under them.
[[nodiscard]] Spectrum reduce_spectrum(const PulseDesign& design, Engine& engine,
                                       std::int64_t position, float floor, const TileNoise& noise,
                                       std::size_t points);

}  // namespace chirpd::dsp::pulse
