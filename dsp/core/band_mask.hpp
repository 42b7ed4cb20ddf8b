#pragma once

#include <vector>

#include "dsp/core/search.hpp"

namespace chirpd::dsp {

/// Each bin's gain: 0 in ignored bands and, for real samples, at negative frequencies.
[[nodiscard]] std::vector<float> band_mask(const Search& search, int bins);

[[nodiscard]] bool is_ignored(const Search& search, double offset_hz, double margin_hz);

}  // namespace chirpd::dsp
