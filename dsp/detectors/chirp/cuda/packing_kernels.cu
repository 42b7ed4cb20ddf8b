#include "dsp/detectors/chirp/cuda/packing_kernels.hpp"

#include <cub/block/block_reduce.cuh>

#include "dsp/cuda/fused_shape.cuh"
#include "dsp/cuda/half_tiles.cuh"
#include "dsp/cuda/lanes.cuh"

// A frame has up to two versions: 0 in BankView::frames, and 1 in BankView::notched.
namespace chirpd::dsp::cuda {
namespace {

/// Marks all or none of a frame's rows, and picks its scale. The whole block calls it, each thread
/// with its part of the frame's energy.
template <int kThreads>
__device__ float weigh(const Packing& packing, int frame, int version, float energy) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ float limit;
  energy = Reduce(storage).Sum(energy);
  // An infinite cutoff gives an infinite limit, and so neither marks nor a scale.
  if (threadIdx.x == 0)
    limit = packing.screen.shape.limit(packing.gates[frame].cutoff, sqrtf(energy));
  __syncthreads();
  const float scale = limit > 0 ? kScaledLimit / limit : 0;
  if (threadIdx.x == 0) packing.screen.scales[version * packing.frames + frame] = scale;
  const BankView& bank = packing.bank;
  for (int trial = threadIdx.x; trial < bank.trials; trial += kThreads) {
    if (bank.slow.excludes(trial) == (version == 1))
      packing.marks[std::int64_t{frame} * bank.trials + trial] = limit == 0;
  }
  return scale;
}

/// One lane of one of the `tiles` of a row, which is one channel of one frame.
template <class Samples>
__device__ __forceinline__ void pack(const Packing& packing, int version, int row, int tile,
                                     int tiles, int lane, float scale, Samples sample) {
  const std::int64_t packed = std::int64_t{version} * packing.frames * packing.bank.channels + row;
  Tile::of(lane, [&](int down, int across) {
    const float2 x = sample(tile + tiles * (down + 16 * across));
    return float2{x.x * scale, x.y * scale};
  }).store(packing.screen.packed + (packed * tiles + tile) * Tile::kParts + lane);
}

__device__ const float2* frames_of(const BankView& bank, int version) {
  return version == 1 ? bank.notched : bank.frames;
}

/// Block (frame, version).
template <int kThreads>
__global__ void weigh_frames(const __grid_constant__ Packing packing) {
  const int values = packing.bank.bins * packing.bank.channels;
  const float2* samples = frames_of(packing.bank, blockIdx.y) + std::int64_t{blockIdx.x} * values;
  float energy = 0;
#pragma unroll 8
  for (int n = threadIdx.x; n < values; n += kThreads) {
    energy += norm(__ldg(samples + n));
  }
  weigh<kThreads>(packing, blockIdx.x, blockIdx.y, energy);
}

/// A thread packs one lane of one tile. Neighbours take neighbouring tiles, whose samples adjoin.
__global__ void pack_frames(const __grid_constant__ Packing packing) {
  const BankView& bank = packing.bank;
  const int tiles = packing.screen.shape.length / Tile::kPoints;
  const int shift = __ffs(tiles) - 1;
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const auto row = static_cast<int>(index >> (shift + 5));
  if (row >= packing.frames * bank.channels) return;
  const float scale = packing.screen.scales[blockIdx.y * packing.frames + row / bank.channels];
  const float2* samples = frames_of(bank, blockIdx.y) + std::int64_t{row} * bank.bins;
  pack(packing, blockIdx.y, row, static_cast<int>(index) & (tiles - 1), tiles,
       static_cast<int>(index >> shift) & 31, scale,
       [&](int n) { return n < bank.bins && scale > 0 ? __ldg(samples + n) : float2{}; });
}

/// Block (frame). Version 0 comes last, since it overwrites the spectra. The inverse transform is
/// the forward one with real and imaginary parts exchanged on both sides.
template <int N>
__global__ void __launch_bounds__(N / 16, fused::kResidentThreads / fused::Shape<N>::kThreads)
    whiten_and_pack(const __grid_constant__ Whitening whitening,
                    const __grid_constant__ Packing packing) {
  constexpr int kThreads = BlockFft<N>::kThreads;
  extern __shared__ float2 shared[];
  const BlockFft<N> fft(threadIdx.x, shared);
  const int frame = blockIdx.x;
  const int channels = packing.bank.channels;
  float2 x[16];
  const auto load = [&](int channel, int version) {
    const auto whiten = whitening.of(frame, channel, version == 1);
    const float2* spectrum = whitening.spectra + (std::int64_t{frame} * channels + channel) * N;
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int bin = threadIdx.x + kThreads * n;
      const float2 white = whiten(bin, spectrum[bin]);
      x[n] = {white.y, white.x};
    }
  };

  for (int version = whitening.notched != nullptr ? 1 : 0; version >= 0; --version) {
    float energy = 0;
    for (int channel = channels - 1; channel >= 0; --channel) {
      load(channel, version);
#pragma unroll
      for (const float2 bin : x) energy += norm(bin);
    }
    const float scale = weigh<kThreads>(packing, frame, version, N * energy);  // By Parseval.

    for (int channel = 0; channel < channels; ++channel) {
      if (channel > 0) load(channel, version);
      fft(x);
      const InOrder samples = in_order(fft, x, shared);
      const auto sample = [&](int n) { return float2{samples(n).y, samples(n).x}; };
      const int row = frame * channels + channel;
      float2* out = (version == 1 ? whitening.notched : whitening.spectra) + std::int64_t{row} * N;
#pragma unroll
      for (int n = 0; n < 16; ++n)
        out[threadIdx.x + kThreads * n] = sample(threadIdx.x + kThreads * n);
#pragma unroll
      for (int i = threadIdx.x; i < N / 8; i += kThreads) {
        pack(packing, version, row, i / 32, N / Tile::kPoints, i % 32, scale,
             [&](int n) { return scale > 0 ? sample(n) : float2{}; });
      }
      __syncthreads();
    }
  }
}

}  // namespace

void launch_packing(const Packing& packing, cudaStream_t stream) {
  const int length = packing.screen.shape.length;
  const dim3 frames(packing.frames, packing.bank.notched != nullptr ? 2 : 1);
  if (length > kMostOnePassLength) {
    weigh_frames<1024><<<frames, 1024, 0, stream>>>(packing);
  } else {
    weigh_frames<128><<<frames, 128, 0, stream>>>(packing);
  }
  check_launch("weigh_frames");
  const auto blocks = static_cast<unsigned>(divide_up<std::int64_t>(
      std::int64_t{packing.frames} * packing.bank.channels * length / 8, 256));
  pack_frames<<<dim3(blocks, frames.y), 256, 0, stream>>>(packing);
  check_launch("pack_frames");
}

void launch_fused_packing(const Whitening& whitening, const Packing& packing, cudaStream_t stream) {
  fused::with_length(packing.bank.bins, [&](auto length) {
    constexpr int N = decltype(length)::value;
    fused::allow_shared_memory<N>(whiten_and_pack<N>);
    whiten_and_pack<N>
        <<<packing.frames, N / 16, fused::Shape<N>::kSharedBytes, stream>>>(whitening, packing);
    check_launch("whiten_and_pack");
  });
}

}  // namespace chirpd::dsp::cuda
