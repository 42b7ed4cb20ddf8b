#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"

namespace chirpd::dsp::pulse {

/// As dsp::plan_search and dsp::make_detector, for a search whose other settings are checked.
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

}  // namespace chirpd::dsp::pulse
