#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/cuda/runtime.hpp"

// Complex 16 × 16 matrices in half precision, each spread over a warp as the tensor cores take it.
// They need compute capability 8.0. For an older GPU they compile to a trap.
namespace chirpd::dsp::cuda {

/// Whether the current GPU runs a version of `kernel` that has them.
template <class Kernel>
bool runs_tiles(Kernel kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
  return attributes.ptxVersion >= 80;
}

/// A phase in 2^-32 turns, so that whole turns fall off the top.
using Turns = std::uint32_t;

/// For a power-of-two denominator of at least 2.
__device__ __forceinline__ Turns turns_of(int numerator, int denominator) {
  return static_cast<Turns>(numerator) << (__clz(denominator) + 1);
}

/// exp(-2πj · turns), good to 2^-21.
__device__ __forceinline__ float2 phasor(Turns turns) {
  float2 z;
  __sincosf(static_cast<float>(static_cast<std::int32_t>(turns)) * (-6.2831853F * 0x1p-32F), &z.y,
            &z.x);
  return z;
}

/// The real or the imaginary part of a tile. Half p of `pairs[i + 2j]` is the entry in row
/// lane / 4 + 8i and column 2 · (lane % 4) + p + 8j.
struct alignas(16) TilePart {
  __half2 pairs[4];
};

struct Tile {
  /// In memory a tile is the 32 lanes' real parts, and then their imaginary parts.
  static constexpr int kParts = 64;
  static constexpr int kPoints = 256;

  /// `entry(row, column)` gives a float2.
  template <class Entry>
  __device__ __forceinline__ static Tile of(int lane, Entry entry) {
    Tile tile;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      const int row = lane / 4 + r % 2 * 8;
      const int column = lane % 4 * 2 + r / 2 * 8;
      const float2 low = entry(row, column);
      const float2 high = entry(row, column + 1);
      tile.re.pairs[r] = __floats2half2_rn(low.x, high.x);
      tile.im.pairs[r] = __floats2half2_rn(low.y, high.y);
    }
    return tile;
  }

  /// `at` points to this lane's real part, here and in store().
  __device__ __forceinline__ static Tile load(const uint4* at) {
    return {same_bits<TilePart>(__ldg(at)), same_bits<TilePart>(__ldg(at + 32))};
  }

  __device__ __forceinline__ void store(uint4* at) const {
    at[0] = same_bits<uint4>(re);
    at[32] = same_bits<uint4>(im);
  }

  TilePart re, im;
};

/// Entry by entry, as are the next four.
__device__ __forceinline__ Tile multiply(const Tile& a, const Tile& b) {
  Tile product;
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const __half2 ar = a.re.pairs[r], ai = a.im.pairs[r], br = b.re.pairs[r], bi = b.im.pairs[r];
    product.re.pairs[r] = __hfma2(ar, br, __hmul2(__hneg2(ai), bi));
    product.im.pairs[r] = __hfma2(ar, bi, __hmul2(ai, br));
  }
  return product;
}

/// (a, b) becomes (a + w·b, a - w·b).
__device__ __forceinline__ void butterfly(Tile& a, Tile& b, const Tile& w) {
  const __half2 two = __float2half2_rn(2);
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const __half2 wr = w.re.pairs[r], wi = w.im.pairs[r], br = b.re.pairs[r], bi = b.im.pairs[r];
    const __half2 re = __hfma2(wr, br, __hfma2(__hneg2(wi), bi, a.re.pairs[r]));
    const __half2 im = __hfma2(wr, bi, __hfma2(wi, br, a.im.pairs[r]));
    b.re.pairs[r] = __hfma2(two, a.re.pairs[r], __hneg2(re));
    b.im.pairs[r] = __hfma2(two, a.im.pairs[r], __hneg2(im));
    a.re.pairs[r] = re;
    a.im.pairs[r] = im;
  }
}

__device__ __forceinline__ Tile times_minus_j(const Tile& a) {
  Tile turned{a.im, {}};
#pragma unroll
  for (int r = 0; r < 4; ++r) turned.im.pairs[r] = __hneg2(a.re.pairs[r]);
  return turned;
}

__device__ __forceinline__ void add_powers(TilePart& sums, const Tile& a) {
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const __half2 re = a.re.pairs[r], im = a.im.pairs[r];
    sums.pairs[r] = __hfma2(re, re, __hfma2(im, im, sums.pairs[r]));
  }
}

