// Complex arithmetic on Highway vectors. Included once for each instruction set.
#if defined(CHIRPD_CPU_COMPLEX_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CHIRPD_CPU_COMPLEX_INL
#undef CHIRPD_CPU_COMPLEX_INL
#else
#define CHIRPD_CPU_COMPLEX_INL
#endif

#include <hwy/highway.h>

#include "dsp/cpu/planar.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kMaxLanes>;
using Vector = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

struct Complex {
  Vector re, im;
};

HWY_INLINE Complex add(Complex a, Complex b) { return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)}; }
HWY_INLINE Complex sub(Complex a, Complex b) { return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)}; }
/// a + jb and a - jb.
HWY_INLINE Complex add_j(Complex a, Complex b) {
  return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}
HWY_INLINE Complex sub_j(Complex a, Complex b) {
  return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
}

HWY_INLINE Complex mul(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
HWY_INLINE Complex scale(Complex a, Vector factor) {
  return {hn::Mul(a.re, factor), hn::Mul(a.im, factor)};
}
/// a · factor + b.
HWY_INLINE Complex scale_add(Complex a, float factor, Complex b) {
  const Vector f = hn::Set(kTag, factor);
  return {hn::MulAdd(a.re, f, b.re), hn::MulAdd(a.im, f, b.im)};
}
HWY_INLINE Vector norm(Complex a) { return hn::MulAdd(a.re, a.re, hn::Mul(a.im, a.im)); }
HWY_INLINE Vector absolute_sum(Complex x) { return hn::Add(hn::Abs(x.re), hn::Abs(x.im)); }

HWY_INLINE Complex load(Planar from, std::int64_t at) {
  return {hn::LoadU(kTag, from.re + at), hn::LoadU(kTag, from.im + at)};
}
HWY_INLINE void store(Complex value, Planar to, std::int64_t at) {
  hn::StoreU(value.re, kTag, to.re + at);
  hn::StoreU(value.im, kTag, to.im + at);
}

HWY_INLINE float sum_of(Vector v) { return hn::GetLane(hn::SumOfLanes(kTag, v)); }
HWY_INLINE float highest_of(Vector v) { return hn::GetLane(hn::MaxOfLanes(kTag, v)); }

}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
