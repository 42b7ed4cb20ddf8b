#include "dsp/detectors/chirp/cuda/screen_kernels.hpp"

#include <algorithm>

#include "dsp/cuda/half_tiles.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/cuda/work_list.cuh"

namespace chirpd::dsp::cuda {
namespace {

constexpr int kScreenWarps = 16;
constexpr int kScreenThreads = 32 * kScreenWarps;
/// A plane is a tile in each warp. A block works on two or four at once.
constexpr int kPlanePoints = kScreenWarps * Tile::kPoints;
constexpr int kExchangeBytes = 4 * sizeof(TileExchange);

/// The factors that a probe has for one tile of a packed row.
__device__ __forceinline__ Tile probe_tile(const ScreenProbe& probe, int bins, int tile, int tiles,
                                           int lane) {
  return Tile::of(lane, [&](int row, int column) {
    const int n = tile + tiles * (row + 16 * column);
    const std::int64_t distance = n - bins / 2;
    const chirp::PhaseStep phase =
        probe.step * static_cast<std::uint64_t>(distance * distance) + probe.tone * n;
    return phasor(static_cast<Turns>(phase >> 32));
  });
}

/// What one launch of mark_rows covers: every probe of every item.
struct Sweep {
  int length;  ///< Of its transforms.
  int first_probe, end_probe;
  int items, block_items;
  int frames, trials, bins;
  /// In the second of two passes, an item is a row that the first has split, and a probe is one of
  /// its parts. Item i is frame first_frame + i % split_frames under split_probes[i /
  /// split_frames].
  const ScreenProbe* split_probes = nullptr;
  int first_frame = 0;
  int split_frames = 0;
};

struct Item {
  int index;
  unsigned first_mark;
  unsigned hits;  ///< See note_hits().
};
using Items = WorkList<Item, kScreenThreads>;

/// Lists the block's items that are screened at all. Its probes have one or both of these versions.
__device__ __forceinline__ int list_items(Items& work, const ScreenView& screen, const Sweep& sweep,
                                          int first_version, int last_version) {
  return work.fill([&] {
    const int index = blockIdx.y * sweep.block_items + threadIdx.x;
    if (threadIdx.x >= sweep.block_items || index >= sweep.items) return;
    int frame = index;
    int trial = 0;
    if (sweep.split_probes != nullptr) {
      const ScreenProbe& probe = sweep.split_probes[index / sweep.split_frames];
      frame = sweep.first_frame + index % sweep.split_frames;
      trial = probe.trial;
      first_version = last_version = probe.version;
    }
    if (screen.scales[first_version * sweep.frames + frame] > 0 ||
        screen.scales[last_version * sweep.frames + frame] > 0) {
      work.add({index, 1U * frame * sweep.trials + trial, 0});
    }
  });
}

/// How a block's planes are used.
enum class Planes : std::uint8_t {
  same_frame,  ///< Two probes of one frame, which is loaded once.
  apart,       ///< Two parts of a split row.
  joined,      ///< Together they make one transform, of which plane p has every kPlanes-th sample.
};

/// The butterflies that make one transform of the planes'.
template <int kPlanes>
struct Join {
  __device__ __forceinline__ Join(int warp, int lane) {
#pragma unroll
    for (int stage = 0; stage < kPlanes / 2; ++stage) {
      twiddles[stage] = Tile::of(lane, [&](int row, int column) {
        const int bin = TileExchange::origin(warp, column) + 256 * row;
        return phasor(turns_of(bin, 2 * kPlanePoints << stage));
      });
    }
  }

  __device__ __forceinline__ void operator()(Tile (&x)[kPlanes]) const {
#pragma unroll
    for (int p = 0; p < kPlanes / 2; ++p) butterfly(x[p], x[p + kPlanes / 2], twiddles[0]);
    if constexpr (kPlanes == 4) {
      butterfly(x[0], x[1], twiddles[1]);
      butterfly(x[2], x[3], times_minus_j(twiddles[1]));
    }
  }

