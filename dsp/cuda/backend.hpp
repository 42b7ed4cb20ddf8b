#pragma once

#include <cstddef>
#include <string>

/// What the rest of the library sees of CUDA. A build without nvcc has it from absent.cpp.
namespace chirpd::dsp::cuda {

/// A detector calls its own CUDA code under `if constexpr` on this, and so needs no stand-in.
#ifdef CHIRPD_HAS_CUDA
inline constexpr bool kBuilt = true;
#else
inline constexpr bool kBuilt = false;
#endif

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

}  // namespace chirpd::dsp::cuda
