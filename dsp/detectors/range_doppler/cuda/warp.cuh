#pragma once

#include <type_traits>

#include "dsp/cuda/lanes.cuh"
#include "dsp/detectors/range_doppler/cfar.hpp"

namespace chirpd::dsp::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

/// A team as cfar.hpp describes it: the threads with one threadIdx.y.
struct Warp {
  static constexpr int kSize = kWarp;

  __device__ static int member() { return threadIdx.x; }
  __device__ static bool any(bool value) { return __any_sync(kAllLanes, value) != 0; }

  template <class T>
  __device__ static T sum(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<T, int>) return __reduce_add_sync(kAllLanes, value);
#endif
    return sum_of_lanes(value);
  }

  /// Finds the answer bit by bit. As unsigned integers powers keep their order, and absent values,
  /// which are negative, come last. A usual window stays in registers.
  template <class Value>
  __device__ static float quantile(float share, int count, Value value) {
    constexpr int kKept = 10;
    unsigned kept[kKept];
#pragma unroll
    for (int i = 0; i < kKept; ++i) {
      const int index = member() + i * kWarp;
      kept[i] = __float_as_uint(index < count ? value(index) : radar::kAbsent);
    }
    const auto below = [&](unsigned bits) {
      int found = 0;
#pragma unroll
      for (const unsigned own : kept) found += own < bits ? 1 : 0;
#pragma unroll 1
      for (int index = member() + kKept * kWarp; index < count; index += kWarp) {
        found += __float_as_uint(value(index)) < bits ? 1 : 0;
      }
      return sum(found);
    };
    const int rank = static_cast<int>(ceilf(share * static_cast<float>(below(1U << 31))));
    unsigned bits = 0;
#pragma unroll 1
    for (unsigned bit = 1U << 30; bit != 0; bit /= 2) {
      if (below(bits | bit) < rank) bits |= bit;
    }
    return __uint_as_float(bits);
  }
};

}  // namespace chirpd::dsp::cuda
