#include "dsp/detectors/pulse/cuda/search_kernels.hpp"

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/pulse/cuda/rows.cuh"

namespace chirpd::dsp::cuda {
namespace {

using namespace pulse_rows;

__global__ void gather_blocks(SampleRing ring, std::int64_t first_start, int hop, int lead,
                              std::int64_t end, RowTiles tiles, float2* rows) {
  tiles.each([&](std::int64_t row, int first, int last) {
    const RingWindow input(ring, first_start + row / ring.channels * hop, end);
    const auto channel = static_cast<int>(row % ring.channels);
    for (int n = first; n < last; n += kThreads)
      rows[row * tiles.width + n] = input(channel, n < tiles.width - lead ? n : n - tiles.width);
  });
}

__global__ void store_spectra(const float2* rows, const float2* response, PulseBank bank,
                              std::int64_t first_block, RowTiles tiles) {
  tiles.each([&](std::int64_t row, int first, int end) {
    float2* out =
        bank.spectrum(first_block + row / bank.channels, static_cast<int>(row % bank.channels));
    for (int bin = first; bin < end; bin += kThreads) {
      const float2 value = multiply(rows[row * bank.size + bin], response[bin]);
      out[bank.place_of(bin)] = {value.x, -value.y};
    }
  });
}

__device__ PulseRow row_of(const PulseRow* rows, int row) { return rows[row]; }
__device__ PulseRow row_of(PulseRows rows, int row) {
  const GroupPlace at = place_in(rows, row, 0);
  return {rows.batch_first + at.block, at.trial};
}

template <class Rows>
__global__ void dedisperse(PulseBank bank, Rows rows, RowTiles tiles, float2* __restrict__ work) {
  tiles.each([&](std::int64_t row, int first, int end) {
    const PulseRow at = row_of(rows, static_cast<int>(row));
    const float2* spectra = bank.spectrum(at.block, 0);
    const double dm = bank.dms[at.trial];
#pragma unroll 4
    for (int bin = first; bin < end; bin += kThreads) {
      const int place = bank.radix == 1 ? bin : bank.place_of(bin);
      const float2 factor = factor_at(bank, dm, place);
      for (std::int64_t channel = 0; channel < bank.channels; ++channel) {
        work[(row * bank.channels + channel) * bank.size + bin] =
            multiply(__ldg(spectra + channel * bank.size + place), factor);
      }
    }
  });
}

/// The same address in shared memory, by a detour that keeps it in a register. The assembler would
/// otherwise work it out again on each turn of a loop. The whole warp calls this.
template <class T>
__device__ __forceinline__ T* kept(T* address) {
  const auto offset = static_cast<unsigned>(__cvta_generic_to_shared(address));
  return static_cast<T*>(__cvta_shared_to_generic(__shfl_sync(~0U, offset, threadIdx.x % 32)));
}

/// With one more after the last, so that a loop may fetch ahead.
struct FusedItems {
  BlockList list;
  Screen screens[kMostPartItems + 1];
  int spectra[kMostPartItems + 1];  ///< The first of each block's, in the ring.
};

template <int N>
constexpr int kFusedBytes =
    BlockFft<N>::kSharedPoints * sizeof(float2) + SharedGroups::floats(N) * sizeof(float);

/// Block (trial, part of the blocks). The trial's factors and the twiddles stay in registers, and
/// neighbouring trials read the same spectra, which therefore come from cache. The powers go
/// through shared memory once, to come out in order of time. The next spectrum is on its way while
/// they are co-added. The bank's radix is N / 2, so that bins k and k + N / 2 come in one load.
template <int N, bool kOneChannel>
__global__ void __launch_bounds__(N / 16, kResidentThreads / (N / 16))
    fused_pulses(PulseBank bank, PulseRows rows, int part_blocks,
                 const __grid_constant__ CoAdds adds) {
  using Fft = BlockFft<N>;
  extern __shared__ __align__(16) float2 shared[];
  __shared__ FusedItems items;
  const int thread = threadIdx.x;
  const int trial = rows.first_trial + blockIdx.x;
  const int count = items.list.fill(StaggeredPart(rows, part_blocks, blockIdx.x), [&](int block) {
    return adds.is_marked(rows.first + block, trial);
  });
  if (count == 0) return;
  const int channels = kOneChannel ? 1 : bank.channels;
  if (thread <= count) {
    const int block = rows.first + items.list.items[min(thread, count - 1)];
    items.screens[thread] = screen_of(adds.gates[block]);
    items.spectra[thread] =
        static_cast<int>((rows.batch_first + block) % bank.ring_blocks) * channels;
  }
  const SharedGroups powers{reinterpret_cast<float*>(shared + Fft::kSharedPoints)};
  const Fft fft(thread, shared);
  float2 factors[16];
#pragma unroll
  for (int n = 0; n < 16; ++n)
    factors[n] = factor_at(bank, bank.dms[trial], 2 * (thread + Fft::kThreads * (n % 8)) + n / 8);
  if (thread < kGroupReach - 16) powers[N + thread] = 0;
  __syncthreads();

  float* const first_power = kept(&powers[fft.bin(0)]);
  const float* const own_powers = powers.values + thread * SharedGroups::kStride;
  int next = items.spectra[0];
  float2 x[16];
  const auto fetch = [&](int which) {
    const auto* pairs =
        reinterpret_cast<const float4*>(bank.spectra + std::int64_t{which} * N) + thread;
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      const float4 pair = __ldg(pairs + Fft::kThreads * n);
      x[n] = {pair.x, pair.y};
      x[n + 8] = {pair.z, pair.w};
    }
  };
  fetch(next);
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    for (int channel = 0; channel < channels; ++channel) {
      fft(x, factors);  // Its barrier comes after every thread has read the powers before.
#pragma unroll
      for (int n = 0; n < 16; ++n) {
        float& power = first_power[N / 256 * bit_reversed<16>(n) * SharedGroups::kStride];
        power = channel > 0 ? power + norm(x[n]) : norm(x[n]);
      }
      next = channel + 1 < channels ? next + 1 : items.spectra[i + 1];
      __syncthreads();
      fetch(next);  // After the last one, this goes unused.
    }
    const int block = items.list.items[i];
    float* sums = sum_of(adds, 0, block * rows.trials + static_cast<int>(blockIdx.x), 0);
    if (thread < adds.groups(0) && screen_group(own_powers, items.screens[i], sums, thread)) {
      examine_group(adds, own_powers, SharedGroups::kStride, 0, rows.first + block, trial, thread);
      fetch(disguised(next));
    }
  }
}

