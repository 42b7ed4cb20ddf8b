#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"

namespace chirpd::dsp::incoherent {

/// As dsp::plan_search and dsp::make_detector, for a search that is_chosen().
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

}  // namespace chirpd::dsp::incoherent
