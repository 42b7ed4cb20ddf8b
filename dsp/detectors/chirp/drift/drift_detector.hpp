#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"

namespace chirpd::dsp::drift {

/// As chirp::plan and chirp::make, for a search that adds frames.
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

}  // namespace chirpd::dsp::drift
