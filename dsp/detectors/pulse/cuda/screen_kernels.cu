#include "dsp/detectors/pulse/cuda/screen_kernels.hpp"

#include <cub/block/block_reduce.cuh>

#include "dsp/cuda/half_tiles.cuh"
#include "dsp/detectors/pulse/cuda/rows.cuh"

namespace chirpd::dsp::cuda {
namespace {

using namespace pulse_rows;

constexpr int kSize = PulseScreen::kSize;
constexpr int kWarps = kSize / Tile::kPoints;
constexpr int kRowParts = kWarps * Tile::kParts;
/// A thread block takes so many trials, and tests the rows of so many blocks at once.
constexpr int kTrials = 2;
constexpr int kTested = 4;
/// A row's mean power once it is scaled. No sum of its powers then overflows.
constexpr float kScaledPower = 8;

/// Of the bin that an entry of a warp's tile holds.
__device__ __forceinline__ int place_at(int warp, int row, int column) {
  return PulseBank{.size = kSize, .radix = kSize / 2}.place_of(warp + kWarps * (row + 16 * column));
}

/// Block (block of the batch). Scales and packs its spectra, or else marks all of its rows: that is
/// where its mean `power` would put a window over a limit in most of them.
__global__ void __launch_bounds__(32 * kWarps)
    pack_blocks(PulseScreen screen, PulseBank bank, PulseRows rows, const pulse::Gate* gates) {
  using Reduce = cub::BlockReduce<float, 32 * kWarps>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float power;
  const std::int64_t block = blockIdx.x;
  const float2* spectra = bank.spectrum(rows.batch_first + block, 0);
  float energy = 0;
#pragma unroll 8
  for (int n = threadIdx.x; n < bank.channels * kSize; n += 32 * kWarps)
    energy += norm(__ldg(spectra + n));
  energy = Reduce(storage).Sum(energy);
  if (threadIdx.x == 0) power = energy;
  __syncthreads();

  const float gain = kScaledPower / fmaxf(power, 1e-20F);
  bool hopeless = false;
  if (threadIdx.x < PulseScreen::kLevels) {
    constexpr float kRounding = 0x1p-11F;
    const int level = PulseScreen::kFirstLevel + threadIdx.x;
    const auto width = static_cast<float>(pulse::width_of(level));
    const auto channels = static_cast<float>(bank.channels);
    const float least =
        threadIdx.x == 0 ? screen_of(gates[block]).eight : gates[block].least[level];
    const float root =
        (1 - (48 + channels) * kRounding) * sqrtf(least) - 16 * kRounding * sqrtf(width * power);
    hopeless = !(root > sqrtf(power * (width + 2 * sqrtf(width / channels) + 8 / channels)));
    screen.blocks[block].limits[threadIdx.x] = root * root * gain;
  }
  hopeless = __syncthreads_or(hopeless);
  if (threadIdx.x == 0) screen.blocks[block].screened = !hopeless;
  for (int trial = threadIdx.x; trial < rows.trials; trial += 32 * kWarps)
    screen.marks[block * rows.trials + trial] = hopeless;
  if (hopeless) return;

  const int warp = threadIdx.x % kWarps;  // Neighbours take neighbouring tiles, whose bins adjoin.
  const int lane = threadIdx.x / kWarps;
  const float scale = sqrtf(gain);
  for (int channel = 0; channel < bank.channels; ++channel) {
    Tile::of(lane,
             [&](int row, int column) {
               const float2 x = __ldg(spectra + channel * kSize + place_at(warp, row, column));
               return float2{x.x * scale, x.y * scale};
             })
        .store(screen.packed + (block * bank.channels + channel) * kRowParts + warp * Tile::kParts +
               lane);
  }
}

/// A row's sums of four powers. A pair has one from each half of the row. A lane tests 16 pairs,
/// and the padding spreads the lanes over the banks.
struct Fours {
  __host__ __device__ static constexpr int place_of(int pair) {
    return pair / 16 * 20 + pair / 128 * 4 + pair % 16;
  }