  Tile twiddles[kPlanes / 2];
};

/// Sets bit 16 · plane + row of `hits` for each row that reaches the limit; or just bit 0, if the
/// planes are all one probe's.
template <bool kOneProbe, int kPlanes>
__device__ __forceinline__ void note_hits(const TilePart (&powers)[kPlanes], int lane,
                                          unsigned& hits) {
  const auto top = [&](int i) {
    return larger_pair(powers[i / 2].pairs[i % 2], powers[i / 2].pairs[i % 2 + 2]);
  };
  const auto over = [](__half2 powers) {
    return !__hblt2(powers, __float2half2_rn(kScaledLimit * kScaledLimit));
  };
  __half2 highest{};
#pragma unroll
  for (int i = 0; i < 2 * kPlanes; ++i) highest = larger_pair(highest, top(i));
  if (!over(highest)) return;
  unsigned own = kOneProbe ? 1 : 0;
  if constexpr (!kOneProbe) {
#pragma unroll
    for (int i = 0; i < 2 * kPlanes; ++i) own |= over(top(i)) ? 1U << (8 * i + lane / 4) : 0;
  }
  atomicOr(&hits, own);
}

/// Block (group of probes, group of items). Each warp dechirps and transforms a tile of each plane,
/// and after one exchange a third matrix transforms across the warps. Under 4096 points a plane
/// holds several probes side by side, each in `tiles` warps, and that matrix is block-diagonal.
/// A step takes one channel of one item.
template <int kPlanes, Planes kUse, bool kSummed = false>
__global__ void __launch_bounds__(kScreenThreads, 1)
    mark_rows(const __grid_constant__ ScreenView screen, const __grid_constant__ Sweep sweep,
              std::uint8_t* __restrict__ marks) {
  constexpr bool kJoined = kUse == Planes::joined;
  constexpr int kLoads = kUse == Planes::same_frame ? 1 : kPlanes;
  constexpr bool kRoomy = kPlanes == 2;  // For a second exchange, and for working an item ahead.
  extern __shared__ TileExchange exchanges[];
  __shared__ Items work;
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int tiles = kJoined ? kScreenWarps : sweep.length / Tile::kPoints;
  const int shift = __ffs(tiles) - 1;
  const int tile = warp & (tiles - 1);
  const bool split = kUse != Planes::same_frame && sweep.split_probes != nullptr;

  // The probe in a plane of a warp, and so in that row of the last matrix's result.
  const auto number = [&](int of_warp, int plane) {
    const int place =
        kJoined ? blockIdx.x : ((blockIdx.x * kScreenWarps + of_warp) >> shift) * kPlanes + plane;
    return min(sweep.first_probe + place, sweep.end_probe - 1);
  };
  const auto probe = [&](int of_warp, int plane) {
    const int place = number(of_warp, plane);
    if (!split) return screen.probes[place];
    return ScreenProbe{0, chirp::PhaseStep{turns_of(place, screen.shape.length)} << 32};
  };
  const int count =
      list_items(work, screen, sweep, probe(0, 0).version, probe(kScreenWarps - 1, 0).version);
  if (count == 0) return;

  const int channels = kSummed ? screen.shape.channels : 1;
  const unsigned per_channel = kSummed ? ~0U / channels + 1 : 0;
  const auto item_of = [&](int step) {
    return kSummed ? static_cast<int>(__umulhi(step, per_channel)) : step;
  };
  const std::int64_t row_parts = screen.shape.length / 4;
  const std::int64_t item_parts = row_parts * channels;
  const uint4* rows = split ? screen.split + number(warp, 0) * (sweep.length / 4)
                            : screen.packed + probe(warp, 0).version * item_parts * sweep.frames;
  rows += (kJoined ? kPlanes * tile : tile) * Tile::kParts + lane;
  const int plane_parts = kJoined ? Tile::kParts : sweep.length / 4;
  Tile samples[kLoads];
  const auto load = [&](int step) {
    const int place = item_of(step);
    const uint4* row =
        rows +
        (work.items[min(place, count - 1)].index * channels + step - place * channels) * row_parts;
#pragma unroll
    for (int p = 0; p < kLoads; ++p) samples[p] = Tile::load(row + p * plane_parts);
  };
  if (kRoomy) load(0);

  Tile factors[kPlanes];
#pragma unroll
  for (int p = 0; p < kPlanes; ++p) {
    factors[p] =
        kJoined ? probe_tile(probe(0, 0), sweep.bins, kPlanes * tile + p, kPlanes * tiles, lane)
                : probe_tile(probe(warp, p), sweep.bins, tile, tiles, lane);
  }
  const TileFft fft(tile, tiles, lane);
  const TileTransform across =
      kJoined ? fft.first : TileTransform(Tile::of(lane, [&](int k, int n) {
        return k >> shift == n >> shift ? phasor(turns_of(k * n * 16 >> shift, 16)) : float2{};
      }));
  const Join<kPlanes> join(warp, lane);

  const auto exchange = [](int step) { return exchanges + (kRoomy ? step % 2 * kPlanes : 0); };
  const auto begin = [&](int step) {
    if (!kRoomy) load(step);
    Tile x[kPlanes];
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) x[p] = multiply(samples[p % kLoads], factors[p]);
    kRoomy ? load(step + 1) : __syncthreads();
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) exchange(step)[p].put(warp, lane, fft(x[p]));
  };
  if (kRoomy) begin(0);
  for (int place = 0, step = 0; place < count; ++place) {
    TilePart powers[kPlanes]{};
#pragma unroll 1
    for (int channel = 0; channel < channels; ++channel, ++step) {
      if (!kRoomy) begin(step);
      __syncthreads();
      Tile x[kPlanes];
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) x[p] = exchange(step)[p].take(warp, lane);
      if (kRoomy) begin(step + 1);
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) x[p] = across(x[p]);
      if (kJoined) join(x);
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) add_powers(powers[p], x[p]);
    }
    note_hits<kJoined>(powers, lane, work.items[place].hits);
  }

  __syncthreads();
  if (threadIdx.x >= count) return;
  const Item& item = work.items[threadIdx.x];
  for (unsigned hits = item.hits; hits != 0; hits &= hits - 1) {
    const int hit = __ffs(static_cast<int>(hits)) - 1;
    marks[item.first_mark + probe(hit % 16, hit / 16).trial] = 1;
  }
}

