#include "dsp/cuda/fused_shape.cuh"
#include "dsp/cuda/row_tiles.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/cuda/launch.cuh"

namespace chirpd::dsp::cuda {
namespace {

/// A transform takes one Doppler bin.
template <int N>
struct Shape : fused::Shape<N> {
  using fused::Shape<N>::kRows;
  static constexpr int kTeam = BlockFft<N>::kThreads;
  static constexpr int kResidentBlocks = fused::kResidentThreads / fused::Shape<N>::kThreads;

  static unsigned blocks(const RadarRows& rows, const RadarMaps& maps) {
    return divide_up(maps.frames * rows.pulses, kRows);
  }
};

/// The threads that take one Doppler bin through every channel, and the sum of its powers.
template <int N>
struct RowTeam {
  __device__ RowTeam(float2* block_shared, std::int64_t block, std::int64_t bins)
      : thread(threadIdx.x % Shape<N>::kTeam),
        shared(block_shared + threadIdx.x / Shape<N>::kTeam * BlockFft<N>::kSharedPoints),
        wanted(block * Shape<N>::kRows + threadIdx.x / Shape<N>::kTeam),
        bin(min(wanted, bins - 1)),
        fft(thread, shared) {}

  /// The place in shared memory of a point in natural order, with a gap after each 16. That spreads
  /// the transform's order over the banks, and a thread's points lie a constant distance apart.
  __device__ static int place(int point) { return point + (point >> 4); }
  /// Of the bin that x[n] holds after a transform.
  [[nodiscard]] __device__ int bin_place(int n) const {
    return place(fft.bin(0)) + place(fft.bin(n) - fft.bin(0));
  }

  __device__ void add_powers(const float2 (&x)[16]) {
#pragma unroll
    for (int n = 0; n < 16; ++n) power[n] = fmaf(x[n].x, x[n].x, fmaf(x[n].y, x[n].y, power[n]));
  }

  /// Stores the first `count` powers in the bin's row of the map, from cell `first` on.
  __device__ void store(const RadarMaps& maps, int first, int count) const {
    auto* ordered = reinterpret_cast<float*>(shared);
#pragma unroll
    for (int n = 0; n < 16; ++n) ordered[bin_place(n)] = power[n];
    __syncthreads();
    if (wanted != bin) return;
    float* cells = maps.powers + bin * maps.pitch + first;
    for (int i = thread; i < count; i += Shape<N>::kTeam) cells[i] = ordered[place(i)];
  }

  int thread;
  float2* shared;
  std::int64_t wanted, bin;
  BlockFft<N> fft;
  float power[16] = {};
};

template <int N>
__global__ void __launch_bounds__(Shape<N>::kThreads, Shape<N>::kResidentBlocks)
    fused_beats(RadarRows rows, RadarMaps maps) {
  __shared__ float2 shared[Shape<N>::kRows * BlockFft<N>::kSharedPoints];
  RowTeam<N> team(shared, blockIdx.x, std::int64_t{maps.frames} * rows.pulses);
  const float2* samples = rows.row(team.bin, 0) + team.thread;
  for (int channel = 0; channel < rows.channels; ++channel, samples += N) {
    float2 x[16];
#pragma unroll
    for (int n = 0; n < 16; ++n) x[n] = __ldcs(samples + Shape<N>::kTeam * n);
    team.fft(x);
    team.add_powers(x);
    __syncthreads();
  }
  team.store(maps, 0, N);
}

/// Overlap-save: a block takes `hop` cells of a row. Neighbouring blocks share a row, so that their
/// overlap comes from the cache.
template <int N>
__global__ void __launch_bounds__(Shape<N>::kThreads, Shape<N>::kResidentBlocks)
    fused_compression(RadarRows rows, RadarFilter filter, RadarMaps maps) {
  __shared__ float2 shared[Shape<N>::kRows * BlockFft<N>::kSharedPoints];
  const int hops = divide_up(maps.cells, filter.hop);
  const int first = static_cast<int>(blockIdx.x % hops) * filter.hop;
  RowTeam<N> team(shared, blockIdx.x / hops, std::int64_t{maps.frames} * rows.pulses);
  const int start = first - filter.lead + team.thread;
  const float2* samples = rows.row(team.bin, 0) + start;
  for (int channel = 0; channel < rows.channels; ++channel, samples += rows.pitch) {
    float2 x[16];
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const bool inside =
          static_cast<unsigned>(start + Shape<N>::kTeam * n) < static_cast<unsigned>(rows.samples);
      x[n] = inside ? __ldcg(samples + Shape<N>::kTeam * n) : float2{};
    }
    team.fft(x);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) team.shared[team.bin_place(n)] = {x[n].y, x[n].x};
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      x[n] = multiply(team.shared[team.place(team.thread) + team.place(Shape<N>::kTeam * n)],
                      __ldg(filter.spectrum + team.thread + Shape<N>::kTeam * n));
    }
    __syncthreads();
    team.fft(x);
    team.add_powers(x);
    __syncthreads();
  }
  team.store(maps, first, min(filter.hop, maps.cells - first));
}

