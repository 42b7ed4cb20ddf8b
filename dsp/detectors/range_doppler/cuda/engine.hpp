#pragma once

#include <memory>

#include "dsp/core/memory.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/engine.hpp"

namespace chirpd::dsp::cuda {

/// Includes cuFFT's work areas. Throws SettingError if the frame needs cuFFT and cannot have it.
[[nodiscard]] MemoryNeed radar_memory(const radar::RadarDesign& design, int device);

/// Keeps the reference. The engine searches frames in this device's memory where they lie.
[[nodiscard]] std::unique_ptr<radar::Engine> make_radar_engine(const radar::RadarDesign& design,
                                                               int device);

}  // namespace chirpd::dsp::cuda