/// The first of two passes. Block (probe, 32 tiles) dechirps and transforms its tiles of each
/// frame. Bin k of tile t becomes sample t of part k, and the second pass's tones are the twiddles.
__global__ void __launch_bounds__(kScreenThreads, 1)
    split_rows(const __grid_constant__ ScreenView screen, const __grid_constant__ Sweep sweep) {
  extern __shared__ TileExchange exchanges[];
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const std::int64_t row_parts = screen.shape.length / 4;
  const int part_tiles = sweep.length / Tile::kPoints;
  // The block fills two rows, 8 apart, of one tile of each part.
  const int to_tile = blockIdx.y / 8;
  const int to_row = blockIdx.y % 8;
  const auto tile = [&](int plane) {
    return to_tile + part_tiles * (to_row + 8 * plane + 16 * warp);
  };
  const ScreenProbe probe = sweep.split_probes[blockIdx.x];
  const int first = probe.version * sweep.frames + sweep.first_frame;
  Tile samples[2];
  const auto load = [&](int frame) {
    const uint4* row = screen.packed + (first + min(frame, sweep.split_frames - 1)) * row_parts;
#pragma unroll
    for (int p = 0; p < 2; ++p) samples[p] = Tile::load(row + tile(p) * Tile::kParts + lane);
  };
  load(0);
  const Tile factors[2] = {probe_tile(probe, sweep.bins, tile(0), sweep.length, lane),
                           probe_tile(probe, sweep.bins, tile(1), sweep.length, lane)};
  const TileFft fft(0, 1, lane);

  uint4* to = screen.split + blockIdx.x * row_parts * sweep.split_frames + to_tile * Tile::kParts +
              4 * to_row + lane % 4;
  for (int frame = 0; frame < sweep.split_frames; ++frame, to += row_parts) {
    TileExchange* exchange = exchanges + frame % 2 * 2;
    Tile x[2] = {multiply(samples[0], factors[0]), multiply(samples[1], factors[1])};
    load(frame + 1);
#pragma unroll
    for (int p = 0; p < 2; ++p) exchange[p].put(warp, lane, fft(x[p]));
    __syncthreads();
#pragma unroll
    for (int p = 0; p < 2; ++p) x[p] = exchange[p].take(warp, lane);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto woven = [half](const TilePart& a, const TilePart& b) {
        return TilePart{a.pairs[half], b.pairs[half], a.pairs[half + 2], b.pairs[half + 2]};
      };
      const int part = TileExchange::origin(warp, lane / 4 + 8 * half);
      Tile{woven(x[0].re, x[1].re), woven(x[0].im, x[1].im)}.store(to + part * (sweep.length / 4));
    }
  }
}

