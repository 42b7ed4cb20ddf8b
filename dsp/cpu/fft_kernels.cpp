#include "dsp/cpu/fft_kernels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/cpu/fft_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/butterfly-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

/// Blocks up to this many points stay in the first-level cache through all of their passes.
constexpr std::int64_t kCachedPoints = 256;

/// [point][re, im][lane].
struct Points {
  float* data;

  HWY_INLINE Complex operator()(std::int64_t point) const {
    const float* at = data + 2 * kLanes * point;
    return {hn::Load(kTag, at), hn::Load(kTag, at + kLanes)};
  }
  HWY_INLINE void put(std::int64_t point, Complex value) const {
    float* at = data + 2 * kLanes * point;
    hn::Store(value.re, kTag, at);
    hn::Store(value.im, kTag, at + kLanes);
  }
  [[nodiscard]] HWY_INLINE Points from(std::int64_t point) const {
    return {data + 2 * kLanes * point};
  }
};

struct Plain {
  Planar in;
  HWY_INLINE Complex operator()(std::int64_t point) const { return load(in, point * kLanes); }
};

struct Product {
  Planar in, factor;
  HWY_INLINE Complex operator()(std::int64_t point) const {
    return mul(load(in, point * kLanes), load(factor, point * kLanes));
  }
};

template <int Radix, class Source>
HWY_INLINE void split_block(const LaneFft::Pass& pass, Source source, Points out) {
  const std::int64_t span = pass.span;
  const float* twiddle = pass.twiddles.data();
  for (std::int64_t i = 0; i < span; ++i) {
    Complex x[Radix];
    for (int k = 0; k < Radix; ++k) x[k] = source(i + k * span);
    butterfly(x);
    out.put(i, x[0]);
    for (int k = 1; k < Radix; ++k, twiddle += 2) {
      out.put(i + k * span, mul(x[k], {hn::Set(kTag, twiddle[0]), hn::Set(kTag, twiddle[1])}));
    }
  }
}

template <int Radix>
void run_pass(const LaneFft::Pass& pass, Points points, std::int64_t length) {
  if constexpr (Radix != 2 && Radix != 8) {
    if (pass.span > 1) {
      for (std::int64_t first = 0; first < length; first += Radix * pass.span) {
        split_block<Radix>(pass, points.from(first), points.from(first));
      }
      return;
    }
  }
  for (std::int64_t first = 0; first < length; first += Radix) {
    Complex x[Radix];
    for (int k = 0; k < Radix; ++k) x[k] = points(first + k);
    butterfly(x);
    for (int k = 0; k < Radix; ++k) points.put(first + k, x[k]);
  }
}

void run_pass(const LaneFft::Pass& pass, Points points, std::int64_t length) {
  switch (pass.radix) {
    case 2:
      return run_pass<2>(pass, points, length);
    case 3:
      return run_pass<3>(pass, points, length);
    case 4:
      return run_pass<4>(pass, points, length);
    case 5:
      return run_pass<5>(pass, points, length);
    case 7:
      return run_pass<7>(pass, points, length);
    default:
      return run_pass<8>(pass, points, length);
  }
}

/// Runs the passes from `first` on over `length` points, depth first while blocks are large.
void run_passes(const LaneFft& fft, std::size_t first, Points points, std::int64_t length) {
  if (first == fft.passes.size()) return;
  const LaneFft::Pass& pass = fft.passes[first];
  const std::int64_t block = length <= kCachedPoints ? length : pass.radix * pass.span;
  for (std::int64_t at = 0; at < length; at += block) {
    run_pass(pass, points.from(at), block);
    run_passes(fft, first + 1, points.from(at), block);
  }
}

template <class Source>
void transform_lanes(const Fft::Direct& plan, Source source, Points points) {
  const LaneFft::Pass& first = plan.lanes.passes.front();
  const bool reads_input = first.radix == 4 && first.span > 1;
  if (reads_input) {
    split_block<4>(first, source, points);
  } else {
    for (std::int64_t point = 0; point < plan.rows; ++point) points.put(point, source(point));
  }
  run_passes(plan.lanes, reads_input ? 1 : 0, points, plan.rows);
}

