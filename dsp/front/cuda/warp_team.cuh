#pragma once

#include "dsp/cuda/lanes.cuh"
#include "dsp/front/median.hpp"

namespace chirpd::dsp::cuda {

/// A team like noise::OneThread, of the 32 lanes of a warp.
struct WarpTeam {
  static constexpr int kLanes = 32;

  /// Each lane holds a value, and counts its rank.
  template <int kSize = noise::kSortSize, class Value>
  __device__ static float median(int count, Value value) {
    static_assert(kSize <= kLanes);
    const float own = lane() < count ? value(lane()) : INFINITY;
    int rank = 0;
#pragma unroll 8
    for (int i = 0; i < kLanes; ++i) {
      const float other = __shfl_sync(~0U, own, i);
      rank += other < own || (other == own && i < lane()) ? 1 : 0;
    }
    const auto of_rank = [&](int wanted) {
      return __shfl_sync(~0U, own, __ffs(static_cast<int>(__ballot_sync(~0U, rank == wanted))) - 1);
    };
    const float low = of_rank((count - 1) / 2);
    return count % 2 == 1 ? low : (low + of_rank(count / 2)) * 0.5F;
  }

  template <class Value>
  __device__ static int sum(int count, Value value) {
    int total = 0;
    for (int i = lane(); i < count; i += kLanes) total += value(i);
    return sum_of_lanes(total);
  }

 private:
  __device__ static int lane() { return threadIdx.x % kLanes; }
};

}  // namespace chirpd::dsp::cuda
