#pragma once

#include <cstdint>
#include <cstring>

// Marks arithmetic that both back ends compile, so that it is written once.
#ifdef __CUDACC__
#define CHIRPD_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define CHIRPD_HOST_DEVICE inline
#endif

namespace chirpd::dsp {

/// std::bit_cast, for kernels too.
template <class To, class From>
CHIRPD_HOST_DEVICE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// These three also take compiler vectors, lane by lane.
template <class T>
CHIRPD_HOST_DEVICE T smaller(T a, T b) {
  return a < b ? a : b;
}
template <class T>
CHIRPD_HOST_DEVICE T larger(T a, T b) {
  return a > b ? a : b;
}
template <class T>
CHIRPD_HOST_DEVICE T bounded(T value, T low, T high) {
  return larger(smaller(value, high), low);
}

template <class T>
CHIRPD_HOST_DEVICE constexpr T divide_up(T count, T size) {
  return (count + size - 1) / size;
}
template <class T>
CHIRPD_HOST_DEVICE constexpr T round_up(T count, T multiple) {
  return divide_up(count, multiple) * multiple;
}

/// Brings an index that is at most one period out of range back into [0, period).
template <class T>
CHIRPD_HOST_DEVICE T wrap_once(T index, T period) {
  if (index < 0) return index + period;
  return index >= period ? index - period : index;
}

}  // namespace chirpd::dsp
