// A block of 4s points is a polynomial modulo z^4s - w^4. With its quarters as x0..x3, the four
// sums of x_m (w (-j)^k)^m are its remainders modulo z^s - w (-j)^k, and a remainder of one point
// is a bin. So samples are read in order, and a block has one twiddle, applied before its
// butterflies, where it joins their additions in fused operations.
#include "dsp/detectors/chirp/cpu/bank_screen.hpp"

#include <bit>
#include <complex>
#include <numbers>
#include <utility>

#include "dsp/cpu/fft.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/chirp/cpu/bank_screen.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace screen {

namespace hn = hwy::HWY_NAMESPACE;

// Wider than the other kernels' vectors, which have to be transposed.
using Tag = hn::CappedTag<float, BankScreen::kMostTrials>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);
constexpr std::int64_t kPoint = 2 * kLanes;  ///< Arrays are [point][re, im][lane].

struct Point {
  Vector re, im;
};

HWY_INLINE Point load(const float* re, const float* im) {
  Point point{hn::LoadU(kTag, re), hn::LoadU(kTag, im)};
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Or GCC loads a value again at each use, and the loads set the pace.
  asm("" : "+v"(point.re.raw), "+v"(point.im.raw));
#endif
  return point;
}
HWY_INLINE Point load(const float* at) { return load(at, at + kLanes); }
HWY_INLINE void store(Point value, float* at) {
  hn::Store(value.re, kTag, at);
  hn::Store(value.im, kTag, at + kLanes);
}
HWY_INLINE Point spread(float re, float im) { return {hn::Set(kTag, re), hn::Set(kTag, im)}; }

HWY_INLINE Point times(Point a, Point b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}

/// a + w·x and a - w·x.
HWY_INLINE std::array<Point, 2> split(Point a, Point w, Point x) {
  const Point sum{hn::NegMulAdd(w.im, x.im, hn::MulAdd(w.re, x.re, a.re)),
                  hn::MulAdd(w.im, x.re, hn::MulAdd(w.re, x.im, a.im))};
  const Vector two = hn::Set(kTag, 2);
  return {sum, {hn::MulSub(two, a.re, sum.re), hn::MulSub(two, a.im, sum.im)}};
}

/// Gives `put(k, point)` the transform of `first` and of `factor(m) · value(m)` for m from 1 to 3.
template <class Factor, class Value, class Put>
HWY_INLINE void butterfly(Point first, Factor factor, Value value, Put put) {
  const auto even = split(first, factor(2), value(2));
  const auto odd = split(times(factor(1), value(1)), factor(3), value(3));
  put(0, Point{hn::Add(even[0].re, odd[0].re), hn::Add(even[0].im, odd[0].im)});
  put(2, Point{hn::Sub(even[0].re, odd[0].re), hn::Sub(even[0].im, odd[0].im)});
  put(1, Point{hn::Add(even[1].re, odd[1].im), hn::Sub(even[1].im, odd[1].re)});
  put(3, Point{hn::Sub(even[1].re, odd[1].im), hn::Add(even[1].im, odd[1].re)});
}

struct Twiddles {
  const float* at;
  HWY_INLINE Point operator()(int m) const { return spread(at[2 * m - 2], at[2 * m - 1]); }
};

/// The points of one butterfly.
struct Strided {
  float* at;
  std::int64_t span;
  HWY_INLINE Point operator()(int m) const { return load(at + m * span * kPoint); }
  HWY_INLINE void operator()(int k, Point value) const { store(value, at + k * span * kPoint); }
};

struct Held {
  Point* at;
  std::ptrdiff_t span;
  HWY_INLINE Point operator()(int m) const { return at[m * span]; }
  HWY_INLINE void operator()(int k, Point value) const { at[k * span] = value; }
  [[nodiscard]] HWY_INLINE Held from(int first) const { return {at + first, span}; }
};

struct Highest {
  Vector& even;
  Vector& odd;
  HWY_INLINE void operator()(int k, Point x) const {
    Vector& highest = k % 2 == 0 ? even : odd;
    highest = hn::Max(highest, hn::MulAdd(x.re, x.re, hn::Mul(x.im, x.im)));
  }
  [[nodiscard]] HWY_INLINE Highest from(int /*first*/) const { return *this; }
};

