#pragma once

#include <numbers>

#include "dsp/cuda/block_fft.cuh"

// A radar's blocks each make one short transform, so they look their twiddles up.
namespace chirpd::dsp::cuda {

/// root_of_unity() for the compiler, by its power series.
constexpr float2 constant_root(int numerator, int denominator) {
  const double angle = -2 * std::numbers::pi * numerator / denominator;
  double parts[2] = {};
  double term = 1;
  for (int power = 0; power < 48; term *= angle / ++power)
    parts[power % 2] += power % 4 < 2 ? term : -term;
  return {static_cast<float>(parts[0]), static_cast<float>(parts[1])};
}

/// The last pass of a transform of `N` points, for each of the bins below N / Radix.
template <int Radix, int N>
struct LastPasses {
  static constexpr int kCount = N / Radix;

  constexpr LastPasses() {
    for (int bin = 0; bin < kCount; ++bin) {
      for (int half = 1; half < Radix; half *= 2) {
        for (int k = 0; k < (half + 1) / 2; ++k)
          twiddles[half / 2 + k][bin] = constant_root((bin * Radix + k * N) / (2 * half), N);
      }
      folds[bin] = constant_root(Radix * bin, N);
    }
  }

  /// What set(bin, N) makes.
  [[nodiscard]] __device__ TwiddledDft<Radix> of(int bin) const {
    TwiddledDft<Radix> pass;
#pragma unroll
    for (int i = 0; i < Radix / 2; ++i) pass.twiddles[i] = __ldg(&twiddles[i][bin]);
    return pass;
  }

  float2 twiddles[Radix / 2][kCount] = {};
  float2 folds[kCount] = {};  ///< Of a point that lies `Radix` further on.
};

template <int Radix, int N>
static __device__ const LastPasses<Radix, N> kLastPasses;

}  // namespace chirpd::dsp::cuda
