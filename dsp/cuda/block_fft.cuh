#pragma once

#include <cuda_runtime.h>

namespace chirpd::dsp::cuda {

__device__ __forceinline__ float2 multiply(float2 a, float2 b) {
  return {fmaf(a.x, b.x, -a.y * b.y), fmaf(a.x, b.y, a.y * b.x)};
}

/// exp(-2πj · numerator / denominator), for a power-of-two denominator.
__device__ __forceinline__ float2 root_of_unity(int numerator, int denominator) {
  float2 root;
  sincospif(static_cast<float>(numerator & (denominator - 1)) * (-2.0F / denominator), &root.y,
            &root.x);
  return root;
}

/// a + w·b.
__device__ __forceinline__ float2 multiply_add(float2 a, float2 w, float2 b) {
  return {fmaf(w.x, b.x, fmaf(-w.y, b.y, a.x)), fmaf(w.x, b.y, fmaf(w.y, b.x, a.y))};
}

/// (a, b) becomes (a + w·b, a - w·b), in six fused multiply-adds.
__device__ __forceinline__ void butterfly(float2& a, float2& b, float2 w) {
  const float2 sum = multiply_add(a, w, b);
  b = {fmaf(2.0F, a.x, -sum.x), fmaf(2.0F, a.y, -sum.y)};
  a = sum;
}

__device__ __forceinline__ void butterfly(float2& a, float2& b) {
  const float2 difference{a.x - b.x, a.y - b.y};
  a = {a.x + b.x, a.y + b.y};
  b = difference;
}

__device__ __forceinline__ float2 times_minus_j(float2 a) { return {a.y, -a.x}; }

template <int Radix>
__host__ __device__ constexpr int bit_reversed(int index) {
  int reversed = 0;
  for (int bit = 1; bit < Radix; bit *= 2) reversed = 2 * reversed + ((index & bit) != 0 ? 1 : 0);
  return reversed;
}

/// The transform of x[n] · w^n over `Radix` points, by radix-2 stages that absorb the powers of w.
/// That takes Radix / 2 twiddles where multiplying first would take Radix - 1. Stage `half` joins
/// transforms of that many points, and its twiddle k is w^(Radix / 2half) · exp(-πjk / half); the
/// upper half of them are -j times the lower half. Bin k ends in x[bit_reversed(k)].
template <int Radix>
struct TwiddledDft {
  float2 twiddles[Radix / 2];

  /// For w = root_of_unity(numerator, denominator).
  __device__ __forceinline__ void set(int numerator, int denominator) {
    static_assert(Radix <= 16);
#pragma unroll
    for (int i = 0; i < Radix / 2; ++i) {
      const int half = i < 2 ? i + 1 : i < 4 ? 4 : 8;
      const int k = i - half / 2;
      twiddles[i] = root_of_unity((numerator * Radix + k * denominator) / (2 * half), denominator);
    }
  }

  __device__ __forceinline__ void operator()(float2* x) const {
#pragma unroll
    for (int half = 1; half < Radix; half *= 2) {
      const int stride = Radix / (2 * half);
      const int lower = (half + 1) / 2;
#pragma unroll
      for (int k = 0; k < half; ++k) {
        const float2 w =
            k < lower ? twiddles[half / 2 + k] : times_minus_j(twiddles[half / 2 + k - lower]);
        const int first = bit_reversed<Radix>(k);
#pragma unroll
        for (int i = first; i < first + stride; ++i) butterfly(x[i], x[i + stride], w);
      }
    }
  }
};

/// The stages of a plain 16-point transform after the first, which pairs x[n] with x[n + 8].
__device__ __forceinline__ void finish_dft16(float2 (&x)[16]) {
  constexpr float kCos[4] = {1, 0.92387953F, 0.70710678F, 0.38268343F};
#pragma unroll
  for (int half = 2; half < 16; half *= 2) {
    const int stride = 8 / half;
#pragma unroll
    for (int k = 0; k < half; ++k) {
      const int sixteenths = k * stride % 4;
      const int first = bit_reversed<16>(k);
#pragma unroll
      for (int i = first; i < first + stride; ++i) {
        if (k * stride >= 4) x[i + stride] = times_minus_j(x[i + stride]);
        if (sixteenths == 0) {
          butterfly(x[i], x[i + stride]);
        } else {
          butterfly(x[i], x[i + stride], {kCos[sixteenths], -kCos[(4 - sixteenths) % 4]});
        }
      }
    }
  }
}

/// A forward transform of N points, from 256 to 8192, by N / 16 threads with 16 points each.
///
/// With T = N / 16 threads in 16 teams of S = N / 256:
///   1. Thread t transforms samples t + T·n over n, giving digit k1 of the bin.
///   2. Across the block, team k1 gathers that digit. Member s transforms t = s + S·n, giving k2.
///   3. Within the team, which lies within a warp, members transform over s, giving k3.
/// The bin is k1 + 16·k2 + 256·k3. The twiddles are set once and stay in registers.
template <int N>
class BlockFft {
 public:
  static constexpr int kThreads = N / 16;
  static constexpr int kTeam = N / 256;
  /// A team's row of shared memory. The padding keeps every access free of bank conflicts.
  static constexpr int kRow = kThreads + 16 + kTeam % 16;
  static constexpr int kSharedPoints = 16 * kRow;

