#pragma once

#include <cuda_runtime.h>

// Arithmetic that most kernels need.
namespace chirpd::dsp::cuda {

__device__ __forceinline__ float norm(float2 x) { return fmaf(x.x, x.x, x.y * x.y); }

/// Over each kLanes neighbouring lanes of a warp, which all get the same sum. `callers` has a bit
/// for each lane that calls it.
template <int kLanes = 32, class T>
__device__ __forceinline__ T sum_of_lanes(T value, unsigned callers = ~0U) {
  for (int far = kLanes / 2; far > 0; far /= 2) value += __shfl_xor_sync(callers, value, far);
  return value;
}

}  // namespace chirpd::dsp::cuda