  alignas(16) __half2 pairs[20 * 32 + 16];
};

struct ScreenShare {
  TileExchange exchanges[2][kTrials];
  Fours fours[kTested + 1][kTrials];
  BlockList list;
};

/// Of the entries that a lane has in each of its two rows, which are consecutive outputs.
__device__ __forceinline__ __half2 sums_of_four(const Tile& y) {
  __half2 rows[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const auto add = [&](__half2 x) { rows[i] = __hfma2(x, x, rows[i]); };
    rows[i] = __hmul2(y.re.pairs[i], y.re.pairs[i]);
    add(y.im.pairs[i]);
    add(y.re.pairs[i + 2]);
    add(y.im.pairs[i + 2]);
  }
  return __hadd2(__lows2half2(rows[0], rows[1]), __highs2half2(rows[0], rows[1]));
}

/// A warp calls it. True in a lane that has a window over its limit.
__device__ __forceinline__ bool reaches_limit(const Fours& row, const PulseScreen::Block& block,
                                              int lane) {
  __half2 halves[17];  // Of the level's windows.
#pragma unroll
  for (int i = 0; i < 16; i += 4) {
    const auto part =
        *reinterpret_cast<const TilePart*>(&row.pairs[Fours::place_of(16 * lane) + i]);
#pragma unroll
    for (int k = 0; k < 4; ++k) halves[i + k] = part.pairs[k];
  }
  bool over = false;
#pragma unroll
  for (int level = 0; level < PulseScreen::kLevels; ++level) {
    const int count = larger(16 >> level, 1);
    // The row's second half follows its first.
    const int next = lane + larger((1 << level) / 16, 1);
    const __half2 beyond = __shfl_sync(~0U, halves[0], next);
    halves[count] = next < 32 ? beyond : __high2half2(beyond);
    __half2 highest{};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (i >= count) continue;
      const __half2 window = __hadd2(halves[i], halves[i + 1]);
      highest = larger_pair(highest, window);
      if (i % 2 == 0) halves[i / 2] = window;
    }
    over |= fmaxf(__low2float(highest), __high2float(highest)) >= __ldg(block.limits + level);
  }
  return over;
}

/// Block (pair of trials, part of the blocks). Each warp transforms a tile of each trial, and after
/// one exchange a third matrix transforms across the warps. A step takes one channel of one block,
/// and begins the next step before it ends.
template <bool kOneChannel>
__global__ void __launch_bounds__(32 * kWarps, 1)
    mark_pulse_rows(const __grid_constant__ PulseScreen screen,
                    const __grid_constant__ PulseBank bank, PulseRows rows, int part_blocks) {
  extern __shared__ __align__(16) std::byte shared[];
  ScreenShare& own = *reinterpret_cast<ScreenShare*>(shared);
  const int count = own.list.fill(StaggeredPart(rows, part_blocks, blockIdx.x),
                                  [&](int block) { return screen.blocks[block].screened; });
  if (count == 0) return;
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int channels = kOneChannel ? 1 : bank.channels;
  const auto trial_of = [&](int which) {
    return min(static_cast<int>(blockIdx.x) * kTrials + which, rows.trials - 1);
  };

  Tile spectrum;
  int loaded = 0;
  int loaded_channel = 0;
  const auto load = [&] {
    const int row = own.list.items[min(loaded, count - 1)] * channels + loaded_channel;
    spectrum =
        Tile::load(screen.packed + std::int64_t{row} * kRowParts + warp * Tile::kParts + lane);
    loaded_channel = loaded_channel + 1 == channels ? 0 : loaded_channel + 1;
    loaded += loaded_channel == 0 ? 1 : 0;
  };
  load();
  Tile factors[kTrials];
#pragma unroll
  for (int p = 0; p < kTrials; ++p) {
    const double dm = bank.dms[trial_of(p)];
    factors[p] = Tile::of(lane, [&](int row, int column) {
      return factor_at(bank, dm, place_at(warp, row, column));
    });
  }
  const TileFft fft(warp, kWarps, lane);
  const auto begin = [&](int step) {
    Tile x[kTrials];
#pragma unroll
    for (int p = 0; p < kTrials; ++p) x[p] = multiply(spectrum, factors[p]);
    load();
#pragma unroll
    for (int p = 0; p < kTrials; ++p) own.exchanges[step % 2][p].put(warp, lane, fft(x[p]));
  };
  const auto test = [&](int first) {
    const int i = first + warp / kTrials;
    if (warp >= kTested * kTrials || i >= count) return;
    const int block = own.list.items[i];
    if (reaches_limit(own.fours[i % (kTested + 1)][warp % kTrials], screen.blocks[block], lane))
      screen.marks[std::int64_t{block} * rows.trials + trial_of(warp % kTrials)] = 1;
  };
  const int place = Fours::place_of(lane / 4 * 64 + TileExchange::origin(warp, lane % 4 * 2) / 4);

  begin(0);
  for (int i = 0, step = 0, slot = 0; i < count; ++i, slot = slot == kTested ? 0 : slot + 1) {
    __half2 sums[kTrials];
#pragma unroll 1
    for (int channel = 0; channel < channels; ++channel, ++step) {
      __syncthreads();
      if (channel == 0 && i > 0 && i % kTested == 0) test(i - kTested);
      Tile x[kTrials];
#pragma unroll
      for (int p = 0; p < kTrials; ++p) x[p] = own.exchanges[step % 2][p].take(warp, lane);
      begin(step + 1);
#pragma unroll
      for (int p = 0; p < kTrials; ++p) {
        const __half2 fours = sums_of_four(fft.first(x[p]));
        sums[p] = channel == 0 ? fours : __hadd2(sums[p], fours);
      }
    }
#pragma unroll
    for (int p = 0; p < kTrials; ++p) own.fours[slot][p].pairs[place] = sums[p];
  }
  __syncthreads();
  test((count - 1) / kTested * kTested);
}

}  // namespace

bool can_screen_pulses() { return runs_tiles(mark_pulse_rows<true>); }

void launch_pulse_screen(const PulseScreen& screen, const PulseBank& bank, PulseRows rows,
                         const pulse::Gate* gates, int multiprocessors, cudaStream_t stream) {
  pack_blocks<<<rows.blocks, 32 * kWarps, 0, stream>>>(screen, bank, rows, gates);
  check_launch("pack_blocks");
  const auto kernel = bank.channels == 1 ? mark_pulse_rows<true> : mark_pulse_rows<false>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(ScreenShare)),
        "cudaFuncSetAttribute");
  const int columns = divide_up(rows.trials, kTrials);
  const int part = part_size(rows.blocks, columns, multiprocessors / 2 + 1);
  kernel<<<dim3(columns, StaggeredPart::parts(rows, part)), 32 * kWarps, sizeof(ScreenShare),
           stream>>>(screen, bank, rows, part);
  check_launch("mark_pulse_rows");
}

}  // namespace chirpd::dsp::cuda
