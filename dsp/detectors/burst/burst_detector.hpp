#pragma once

#include "dsp/detector.hpp"

namespace chirpd::dsp::burst {

[[nodiscard]] Plan plan(const Search& search, const Backend& backend);

[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

}  // namespace chirpd::dsp::burst