template <class Kernel>
Kernel with_exchanges(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kExchangeBytes),
        "cudaFuncSetAttribute");
  return kernel;
}

/// A multiprocessor runs one block at a time, whose start costs about as much as four steps.
int best_block_items(int items, int channels, int columns, int multiprocessors) {
  const auto time = [&](int each) {
    return divide_up(columns * divide_up(items, each), multiprocessors) * (each * channels + 4);
  };
  const int fewest = divide_up(items, kScreenThreads);
  int best = divide_up(items, fewest);
  for (int groups = fewest + 1; groups <= std::min(items, multiprocessors); ++groups) {
    if (const int each = divide_up(items, groups); time(each) < time(best)) best = each;
  }
  return best;
}

void launch_marking(const ScreenView& screen, Sweep sweep, int probes, std::uint8_t* marks,
                    cudaStream_t stream) {
  const int channels = screen.shape.channels;
  const auto joined =
      channels > 1 ? mark_rows<2, Planes::joined, true> : mark_rows<2, Planes::joined>;
  const auto side_by_side =
      channels > 1 ? mark_rows<2, Planes::same_frame, true> : mark_rows<2, Planes::same_frame>;
  const auto kernel = with_exchanges(sweep.length == 4 * kPlanePoints ? mark_rows<4, Planes::joined>
                                     : sweep.length == 2 * kPlanePoints ? joined
                                     : sweep.split_probes != nullptr ? mark_rows<2, Planes::apart>
                                                                     : side_by_side);
  const int each = block_probes(sweep.length);
  // Under 10 ms a launch on any GPU, far under a display's watchdog.
  const std::int64_t column_points = std::int64_t{each} * sweep.length * sweep.items * channels;
  const auto most_columns = static_cast<int>(
      std::max<std::int64_t>((std::int64_t{screen.multiprocessors} << 24) / column_points, 1));
  for (; sweep.first_probe < probes; sweep.first_probe = sweep.end_probe) {
    const int columns = std::min(most_columns, divide_up(probes - sweep.first_probe, each));
    sweep.end_probe = std::min(probes, sweep.first_probe + columns * each);
    sweep.block_items = best_block_items(sweep.items, channels, columns, screen.multiprocessors);
    const dim3 grid(columns, divide_up(sweep.items, sweep.block_items));
    kernel<<<grid, kScreenThreads, kExchangeBytes, stream>>>(screen, sweep, marks);
    check_launch("mark_rows");
  }
}

void launch_two_passes(const ScreenView& screen, Sweep sweep, std::uint8_t* marks,
                       cudaStream_t stream) {
  const auto kernel = with_exchanges(split_rows);
  sweep.length /= kScreenSplit;
  for (; sweep.first_frame < sweep.frames; sweep.first_frame += sweep.split_frames) {
    sweep.split_frames = std::min(screen.split_rows, sweep.frames - sweep.first_frame);
    const int most_probes = screen.split_rows / sweep.split_frames;
    for (int first = 0; first < screen.probe_count; first += most_probes) {
      const int probes = std::min(most_probes, screen.probe_count - first);
      sweep.split_probes = screen.probes + first;
      sweep.items = probes * sweep.split_frames;
      const dim3 grid(probes, sweep.length / (2 * kScreenWarps));
      kernel<<<grid, kScreenThreads, kExchangeBytes, stream>>>(screen, sweep);
      check_launch("split_rows");
      launch_marking(screen, sweep, kScreenSplit, marks, stream);
    }
  }
}

}  // namespace

bool can_screen() { return runs_tiles(split_rows); }

void launch_screen(const ScreenView& screen, const BankView& bank, int frames, std::uint8_t* marks,
                   cudaStream_t stream) {
  const int length = screen.shape.length;
  const Sweep sweep{length, 0, 0, frames, 0, frames, bank.trials, bank.bins};
  if (length > kMostOnePassLength) return launch_two_passes(screen, sweep, marks, stream);
  launch_marking(screen, sweep, screen.probe_count, marks, stream);
}

}  // namespace chirpd::dsp::cuda
