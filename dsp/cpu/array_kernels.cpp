#include "dsp/cpu/array_kernels.hpp"

#include "dsp/front/decode.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/cpu/array_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

/// The window where a sample is not zero.
HWY_INLINE Vector live_weight(Complex x, const float* window) {
  return hn::IfThenZeroElse(hn::Eq(absolute_sum(x), hn::Zero(kTag)), hn::LoadU(kTag, window));
}

void multiply(Planar a, Planar b, Planar out, std::int64_t size) {
  for (std::int64_t i = 0; i < size; i += kLanes) store(mul(load(a, i), load(b, i)), out, i);
}

float square_magnitudes(Planar x, bool add, float* power, std::int64_t size) {
  Vector highest = hn::Zero(kTag);
  for (std::int64_t i = 0; i < size; i += kLanes) {
    const Vector value =
        hn::Add(norm(load(x, i)), add ? hn::LoadU(kTag, power + i) : hn::Zero(kTag));
    hn::StoreU(value, kTag, power + i);
    highest = hn::Max(highest, value);
  }
  return highest_of(highest);
}

noise::SliceSums clean_and_sum(Planar x, const float* window, std::int64_t size) {
  const Sample first = Sample{x.re[0], x.im[0]}.or_zero();
  const Complex origin{hn::Set(kTag, first.re), hn::Set(kTag, first.im)};
  noise::SliceSums sums{first.re, first.im, 0, 0, 0, 0, 0, 0};
  // In parts, because a float stops growing once it is 2^24 times what is added.
  constexpr std::int64_t kPart = 16384;
  for (std::int64_t part = 0; part < size; part += kPart) {
    Complex sum{hn::Zero(kTag), hn::Zero(kTag)};
    Vector weights = hn::Zero(kTag);
    Vector flips = hn::Zero(kTag);
    Vector variation = hn::Zero(kTag);
    Vector peaks = hn::Zero(kTag);
    for (std::int64_t i = part; i < smaller(size, part + kPart); i += kLanes) {
      Complex value = load(x, i);
      const auto finite = hn::Le(absolute_sum(value), hn::Set(kTag, 2 * kLargestSample));
      value = {hn::IfThenElseZero(finite, value.re), hn::IfThenElseZero(finite, value.im)};
      store(value, x, i);
      peaks = hn::Max(peaks, hn::Max(hn::Abs(value.re), hn::Abs(value.im)));
      const Vector weight = live_weight(value, window + i);
      const Complex relative = sub(value, origin);
      sum = add(sum, scale(relative, weight));
      weights = hn::Add(weights, weight);
      flips = hn::Add(flips, hn::AbsDiff(weight, live_weight(load(x, i + 1), window + i)));
      variation = hn::MulAdd(absolute_sum(relative), hn::LoadU(kTag, window + i), variation);
    }
    sums.re += sum_of(sum.re);
    sums.im += sum_of(sum.im);
    sums.weight += sum_of(weights);
    sums.flips += sum_of(flips);
    sums.variation += sum_of(variation);
    sums.peak = larger(sums.peak, highest_of(peaks));
  }
  return sums;
}

void centre_and_window(Planar x, Sample offset, bool zeros_too, const float* window,
                       std::int64_t size) {
  const Complex dc{hn::Set(kTag, offset.re), hn::Set(kTag, offset.im)};
  for (std::int64_t i = 0; i < size; i += kLanes) {
    const Complex value = load(x, i);
    const Vector weight = zeros_too ? hn::LoadU(kTag, window + i) : live_weight(value, window + i);
    store(scale(sub(value, dc), weight), x, i);
  }
}

void whiten(Planar x, float factor, const float* mask, const float* shape, Planar out,
            std::int64_t size) {
  for (std::int64_t i = 0; i < size; i += kLanes) {
    const Vector gain = hn::Mul(hn::LoadU(kTag, mask + i), hn::Set(kTag, factor));
    const Vector root = hn::Sqrt(hn::Max(hn::LoadU(kTag, shape + i), hn::Set(kTag, 1e-30F)));
    store(scale(load(x, i), hn::Div(gain, root)), out, i);
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(multiply);
HWY_EXPORT(square_magnitudes);
HWY_EXPORT(clean_and_sum);
HWY_EXPORT(centre_and_window);
HWY_EXPORT(whiten);

void multiply(Planar a, Planar b, Planar out, std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(multiply)(a, b, out, size);
}
float square_magnitudes(Planar x, bool add, float* power, std::int64_t size) {
  return HWY_DYNAMIC_DISPATCH(square_magnitudes)(x, add, power, size);
}
noise::SliceSums clean_and_sum(Planar x, const float* window, std::int64_t size) {
  return HWY_DYNAMIC_DISPATCH(clean_and_sum)(x, window, size);
}
void centre_and_window(Planar x, Sample offset, bool zeros_too, const float* window,
                       std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(centre_and_window)(x, offset, zeros_too, window, size);
}
void whiten(Planar x, float scale, const float* mask, const float* shape, Planar out,
            std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(whiten)(x, scale, mask, shape, out, size);
}

}  // namespace chirpd::dsp::cpu
#endif