/// A transform's first pass has no twiddles, and any factors take their place.
template <int Radix, class Factor, class Value, class Put>
HWY_INLINE void first_butterfly(Factor factor, Value value, Put put) {
  if constexpr (Radix == 4) {
    butterfly(times(factor(0), value(0)), factor, value, put);
  } else {
    const auto halves = split(times(factor(0), value(0)), factor(1), value(1));
    put(0, halves[0]);
    put(1, halves[1]);
  }
}

/// Chirps are even about the frame's centre, and are stored by distance from there.
template <int Radix>
void dechirp_bank(Planar frame, const float* chirps, float* work, std::int64_t bins) {
  const std::int64_t span = bins / Radix;
  struct Samples {
    const float *re, *im;
    std::int64_t span;
    HWY_INLINE Point operator()(int m) const { return spread(re[m * span], im[m * span]); }
  };
  struct Chirps {
    const float *falling, *rising;
    std::int64_t span;
    HWY_INLINE Point operator()(int m) const {
      return load(m < Radix / 2 ? falling - m * span * kPoint
                                : rising + (m - Radix / 2) * span * kPoint);
    }
  };
  for (std::int64_t i = 0; i < span; ++i) {
    first_butterfly<Radix>(Chirps{chirps + (bins / 2 - i) * kPoint, chirps + i * kPoint, span},
                           Samples{frame.re + i, frame.im + i, span},
                           Strided{work + i * kPoint, span});
  }
}

template <int Radix>
void dechirp_trial(Planar frame, Planar chirp, float* work, std::int64_t points) {
  const std::int64_t span = points / Radix;
  struct Runs {
    Planar first;
    std::int64_t step;
    HWY_INLINE Point operator()(int m) const {
      return load(first.re + m * step, first.im + m * step);
    }
  };
  for (std::int64_t i = 0; i < span; ++i) {
    first_butterfly<Radix>(Runs{chirp.from(i * kLanes), span * kLanes},
                           Runs{frame.from(i * kLanes), span * kLanes},
                           Strided{work + i * kPoint, span});
  }
}

HWY_INLINE void split_block(float* block, std::int64_t span, const float*& twiddles) {
  const Twiddles table{twiddles};
  Point held[4] = {{}, table(1), table(2), table(3)};
  for (std::int64_t i = 0; i < span; ++i) {
    const Strided x{block + i * kPoint, span};
    butterfly(x(0), Held{held, 1}, x, x);
  }
  twiddles += 6;
}

/// The last pass over `Count` points, whose results go to `put(index, point)`.
template <int Count, class Put>
HWY_INLINE void last_pass(Point* points, const float*& twiddles, Put put) {
#pragma GCC unroll 4
  for (int first = 0; first < Count; first += 4, twiddles += 6) {
    const Held x{points + first, 1};
    butterfly(x(0), Twiddles{twiddles}, x, put.from(first));
  }
}

/// Takes the next 16 points after the first pass up to their last one. Depth first: every block
/// that starts with them is split, from `largest` down.
HWY_INLINE void descend(float* work, std::int64_t first, std::int64_t largest,
                        const float*& twiddles, Point (&points)[16]) {
  float* block = work + first * kPoint;
  for (std::int64_t size = largest; size > 16; size /= 4) {
    if ((first & (size - 1)) == 0) split_block(block, size / 4, twiddles);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const Strided x{block + i * kPoint, 4};
    butterfly(x(0), Twiddles{twiddles}, x, Held{points + i, 4});
  }
  twiddles += 6;
}

void highest_of_bank(Planar frame, const float* chirps, float* work, int bins,
                     const float* twiddles, float* out) {
  const int radix = first_radix(bins);
  (radix == 2 ? dechirp_bank<2> : dechirp_bank<4>)(frame, chirps, work, bins);
  Vector even = hn::Zero(kTag);
  Vector odd = hn::Zero(kTag);
  for (std::int64_t first = 0, largest = bins / radix; first < bins; first += 16) {
    Point points[16];
    descend(work, first, largest, twiddles, points);
    last_pass<16>(points, twiddles, Highest{even, odd});
  }
  hn::StoreU(hn::Max(even, odd), kTag, out);
}

