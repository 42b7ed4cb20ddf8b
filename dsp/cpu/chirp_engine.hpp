#pragma once

#include <memory>

#include "dsp/chirp/engine.hpp"
#include "dsp/chirp/layout.hpp"
#include "dsp/memory.hpp"

namespace chirpd::dsp::cpu {

[[nodiscard]] MemoryNeed chirp_memory(const chirp::Layout& layout, int threads);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<chirp::Engine> make_chirp_engine(const chirp::Layout& layout,
                                                               int threads);

}  // namespace chirpd::dsp::cpu