struct OutputPowers {
  const float2* work;
  int size;
  int channels;

  [[nodiscard]] __device__ auto of(GroupPlace at) const {
    return [*this, row = work + std::int64_t{at.row} * channels * size](int index) {
      float power = 0;
      for (std::int64_t channel = 0; channel < channels && index < size; ++channel)
        power += norm(__ldg(row + channel * size + index));
      return power;
    };
  }
};

struct EnvelopePowers {
  SampleRing ring;
  std::int64_t first_start;
  std::int64_t end;
  int hop;
  int span;

  [[nodiscard]] __device__ auto of(GroupPlace at) const {
    return [*this,
            input = RingWindow(ring, first_start + std::int64_t{at.block} * hop, end)](int index) {
      float power = 0;
      for (int channel = 0; channel < ring.channels && index < span; ++channel)
        power += norm(input(channel, index));
      return power;
    };
  }
};

/// A block takes kThreads groups of one row.
template <class Powers>
__global__ void __launch_bounds__(kThreads)
    co_add_powers(Powers source, PulseRows rows, const __grid_constant__ CoAdds adds) {
  __shared__ __align__(8) float shared[SharedGroups::floats(16 * kThreads)];
  const SharedGroups powers{shared};
  const int per_row = divide_up(adds.groups(0), kThreads);
  const int first_group = blockIdx.x % per_row * kThreads;
  const GroupPlace place = place_in(rows, blockIdx.x / per_row, first_group + threadIdx.x);
  const auto power = source.of(place);
#pragma unroll 4
  for (int n = threadIdx.x; n < 16 * kThreads + kGroupReach - 16; n += kThreads)
    powers[n] = power(16 * first_group + n);
  __syncthreads();
  co_add_powers_of(adds, &powers[16 * threadIdx.x], screen_of(adds.gates[place.block]), place);
}

__global__ void co_add_sums(PulseRows rows, int stage, const __grid_constant__ CoAdds adds) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const auto row = static_cast<int>(index / adds.groups(stage));
  const auto group = static_cast<int>(index % adds.groups(stage));
  const GroupPlace at = place_in(rows, row, group);
  if (row < rows.count() && adds.is_marked(at.block, at.trial)) co_add_sums_of(adds, stage, at);
}

/// Thread (span of a block).
__global__ void collect_triggers(const __grid_constant__ CoAdds adds, int blocks, int spans,
                                 pulse::Trigger* out, unsigned* count) {
  const std::int64_t index = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const std::int64_t block = index / spans;
  if (block >= blocks) return;
  adds.cells.lead_clusters(adds.slots + block * adds.cells.slots(), static_cast<int>(block),
                           static_cast<int>(index % spans), [&](const pulse::Trigger& leader) {
                             out[atomicAdd(count, 1U)] = leader;
                           });
}

