#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"

namespace chirpd::dsp::cuda {

/// Includes cuFFT's work area. Throws SettingError if the length needs cuFFT and cannot have it.
[[nodiscard]] MemoryNeed chirp_memory(const chirp::ChirpDesign& design, int device);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<chirp::Engine> make_chirp_engine(const chirp::ChirpDesign& design,
                                                               int device);

}  // namespace chirpd::dsp::cuda
