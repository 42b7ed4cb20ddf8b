#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"

namespace chirpd::dsp::cpu {

[[nodiscard]] MemoryNeed chirp_memory(const chirp::ChirpDesign& design, int threads);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<chirp::Engine> make_chirp_engine(const chirp::ChirpDesign& design,
                                                               int threads);

}  // namespace chirpd::dsp::cpu