__device__ __forceinline__ __half2 larger_pair(__half2 a, [[maybe_unused]] __half2 b) {
#if __CUDA_ARCH__ >= 800
  return __hmax2(a, b);
#else
  return a;
#endif
}

/// A matrix M that takes a tile X to M · Xᵀ: it transforms each row, which then stands as a column.
/// Two such steps thus transform both ways, with no exchange between lanes but the tensor cores'.
class TileTransform {
 public:
  __device__ __forceinline__ explicit TileTransform(const Tile& matrix) : matrix_(matrix) {
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      auto bits = same_bits<unsigned>(matrix.im.pairs[r]);
      asm volatile("xor.b32 %0, %0, 0x80008000;" : "+r"(bits));  // Once, and not at each use.
      minus_im_.pairs[r] = same_bits<__half2>(bits);
    }
  }

  __device__ __forceinline__ Tile operator()(const Tile& x) const {
    Tile y{};
    add_product(y.re, matrix_.re, x.re);
    add_product(y.im, matrix_.im, x.re);
    add_product(y.re, minus_im_, x.im);
    add_product(y.im, matrix_.re, x.im);
    return y;
  }

 private:
  __device__ __forceinline__ static void add_product([[maybe_unused]] TilePart& sum,
                                                     [[maybe_unused]] const TilePart& matrix,
                                                     [[maybe_unused]] const TilePart& x) {
#if __CUDA_ARCH__ >= 800
    const auto m = same_bits<uint4>(matrix);
    const auto b = same_bits<uint4>(x);
    auto d = same_bits<uint4>(sum);
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1},{%4,%5,%6,%7},{%8,%10},{%0,%1};"
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%2,%3},{%4,%5,%6,%7},{%9,%11},{%2,%3};"
        : "+&r"(d.x), "+&r"(d.y), "+&r"(d.z), "+&r"(d.w)
        : "r"(m.x), "r"(m.y), "r"(m.z), "r"(m.w), "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w));
    sum = same_bits<TilePart>(d);
#else
    __trap();
#endif
  }

  Tile matrix_;
  TilePart minus_im_;
};

/// A warp's share of a transform of `tiles` tiles: 256 points, with the twiddles that let a
/// transform across the tiles finish it. Bin 16 · row + column comes out at that row and column.
struct TileFft {
  __device__ __forceinline__ TileFft(int tile, int tiles, int lane)
      : first(roots(1, 0, 16, lane)),
        twiddles(roots(tiles, tile, 256 * tiles, lane)),
        second(roots(tiles, tile, 16 * tiles, lane)) {}

  /// exp(-2πj · row · (stride · column + start) / period).
  __device__ __forceinline__ static Tile roots(int stride, int start, int period, int lane) {
    return Tile::of(lane, [&](int row, int column) {
      return phasor(turns_of(row * (stride * column + start), period));
    });
  }

  __device__ __forceinline__ Tile operator()(const Tile& x) const {
    return second(multiply(first(x), twiddles));
  }

  TileTransform first;
  Tile twiddles;
  TileTransform second;
};

/// Shared memory through which 16 warps swap a tile each. Warp w's tile becomes column w of all
/// the tiles that are taken. The block synchronises between put() and take().
class TileExchange {
 public:
  __device__ __forceinline__ void put(int warp, int lane, const Tile& tile) {
    tile.store(&parts_[warp][lane]);
  }

  __device__ __forceinline__ Tile take(int warp, int lane) const {
    const uint4* at = &parts_[lane % 16][2 * warp + lane / 16];
    return {load_transposed(at), load_transposed(at + 32)};
  }

  /// Where row `row` of the tile that `warp` takes stood in the tiles that were put, as
  /// 16 · row + column.
  __device__ __forceinline__ static int origin(int warp, int row) {
    const int lane = 2 * warp + row / 8;
    return 16 * (lane / 4 + (row & 2) * 4) + lane % 4 * 2 + (row & 1) + (row & 4) * 2;
  }

 private:
  __device__ __forceinline__ static TilePart load_transposed([[maybe_unused]] const uint4* at) {
    uint4 part{};
#if __CUDA_ARCH__ >= 800
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3},[%4];"
                 : "=r"(part.x), "=r"(part.z), "=r"(part.y), "=r"(part.w)
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(at)))
                 : "memory");
#endif
    return same_bits<TilePart>(part);
  }

  uint4 parts_[16][Tile::kParts + 1];  ///< The padding spreads a column over the banks.
};

}  // namespace chirpd::dsp::cuda
