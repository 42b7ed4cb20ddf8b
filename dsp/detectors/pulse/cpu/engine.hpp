#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::cpu {

[[nodiscard]] MemoryNeed pulse_memory(const pulse::PulseDesign& design, int threads);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<pulse::Engine> make_pulse_engine(const pulse::PulseDesign& design,
                                                               int threads);

}  // namespace chirpd::dsp::cpu