__global__ void apply_filter(RowTiles tiles, float2* values, const float2* spectrum) {
  tiles.each([&](std::int64_t row, int first, int end) {
    float2* bins = values + row * tiles.width;
    for (int k = first; k < end; k += RowTiles::kThreads) {
      bins[k] = multiply({bins[k].y, bins[k].x}, spectrum[k]);
    }
  });
}

/// A thread to a cell.
__global__ void sum_powers(RadarRows rows, RadarMaps maps) {
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::int64_t bin = index / maps.cells;
  const std::int64_t cell = index % maps.cells;
  if (bin >= std::int64_t{maps.frames} * rows.pulses) return;
  float power = 0;
  for (int channel = 0; channel < rows.channels; ++channel) {
    const float2 x = rows.row(bin, channel)[cell];
    power = fmaf(x.x, x.x, fmaf(x.y, x.y, power));
  }
  maps.powers[bin * maps.pitch + cell] = power;
}

}  // namespace

void launch_fused_beats(const RadarRows& rows, const RadarMaps& maps, cudaStream_t stream) {
  fused::with_length<kMostFusedRange>(rows.samples, [&]<int N>(std::integral_constant<int, N>) {
    Launch{"fused_beats", Urgency::raised, Shape<N>::blocks(rows, maps), Shape<N>::kThreads,
           stream}(fused_beats<N>, rows, maps);
  });
}

void launch_fused_compression(const RadarRows& rows, const RadarFilter& filter,
                              const RadarMaps& maps, cudaStream_t stream) {
  fused::with_length<kMostFusedRange>(filter.length, [&]<int N>(std::integral_constant<int, N>) {
    const unsigned blocks = Shape<N>::blocks(rows, maps) * divide_up(maps.cells, filter.hop);
    Launch{"fused_compression", Urgency::raised, blocks, Shape<N>::kThreads, stream}(
        fused_compression<N>, rows, filter, maps);
  });
}

void launch_apply_filter(const RadarRows& rows, int frames, const float2* spectrum,
                         cudaStream_t stream) {
  const RowTiles tiles{std::int64_t{frames} * rows.pulses * rows.channels, rows.pitch};
  apply_filter<<<tiles.blocks(), RowTiles::kThreads, 0, stream>>>(tiles, rows.values, spectrum);
  check_launch("apply_filter");
}

void launch_sum_powers(const RadarRows& rows, const RadarMaps& maps, cudaStream_t stream) {
  constexpr std::int64_t kThreads = 256;
  const std::int64_t cells = std::int64_t{maps.frames} * rows.pulses * maps.cells;
  sum_powers<<<static_cast<unsigned>(divide_up(cells, kThreads)), kThreads, 0, stream>>>(rows,
                                                                                         maps);
  check_launch("sum_powers");
}

}  // namespace chirpd::dsp::cuda