template <int N>
void launch_fused(const PulseBank& bank, PulseRows rows, const CoAdds& adds, int multiprocessors,
                  cudaStream_t stream) {
  const auto kernel = bank.channels == 1 ? fused_pulses<N, true> : fused_pulses<N, false>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kFusedBytes<N>),
        "cudaFuncSetAttribute");
  const int part =
      part_size(rows.blocks, rows.trials, multiprocessors * kResidentThreads / (N / 16));
  kernel<<<dim3(rows.trials, StaggeredPart::parts(rows, part)), N / 16, kFusedBytes<N>, stream>>>(
      bank, rows, part, adds);
  check_launch("fused_pulses");
}

template <class Powers>
void launch_co_adds(Powers source, PulseRows rows, const CoAdds& adds, cudaStream_t stream) {
  co_add_powers<<<rows.count() * divide_up(adds.groups(0), kThreads), kThreads, 0, stream>>>(
      source, rows, adds);
  check_launch("co_add_powers");
}

}  // namespace

void launch_gather_blocks(const SampleRing& ring, std::int64_t first_start, int hop, int blocks,
                          int size, int lead, std::int64_t end, float2* rows, cudaStream_t stream) {
  const RowTiles tiles{std::int64_t{blocks} * ring.channels, size};
  gather_blocks<<<tiles.blocks(), kThreads, 0, stream>>>(ring, first_start, hop, lead, end, tiles,
                                                         rows);
  check_launch("gather_blocks");
}

void launch_store_spectra(const float2* rows, const float2* response, const PulseBank& bank,
                          pulse::Range blocks, cudaStream_t stream) {
  const RowTiles tiles{std::int64_t{blocks.count} * bank.channels, bank.size};
  store_spectra<<<tiles.blocks(), kThreads, 0, stream>>>(rows, response, bank, blocks.first, tiles);
  check_launch("store_spectra");
}

bool pulse_block_fits(int size, int device) {
  int most = 0;
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "cudaDeviceGetAttribute");
  constexpr int kOnTuring = 64 << 10;
  if (general_path_only()) most = kOnTuring;
  most -= sizeof(FusedItems);
  return (size == 4096 && kFusedBytes<4096> <= most) || (size == 8192 && kFusedBytes<8192> <= most);
}

void launch_fused_pulses(const PulseBank& bank, PulseRows rows, const CoAdds& adds,
                         int multiprocessors, cudaStream_t stream) {
  (bank.size == 4096 ? launch_fused<4096> : launch_fused<8192>)(bank, rows, adds, multiprocessors,
                                                                stream);
}

void launch_output_co_adds(const PulseBank& bank, PulseRows rows, const float2* work,
                           const CoAdds& adds, cudaStream_t stream) {
  launch_co_adds(OutputPowers{work, bank.size, bank.channels}, rows, adds, stream);
}

void launch_envelope_co_adds(const SampleRing& ring, std::int64_t first_start, std::int64_t end,
                             PulseRows rows, const CoAdds& adds, cudaStream_t stream) {
  launch_co_adds(EnvelopePowers{ring, first_start, end, adds.cells.hop, adds.cells.span()}, rows,
                 adds, stream);
}

void launch_dedisperse(const PulseBank& bank, PulseRows rows, float2* work, cudaStream_t stream) {
  const RowTiles tiles{rows.count(), bank.size};
  dedisperse<<<tiles.blocks(), kThreads, 0, stream>>>(bank, rows, tiles, work);
  check_launch("dedisperse");
}

void launch_dedisperse(const PulseBank& bank, const PulseRow* rows, int count, float2* work,
                       cudaStream_t stream) {
  const RowTiles tiles{count, bank.size};
  dedisperse<<<tiles.blocks(), kThreads, 0, stream>>>(bank, rows, tiles, work);
  check_launch("dedisperse");
}

void launch_wide_co_adds(PulseRows rows, const CoAdds& adds, cudaStream_t stream) {
  for (int stage = 1; stage < adds.stages(); ++stage) {
    const auto blocks = static_cast<unsigned>(
        divide_up<std::int64_t>(std::int64_t{rows.count()} * adds.groups(stage), kThreads));
    co_add_sums<<<blocks, kThreads, 0, stream>>>(rows, stage, adds);
    check_launch("co_add_sums");
  }
}

void launch_collect_triggers(const CoAdds& adds, int blocks, pulse::Trigger* out, unsigned* count,
                             cudaStream_t stream) {
  const int spans = adds.cells.spans();
  const auto grid =
      static_cast<unsigned>(divide_up<std::int64_t>(std::int64_t{blocks} * spans, kThreads));
  collect_triggers<<<grid, kThreads, 0, stream>>>(adds, blocks, spans, out, count);
  check_launch("collect_triggers");
  check(cudaMemsetAsync(adds.slots, 0, sizeof(pulse::Slot) * blocks * adds.cells.slots(), stream),
        "cudaMemsetAsync");
}

}  // namespace chirpd::dsp::cuda
