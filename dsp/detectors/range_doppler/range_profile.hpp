#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/range_doppler/design.hpp"

namespace chirpd::dsp::radar {

/// From range 0 to the greatest: the highest cell at any velocity, and the noise. The frequencies
/// are those of the beat, and 0 for a pulsed radar.
[[nodiscard]] Spectrum range_profile(const RadarDesign& design, std::int64_t sample,
                                     std::span<const float> map, std::size_t points);

}  // namespace chirpd::dsp::radar
