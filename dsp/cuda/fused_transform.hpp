#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

// Transforms that stay on the chip.
namespace chirpd::dsp::cuda {

inline constexpr int kMostFusedLength = 8192;

/// The powers of two from 256 up to that.
[[nodiscard]] constexpr bool is_fused_length(std::int64_t bins) {
  return bins >= 256 && bins <= kMostFusedLength && (bins & (bins - 1)) == 0;
}

/// Whether the current GPU has the shared memory that a fused length needs.
[[nodiscard]] bool fused_length_fits(int bins, int device);

/// Unscaled and in place.
void launch_fused_transform(float2* rows, int bins, std::int64_t count, bool inverse,
                            cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