  __device__ __forceinline__ BlockFft(int thread, float2* shared)
      : thread_(thread), team_(thread / kTeam), member_(thread % kTeam), shared_(shared) {
    second_.set(team_, 256);
    if constexpr (kTeam > 1) {
#pragma unroll
      for (int i = 0; i < kLastCount; ++i) last_[i].set(bin(i * kLastRadix), N);
    }
    if constexpr (kTeam == 32) fold_ = root_of_unity(16 * bin(0), N);
  }

  /// The bin that x[index] holds afterwards.
  [[nodiscard]] __device__ __forceinline__ int bin(int index) const {
    if constexpr (kTeam == 1) {
      return team_ + 16 * bit_reversed<16>(index);
    } else {
      const int k2 = member_ + kTeam * (index / kLastRadix);
      return team_ + 16 * k2 + (N / kLastRadix) * bit_reversed<kLastRadix>(index % kLastRadix);
    }
  }

  /// x[n] is sample thread + T·n. The caller synchronises the block before shared memory is reused.
  __device__ __forceinline__ void operator()(float2 (&x)[16]) const {
#pragma unroll
    for (int n = 0; n < 8; ++n) butterfly(x[n], x[n + 8]);
    finish(x);
  }

  /// The transform of x · factor.
  __device__ __forceinline__ void operator()(float2 (&x)[16], const float2 (&factor)[16]) const {
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      x[n] = multiply(x[n], factor[n]);
      butterfly(x[n], x[n + 8], factor[n + 8]);
    }
    finish(x);
  }

 private:
  static constexpr int kLastRadix = kTeam == 1 ? 2 : kTeam < 16 ? kTeam : 16;
  static constexpr int kLastCount = 16 / kLastRadix;

  __device__ __forceinline__ void finish(float2 (&x)[16]) const {
    finish_dft16(x);
#pragma unroll
    for (int k = 0; k < 16; ++k) shared_[k * kRow + thread_] = x[bit_reversed<16>(k)];
    __syncthreads();
    float2* row = shared_ + team_ * kRow;
#pragma unroll
    for (int n = 0; n < 16; ++n) x[n] = row[member_ + kTeam * n];
    second_(x);
    if constexpr (kTeam > 1) {
      __syncwarp();
#pragma unroll
      for (int k = 0; k < 16; ++k) row[k * (kTeam + 1) + member_] = x[bit_reversed<16>(k)];
      __syncwarp();
      last_pass(x, row);
    }
  }

  __device__ __forceinline__ void last_pass(float2 (&x)[16], const float2* row) const {
    if constexpr (kTeam == 32) {
      // Two members share 32 points: one takes the even k3, and the other the odd.
      const float2* points = row + member_ % 16 * (kTeam + 1);
#pragma unroll
      for (int n = 0; n < 16; ++n) x[n] = multiply_add(points[n], fold_, points[n + 16]);
    } else {
#pragma unroll
      for (int n = 0; n < 16; ++n)
        x[n] = row[(member_ + n / kTeam * kTeam) * (kTeam + 1) + n % kTeam];
    }
#pragma unroll
    for (int i = 0; i < kLastCount; ++i) last_[i](x + i * kLastRadix);
  }

  int thread_, team_, member_;
  float2* shared_;
  TwiddledDft<16> second_;
  TwiddledDft<kLastRadix> last_[kLastCount];
  float2 fold_;
};

/// A transform's bins in shared memory. A row of 16 is rotated by its number, to spread them over
/// the banks.
struct InOrder {
  float2* shared;
  __device__ float2& operator()(int bin) const {
    return shared[(bin & ~15) | ((bin + (bin >> 4)) & 15)];
  }
};

/// Puts the result of `fft` into its shared memory. The whole block calls it.
template <int N>
__device__ __forceinline__ InOrder in_order(const BlockFft<N>& fft, const float2 (&x)[16],
                                            float2* shared) {
  const InOrder bins{shared};
  __syncthreads();
#pragma unroll
  for (int n = 0; n < 16; ++n) bins(fft.bin(n)) = x[n];
  __syncthreads();
  return bins;
}

}  // namespace chirpd::dsp::cuda
