#pragma once

#include <cstddef>

#include "dsp/core/findings.hpp"
#include "dsp/core/picture.hpp"

namespace chirpd::dsp {

/// A picture in at most `points` points. A map gives its range profile, and has no frequencies.
[[nodiscard]] Spectrum spectrum_of(const Picture& picture, int channels, std::size_t points);

}  // namespace chirpd::dsp
