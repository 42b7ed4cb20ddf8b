#include "dsp/cuda/fused_transform.hpp"

#include <algorithm>

#include "dsp/core/host_device.hpp"
#include "dsp/cuda/fused_shape.cuh"

namespace chirpd::dsp::cuda {
namespace {

using fused::allow_shared_memory;
using fused::kResidentThreads;
using fused::Shape;
using fused::with_length;

/// The inverse is the forward transform with real and imaginary parts exchanged on both sides.
template <int N>
__global__ void __launch_bounds__(Shape<N>::kThreads, kResidentThreads / Shape<N>::kThreads)
    fused_transform(float2* rows, std::int64_t count, bool inverse) {
  using Fft = BlockFft<N>;
  extern __shared__ float2 all_shared[];
  const int thread = threadIdx.x % Fft::kThreads;
  float2* shared = all_shared + threadIdx.x / Fft::kThreads * Fft::kSharedPoints;
  const std::int64_t row = std::int64_t{blockIdx.x} * Shape<N>::kRows + threadIdx.x / Fft::kThreads;
  const auto oriented = [inverse](float2 z) { return inverse ? float2{z.y, z.x} : z; };

  const Fft fft(thread, shared);
  float2 x[16];
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    x[n] = row < count ? oriented(rows[row * N + thread + Fft::kThreads * n]) : float2{};
  }
  fft(x);
  const InOrder bins = in_order(fft, x, shared);
  if (row >= count) return;
  for (int bin = thread; bin < N; bin += Fft::kThreads) rows[row * N + bin] = oriented(bins(bin));
}

}  // namespace

bool fused_length_fits(int bins, int device) {
  int most = 0;
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "cudaDeviceGetAttribute");
  if (general_path_only()) most = std::min(most, 64 * 1024);
  bool fits = false;
  with_length(bins,
              [&](auto length) { fits = Shape<decltype(length)::value>::kSharedBytes <= most; });
  return fits;
}

void launch_fused_transform(float2* rows, int bins, std::int64_t count, bool inverse,
                            cudaStream_t stream) {
  if (count == 0) return;
  with_length(bins, [&](auto length) {
    constexpr int N = decltype(length)::value;
    allow_shared_memory<N>(fused_transform<N>);
    const auto blocks = static_cast<unsigned>(divide_up<std::int64_t>(count, Shape<N>::kRows));
    fused_transform<N>
        <<<blocks, Shape<N>::kThreads, Shape<N>::kSharedBytes, stream>>>(rows, count, inverse);
    check_launch("fused_transform");
  });
}

}  // namespace chirpd::dsp::cuda
