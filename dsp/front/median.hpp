#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::noise {

inline constexpr int kSortSize = 32;

namespace detail {

template <int Low, int High, class Values>
CHIRPD_HOST_DEVICE void order_pair(Values& values) {
  const auto low = smaller(values[Low], values[High]);
  values[High] = larger(values[Low], values[High]);
  values[Low] = low;
}

template <int At, int End, int Stride, class Values>
CHIRPD_HOST_DEVICE void order_neighbours(Values& values) {
  if constexpr (At + Stride < End) {
    order_pair<At, At + Stride>(values);
    order_neighbours<At + 2 * Stride, End, Stride>(values);
  }
}

template <int First, int Size, int Stride, class Values>
CHIRPD_HOST_DEVICE void merge_halves(Values& values) {
  if constexpr (2 * Stride < Size) {
    merge_halves<First, Size, 2 * Stride>(values);
    merge_halves<First + Stride, Size, 2 * Stride>(values);
    order_neighbours<First + Stride, First + Size, Stride>(values);
  } else {
    order_pair<First, First + Stride>(values);
  }
}

/// Batcher's odd-even merge sort: no branches, so it runs in registers and across vector lanes.
template <int First, int Size, class Values>
CHIRPD_HOST_DEVICE void sort(Values& values) {
  if constexpr (Size > 1) {
    sort<First, Size / 2>(values);
    sort<First + Size / 2, Size / 2>(values);
    merge_halves<First, Size, 1>(values);
  }
}

/// Sorts value(0) … value(count - 1) among infinities, of which `below` go under them. That brings
/// the rank that is wanted to a constant index, and so lets the values stay in registers.
template <class V, int kSize, class Value>
CHIRPD_HOST_DEVICE void sort_padded(V (&values)[kSize], int count, int below, Value value) {
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int i = 0; i < kSize; ++i) {
    values[i] = i < count ? value(i) : V{} + (i < count + below ? -INFINITY : INFINITY);
  }
  sort<0, kSize>(values);
}

}  // namespace detail

/// The median of value(0) … value(count - 1), for a count from 1 to kSize. `kLower` takes the
/// lower of two middle values, not their mean.
template <class V, bool kLower = false, int kSize = kSortSize, class Value>
CHIRPD_HOST_DEVICE V median_of(int count, Value value) {
  V values[kSize];
  detail::sort_padded(values, count, (kSize - count) / 2, value);
  const V low = values[kSize / 2 - 1];
  return kLower || count % 2 == 1 ? low : (low + values[kSize / 2]) * 0.5F;
}

/// The value that a quarter of value(0) … value(count - 1) lie under, for a count from 1 to 32.
template <class V, class Value>
CHIRPD_HOST_DEVICE V lower_quartile_of(int count, Value value) {
  constexpr int kPlace = (kSortSize - 1) / 4;
  V values[kSortSize];
  detail::sort_padded(values, count, kPlace - (count - 1) / 4, value);
  return values[kPlace];
}

/// A team takes a step of the noise model together, and all of its members get the same answers
/// about value(0) … value(count - 1). On the GPU a warp is one, since a lone thread there is slow.
struct OneThread {
  template <int kSize = kSortSize, class Value>
  CHIRPD_HOST_DEVICE static float median(int count, Value value) {
    return median_of<float, false, kSize>(count, value);
  }

  template <class Value>
  CHIRPD_HOST_DEVICE static int sum(int count, Value value) {
    int total = 0;
    for (int i = 0; i < count; ++i) total += value(i);
    return total;
  }
};

/// Powers are counted in quarter octaves, cut from their float bits. Integer counts do not depend
/// on the order of counting.
inline constexpr int kPowerBuckets = 1024;
inline constexpr int kPowerBucketShift = 21;

CHIRPD_HOST_DEVICE int power_bucket(float power) {
  return static_cast<int>(same_bits<std::uint32_t>(power) >> kPowerBucketShift) % kPowerBuckets;
}

/// The mean of exponential noise, from the bucket that holds the median of `total` powers: `inside`
/// of them are in it and `below` under it.
CHIRPD_HOST_DEVICE float mean_from_median(int bucket, int below, int inside, int total) {
  const auto edge = [](int index) {
    return same_bits<float>(static_cast<std::uint32_t>(index) << kPowerBucketShift);
  };
  const float share = static_cast<float>(total - 2 * below) / static_cast<float>(2 * inside);
  const float median = edge(bucket) + share * (edge(bucket + 1) - edge(bucket));
  constexpr float kMeanOverMedian = 1.442695F;
  return median * kMeanOverMedian;
}

}  // namespace chirpd::dsp::noise
