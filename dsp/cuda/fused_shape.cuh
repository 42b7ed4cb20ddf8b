#pragma once

#include <type_traits>

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/fused_transform.hpp"
#include "dsp/cuda/runtime.hpp"

// How kernels that transform a row in each block are launched.
namespace chirpd::dsp::cuda::fused {

/// A block is at least a warp, so at 256 points it holds two transforms.
template <int N>
struct Shape {
  static constexpr int kThreads = N < 512 ? 32 : N / 16;
  static constexpr int kRows = kThreads / BlockFft<N>::kThreads;
  static constexpr int kSharedBytes = kRows * BlockFft<N>::kSharedPoints * sizeof(float2);
};

/// What a multiprocessor holds at 128 registers a thread.
inline constexpr int kResidentThreads = 512;

/// Calls `visit` with the length as a constant, if it is a fused one of at most kMost.
template <int kMost = kMostFusedLength, int N = 256, class Visit>
void with_length(int bins, Visit visit) {
  if (bins == N) return visit(std::integral_constant<int, N>{});
  if constexpr (2 * N <= kMost) with_length<kMost, 2 * N>(bins, visit);
}

template <int N, class Kernel>
void allow_shared_memory(Kernel kernel) {
  if constexpr (Shape<N>::kSharedBytes > 48 * 1024) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               Shape<N>::kSharedBytes),
          "cudaFuncSetAttribute");
  }
}

}  // namespace chirpd::dsp::cuda::fused