#if HWY_TARGET != HWY_SCALAR
/// Exchanges vectors and lanes. Each round moves one bit of the index from the one to the other.
HWY_INLINE void transpose(Vector (&rows)[kLanes]) {
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector next[kLanes];
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kTag, rows[2 * i + 1], rows[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kTag, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

/// Each of these points is a remainder of kLanes samples, which a transform across lanes finishes.
HWY_INLINE void join_lanes(Point* points, float* between, const float* twiddles, Highest highest) {
  constexpr int kRadix = first_radix(kLanes);
  constexpr int kSpan = kLanes / kRadix;
#pragma GCC unroll 2
  for (Vector Point::*part : {&Point::re, &Point::im}) {
    Vector rows[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = points[i].*part;
    transpose(rows);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) points[i].*part = rows[i];
  }
#pragma GCC unroll 4
  for (int i = 0; i < kSpan; ++i) {
    const Held x{points + i, kSpan};
    first_butterfly<kRadix>(Strided{between + i * kPoint, kSpan}, x, x);
  }
  if (kSpan > 1) return last_pass<kLanes>(points, twiddles, highest);
  for (int i = 0; i < kLanes; ++i) highest(i, points[i]);
}
#else
HWY_INLINE void join_lanes(Point* points, float* /*between*/, const float* /*twiddles*/,
                           Highest highest) {
  highest(0, *points);
}
#endif

float highest_of_trial(Planar frame, Planar chirp, float* work, int bins,
                       const TrialScreen::Tables& tables) {
  const auto count = static_cast<int>(bins / kLanes);
  const int radix = first_radix(count);
  (radix == 2 ? dechirp_trial<2> : dechirp_trial<4>)(frame, chirp, work, count);
  Vector even = hn::Zero(kTag);
  Vector odd = hn::Zero(kTag);
  const float* twiddles = tables.along.data();
  for (std::int64_t first = 0, largest = count / radix; first < count; first += 16) {
    Point points[16];
    descend(work, first, largest, twiddles, points);
    last_pass<16>(points, twiddles, Held{points, 1});
#pragma GCC unroll 4
    for (int i = 0; i < 16; i += kLanes) {
      join_lanes(points + i, tables.between.data() + (first + i) * kPoint, tables.across.data(),
                 {even, odd});
    }
  }
  return hn::GetLane(hn::MaxOfLanes(kTag, hn::Max(even, odd)));
}

void fill_chirps(const std::int32_t* step_high, const float* step_low, int bins, float* chirps) {
  const hn::RebindToSigned<Tag> integers;
  const hn::RebindToUnsigned<Tag> wrapping;
  const auto high = hn::BitCast(wrapping, hn::LoadU(integers, step_high));
  const Vector low = hn::LoadU(kTag, step_low);
  for (int distance = 0; distance <= bins / 2; ++distance) {
    const auto square = static_cast<std::uint32_t>(distance * distance);
    const auto whole = hn::BitCast(integers, hn::Mul(high, hn::Set(wrapping, square)));
    const auto carry =
        hn::ConvertTo(integers, hn::Mul(low, hn::Set(kTag, static_cast<float>(square))));
    const Vector angle = hn::Mul(hn::ConvertTo(kTag, hn::Add(whole, carry)),
                                 hn::Set(kTag, -0x1p-31F * std::numbers::pi_v<float>));
    store({hn::Cos(kTag, angle), hn::Sin(kTag, angle)}, chirps + distance * kPoint);
  }
}

}  // namespace screen

// Highway exports only from its own namespace.
void screen_highest(Planar frame, const float* chirps, float* work, int bins, const float* twiddles,
                    float* out) {
  screen::highest_of_bank(frame, chirps, work, bins, twiddles, out);
}
float screen_trial(Planar frame, Planar chirp, float* work, int bins,
                   const TrialScreen::Tables& tables) {
  return screen::highest_of_trial(frame, chirp, work, bins, tables);
}
void screen_chirps(const std::int32_t* step_high, const float* step_low, int bins, float* chirps) {
  screen::fill_chirps(step_high, step_low, bins, chirps);
}
int screen_lanes() { return screen::kLanes; }

}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {
namespace {

std::complex<float> root_at(double turns) {
  return std::complex<float>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

/// A transform's twiddles, and for each point that it ends with, the turns of its root.
struct Descent {
  explicit Descent(int points) {
    const int radix = first_radix(points);
    twiddles.reserve(2UL * points);
    for (int k = 0; k < radix; ++k) add_block(points / radix, 1.0 * k / radix);
  }

  /// Modulo z^size - root_at(turns).
  void add_block(int size, double turns) {
    if (size == 1) return ends.push_back(turns);
    for (int m = 1; m < 4; ++m) {
      const std::complex<float> w = root_at(m * turns / 4);
      twiddles.insert(twiddles.end(), {w.real(), w.imag()});
    }
    for (int k = 0; k < 4; ++k) add_block(size / 4, (turns + k) / 4);
  }

  std::vector<float> twiddles;
  std::vector<double> ends;
};

}  // namespace

HWY_EXPORT(screen_highest);
HWY_EXPORT(screen_trial);
HWY_EXPORT(screen_chirps);
HWY_EXPORT(screen_lanes);

int BankScreen::trials() { return HWY_DYNAMIC_DISPATCH(screen_lanes)(); }

bool BankScreen::suits(int bins) {
  return std::has_single_bit(static_cast<unsigned>(bins)) && bins >= 32 &&
         bins <= (TrialScreen::suits(bins) ? 4096 : 16384);
}

BankScreen::BankScreen(int bins) : bins_(bins), twiddles_(Descent(bins).twiddles) {}

void BankScreen::fill_chirps(std::span<const chirp::PhaseStep> steps, float* chirps) const {
  // A step's upper half wraps as an integer, and the lower half is the fraction that it leaves.
  std::array<std::int32_t, kMostTrials> high{};
  Powers low{};
  for (std::size_t i = 0; i < steps.size(); ++i) {
    high.at(i) = static_cast<std::int32_t>(steps[i] >> 32U);
    low.at(i) = static_cast<float>(steps[i] & 0xffffffffU) * 0x1p-32F;
  }
  HWY_DYNAMIC_DISPATCH(screen_chirps)(high.data(), low.data(), bins_, chirps);
}

BankScreen::Powers BankScreen::highest(Planar frame, const float* chirps, float* work) const {
  Powers powers{};
  HWY_DYNAMIC_DISPATCH(screen_highest)
  (frame, chirps, work, bins_, twiddles_.data(), powers.data());
  return powers;
}

bool TrialScreen::suits(int bins) {
  return std::has_single_bit(static_cast<unsigned>(bins)) && bins >= 512 && bins <= 1 << 22 &&
         BankScreen::trials() > vector_lanes();
}

TrialScreen::TrialScreen(int bins) : bins_(bins) {
  const std::int64_t lanes = BankScreen::trials();
  Descent along(static_cast<int>(bins / lanes));
  tables_ = {std::move(along.twiddles), Floats(2UL * bins), {}};
  if (lanes > 1) tables_.across = Descent(static_cast<int>(lanes)).twiddles;
  for (std::int64_t point = 0; point < bins / lanes; ++point) {
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      float* re =
          tables_.between.data() + 2 * lanes * (point - point % lanes + lane) + point % lanes;
      const std::complex<float> w =
          root_at(along.ends[point] * static_cast<double>(lane) / static_cast<double>(lanes));
      re[0] = w.real();
      re[lanes] = w.imag();
    }
  }
}

float TrialScreen::highest(Planar frame, Planar chirp, float* work) const {
  return HWY_DYNAMIC_DISPATCH(screen_trial)(frame, chirp, work, bins_, tables_);
}

}  // namespace chirpd::dsp::cpu
#endif
