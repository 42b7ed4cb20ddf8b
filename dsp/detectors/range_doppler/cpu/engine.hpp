#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/engine.hpp"

namespace chirpd::dsp::cpu {

[[nodiscard]] MemoryNeed radar_memory(const radar::RadarDesign& design, int threads);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<radar::Engine> make_radar_engine(const radar::RadarDesign& design,
                                                               int threads);

}  // namespace chirpd::dsp::cpu
