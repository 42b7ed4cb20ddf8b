// Small forward transforms in registers. Included once for each instruction set.
#if defined(CHIRPD_CPU_BUTTERFLY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CHIRPD_CPU_BUTTERFLY_INL
#undef CHIRPD_CPU_BUTTERFLY_INL
#else
#define CHIRPD_CPU_BUTTERFLY_INL
#endif

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {

HWY_INLINE void butterfly(Complex (& /*x*/)[1]) {}

HWY_INLINE void butterfly(Complex (&x)[2]) {
  const Complex difference = sub(x[0], x[1]);
  x[0] = add(x[0], x[1]);
  x[1] = difference;
}

HWY_INLINE void butterfly(Complex (&x)[4]) {
  const Complex even_sum = add(x[0], x[2]);
  const Complex even_difference = sub(x[0], x[2]);
  const Complex odd_sum = add(x[1], x[3]);
  const Complex odd_difference = sub(x[1], x[3]);
  x[0] = add(even_sum, odd_sum);
  x[1] = sub_j(even_difference, odd_difference);
  x[2] = sub(even_sum, odd_sum);
  x[3] = add_j(even_difference, odd_difference);
}

HWY_INLINE void butterfly(Complex (&x)[8]) {
  constexpr float kRootHalf = 0.70710678F;
  Complex even[4] = {x[0], x[2], x[4], x[6]};
  Complex odd[4] = {x[1], x[3], x[5], x[7]};
  butterfly(even);
  butterfly(odd);
  const Complex first = sub_j(odd[1], odd[1]);
  const Complex third = add_j(odd[3], odd[3]);
  x[0] = add(even[0], odd[0]);
  x[4] = sub(even[0], odd[0]);
  x[1] = scale_add(first, kRootHalf, even[1]);
  x[5] = scale_add(first, -kRootHalf, even[1]);
  x[2] = sub_j(even[2], odd[2]);
  x[6] = add_j(even[2], odd[2]);
  x[3] = scale_add(third, -kRootHalf, even[3]);
  x[7] = scale_add(third, kRootHalf, even[3]);
}

/// cos and sin of 2πk / radix, at [radix / 2 - 1][k - 1].
inline constexpr float kOddCos[3][3] = {
    {-0.5F}, {0.30901699F, -0.80901699F}, {0.62348980F, -0.22252093F, -0.90096887F}};
inline constexpr float kOddSin[3][3] = {
    {0.86602540F}, {0.95105652F, 0.58778525F}, {0.78183148F, 0.97492791F, 0.43388374F}};

/// Radix 3, 5 or 7. Points n and radix - n share their cosines and have opposite sines.
template <int Radix>
HWY_INLINE void butterfly(Complex (&x)[Radix]) {
  constexpr int kHalf = Radix / 2;
  const Complex first = x[0];
  Complex sums[kHalf];
  Complex differences[kHalf];
  for (int n = 0; n < kHalf; ++n) {
    sums[n] = add(x[n + 1], x[Radix - 1 - n]);
    differences[n] = sub(x[n + 1], x[Radix - 1 - n]);
    x[0] = add(x[0], sums[n]);
  }
  for (int k = 1; k <= kHalf; ++k) {
    Complex cosines = first;
    Complex sines{hn::Zero(kTag), hn::Zero(kTag)};
    for (int n = 0; n < kHalf; ++n) {
      const int turn = k * (n + 1) % Radix;
      const int folded = (turn <= kHalf ? turn : Radix - turn) - 1;
      const float sine = kOddSin[kHalf - 1][folded];
      cosines = scale_add(sums[n], kOddCos[kHalf - 1][folded], cosines);
      sines = scale_add(differences[n], turn <= kHalf ? sine : -sine, sines);
    }
    x[k] = sub_j(cosines, sines);
    x[Radix - k] = add_j(cosines, sines);
  }
}

/// Exchanges vectors and lanes.
HWY_INLINE void transpose([[maybe_unused]] Vector (&v)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  // Interleaving works within 128 bits, so it transposes each block of 4 by 4.
  for (int block = 0; block < kLanes; block += 4) {
    Vector* r = v + block;
    const Vector a = hn::InterleaveLower(kTag, r[0], r[2]);
    const Vector b = hn::InterleaveLower(kTag, r[1], r[3]);
    const Vector c = hn::InterleaveUpper(kTag, r[0], r[2]);
    const Vector d = hn::InterleaveUpper(kTag, r[1], r[3]);
    r[0] = hn::InterleaveLower(kTag, a, b);
    r[1] = hn::InterleaveUpper(kTag, a, b);
    r[2] = hn::InterleaveLower(kTag, c, d);
    r[3] = hn::InterleaveUpper(kTag, c, d);
  }
  for (int i = 0; i + 4 < kLanes; ++i) {
    const Vector lower = hn::ConcatLowerLower(kTag, v[i + 4], v[i]);
    v[i + 4] = hn::ConcatUpperUpper(kTag, v[i + 4], v[i]);
    v[i] = lower;
  }
#endif
}

}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
