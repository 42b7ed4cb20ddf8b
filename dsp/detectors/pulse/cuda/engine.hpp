#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::cuda {

[[nodiscard]] MemoryNeed pulse_memory(const pulse::PulseDesign& design, int device);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<pulse::Engine> make_pulse_engine(const pulse::PulseDesign& design,
                                                               int device);

}  // namespace chirpd::dsp::cuda
