#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"

namespace chirpd::dsp::chirp {

/// As dsp::plan_search and dsp::make_detector, for a search whose other settings are checked.
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

/// Keeps the reference to `design`.
[[nodiscard]] std::unique_ptr<Engine> make_engine(const ChirpDesign& design,
                                                  const Backend& backend);

}  // namespace chirpd::dsp::chirp
