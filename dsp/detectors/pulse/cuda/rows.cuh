#pragma once

#include <algorithm>

#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/row_tiles.cuh"
#include "dsp/cuda/work_list.cuh"
#include "dsp/detectors/pulse/cuda/co_add.cuh"
#include "dsp/detectors/pulse/filters.hpp"

/// How the pulse search's kernels share out its rows.
namespace chirpd::dsp::cuda::pulse_rows {

inline constexpr int kThreads = RowTiles::kThreads;
/// What a multiprocessor holds at 128 registers a thread.
inline constexpr int kResidentThreads = 512;

inline constexpr int kMostPartItems = 64;

__device__ __forceinline__ float2 factor_at(const PulseBank& bank, double dm, int place) {
  float2 factor;
  sincospif(pulse::dedispersion_half_turns(dm, __ldg(bank.turns + place)), &factor.y, &factor.x);
  return factor;
}

__device__ __forceinline__ GroupPlace place_in(PulseRows rows, int row, int group) {
  return {rows.first + row / rows.trials, rows.first_trial + row % rows.trials, row, group};
}

/// Items for each thread block. Setting up costs about two, and the last wave is partly idle.
inline int part_size(int items, int columns, int resident_blocks) {
  const auto even = static_cast<int>(std::clamp<std::int64_t>(
      std::int64_t{items} * columns / (8 * resident_blocks), 1, kMostPartItems));
  return divide_up(items, divide_up(items, even));
}

/// The blocks of the rows that a thread block takes. Each trial cuts its parts at other places, so
/// that thread blocks end at all times and not in waves. Preparing the next batch takes several
/// kernels in turn, and each must wait for one to end.
struct StaggeredPart {
  static int parts(PulseRows rows, int part_blocks) {
    return divide_up(rows.blocks + part_blocks - 1, part_blocks);
  }

  __device__ StaggeredPart(PulseRows rows, int part_blocks, int trial) {
    const auto start = static_cast<int>(blockIdx.y * part_blocks - trial % part_blocks);
    begin = max(start, 0);
    count = min(start + part_blocks, rows.blocks) - begin;
  }

  int begin, count;
};

struct BlockList : WorkList<int, kMostPartItems> {
  /// With the blocks of a part that have work.
  template <class HasWork>
  __device__ int fill(StaggeredPart part, HasWork has_work) {
    return WorkList::fill([&] {
      if (const int i = threadIdx.x; i < part.count && has_work(part.begin + i))
        add(part.begin + i);
    });
  }
};

/// The same number, which the compiler cannot see. A spectrum that is fetched again by it need not
/// be spilled round a call.
__device__ __forceinline__ int disguised(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace chirpd::dsp::cuda::pulse_rows
