#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"
#include "dsp/detectors/pulse/design.hpp"

/// What the rest of the library sees of CUDA. A build without nvcc has it from absent.cpp.
namespace chirpd::dsp::cuda {

struct Probe {
  bool usable = false;
  std::string description;  ///< The GPU's name, or why there is none.
  bool may_return = false;  ///< The driver or the card is at fault, not the build or the settings.
};

/// 0 without a driver.
[[nodiscard]] int device_count();
[[nodiscard]] Probe probe(int device);
[[nodiscard]] std::size_t free_device_bytes(int device);

[[nodiscard]] std::byte* allocate_pinned(std::size_t size);
void free_pinned(std::byte* memory);

/// Includes cuFFT's work area. Throws SettingError if the length needs cuFFT and cannot have it.
[[nodiscard]] MemoryNeed chirp_memory(const chirp::ChirpDesign& design, int device);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<chirp::Engine> make_chirp_engine(const chirp::ChirpDesign& design,
                                                               int device);

/// Likewise for pulses.
[[nodiscard]] MemoryNeed pulse_memory(const pulse::PulseDesign& design, int device);
[[nodiscard]] std::unique_ptr<pulse::Engine> make_pulse_engine(const pulse::PulseDesign& design,
                                                               int device);

}  // namespace chirpd::dsp::cuda