/// X[row + rows · k] is the transform across lanes of the lanes' bin `row`, with twiddles. Gives
/// `sink(bin, values, repeated)` a vector of bins from `bin` on; the first `repeated` lanes have
/// been given before.
template <class Sink>
HWY_INLINE void transform(const Fft::Direct& plan, Planar in, Planar factor, Points points,
                          Sink& sink) {
  if (factor.re != nullptr) {
    transform_lanes(plan, Product{in, factor}, points);
  } else {
    transform_lanes(plan, Plain{in}, points);
  }
  const std::int64_t rows = plan.rows;
  const std::int32_t* place = plan.lanes.place.data();
  Points twiddles{plan.joining.data()};
  for (std::int64_t block = 0; block < rows; block += kLanes) {
    const std::int64_t first = std::min(block, rows - kLanes);
    Vector re[kLanes];
    Vector im[kLanes];
    for (int i = 0; i < kLanes; ++i) re[i] = points(place[first + i]).re;
    transpose(re);
    for (int i = 0; i < kLanes; ++i) im[i] = points(place[first + i]).im;
    transpose(im);
    Complex x[kLanes] = {{re[0], im[0]}};
    for (int lane = 1; lane < kLanes; ++lane)
      x[lane] = mul({re[lane], im[lane]}, twiddles(lane - 1));
    twiddles = twiddles.from(kLanes - 1);
    butterfly(x);
    for (int k = 0; k < kLanes; ++k) sink(first + rows * k, x[k], block - first);
  }
}

struct SpectrumSink {
  Planar out;
  HWY_INLINE void operator()(std::int64_t bin, Complex x, std::int64_t /*repeated*/) const {
    store(x, out, bin);
  }
};

template <bool Add>
struct PowerSink {
  float* power;
  Vector highest;
  HWY_INLINE void operator()(std::int64_t bin, Complex x, std::int64_t repeated) {
    Vector value = norm(x);
    if constexpr (Add) {
      value = hn::Add(hn::IfThenZeroElse(hn::FirstN(kTag, repeated), value),
                      hn::LoadU(kTag, power + bin));
    }
    hn::StoreU(value, kTag, power + bin);
    highest = hn::Max(highest, value);
  }
};

template <bool Add>
float power_of(const Fft::Direct& plan, Planar in, Planar factor, float* power, float* work) {
  PowerSink<Add> sink{power, hn::Zero(kTag)};
  transform(plan, in, factor, {work}, sink);
  return highest_of(sink.highest);
}

void direct_forward(const Fft::Direct& plan, Planar in, Planar factor, Planar out, float* work) {
  const SpectrumSink sink{out};
  transform(plan, in, factor, {work}, sink);
}

float direct_power(const Fft::Direct& plan, Planar in, Planar factor, bool add, float* power,
                   float* work) {
  return add ? power_of<true>(plan, in, factor, power, work)
             : power_of<false>(plan, in, factor, power, work);
}

void lane_forward(const LaneFft& fft, float* points) {
  run_passes(fft, 0, {points}, std::ssize(fft.place));
}

int vector_lanes() { return kLanes; }
const char* instruction_set() { return hwy::TargetName(HWY_TARGET); }

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(direct_forward);
HWY_EXPORT(direct_power);
HWY_EXPORT(lane_forward);
HWY_EXPORT(vector_lanes);
HWY_EXPORT(instruction_set);

void direct_forward(const Fft::Direct& plan, Planar in, Planar factor, Planar out, float* work) {
  HWY_DYNAMIC_DISPATCH(direct_forward)(plan, in, factor, out, work);
}

float direct_power(const Fft::Direct& plan, Planar in, Planar factor, bool add, float* power,
                   float* work) {
  return HWY_DYNAMIC_DISPATCH(direct_power)(plan, in, factor, add, power, work);
}

void LaneFft::forward(float* points) const { HWY_DYNAMIC_DISPATCH(lane_forward)(*this, points); }
int vector_lanes() { return HWY_DYNAMIC_DISPATCH(vector_lanes)(); }
const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(instruction_set)(); }

}  // namespace chirpd::dsp::cpu
#endif
