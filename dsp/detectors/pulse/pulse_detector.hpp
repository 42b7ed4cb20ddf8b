#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"
#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/engine.hpp"

namespace chirpd::dsp::pulse {

/// As dsp::plan_search and dsp::make_detector, for a search whose other settings are checked.
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

/// Keeps the reference to `design`.
[[nodiscard]] std::unique_ptr<Engine> make_engine(const PulseDesign& design,
                                                  const Backend& backend);

}  // namespace chirpd::dsp::pulse
