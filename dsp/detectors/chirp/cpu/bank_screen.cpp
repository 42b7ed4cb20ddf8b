// A block of 8s points is a polynomial modulo z^8s - w^8. With its eighths as x0..x7, the transform
// of x_m w^m gives its eight remainders modulo z^s - w exp(-2πjk/8), and a remainder of one point
// is a bin. In bit-reversed order, those of block n are blocks 8n to 8n + 7, and at any size block
// n has the same w. So samples are read in order, and a block has one set of twiddles, applied
// before its butterflies, where they join its additions in fused operations.
//
// By Parseval's theorem, the powers of a block's s bins add up to s times the block's energy. Where
// that sum is under the floor, so is each of them, and the block needs no more splitting. Eight
// bins of noise seldom add up to a threshold, which saves the last three stages.
#include "dsp/detectors/chirp/cpu/bank_screen.hpp"

#include <array>
#include <bit>
#include <complex>
#include <numbers>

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

/// Of the first pass over a power of two, which leaves blocks of a power of 8.
constexpr int first_radix(std::int64_t points) {
  return 2 << (std::countr_zero(static_cast<std::uint64_t>(points)) - 1) % 3;
}

/// Radix 16 runs out of registers, and pays only where its blocks are never stored again.
constexpr int bank_radix(int bins) { return bins == 16 * 64 ? 16 : first_radix(bins); }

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
HWY_INLINE void store(Point value, float* at) {
  hn::Store(value.re, kTag, at);
  hn::Store(value.im, kTag, at + kLanes);
}
HWY_INLINE Point spread(float re, float im) { return {hn::Set(kTag, re), hn::Set(kTag, im)}; }

HWY_INLINE Point times(Point a, Point b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}

HWY_INLINE Vector add_power(Point x, Vector sum) {
  return hn::MulAdd(x.re, x.re, hn::MulAdd(x.im, x.im, sum));
}

/// Makes them a + w·b and a - w·b.
HWY_INLINE void split(Point& a, Point w, Point& b) {
  const Point sum{hn::NegMulAdd(w.im, b.im, hn::MulAdd(w.re, b.re, a.re)),
                  hn::MulAdd(w.im, b.re, hn::MulAdd(w.re, b.im, a.im))};
  const Vector two = hn::Set(kTag, 2);
  b = {hn::MulSub(two, a.re, sum.re), hn::MulSub(two, a.im, sum.im)};
  a = sum;
}

/// The same for w = exp(-2πj · Sixteenths / 16), within half a turn.
template <int Sixteenths>
HWY_INLINE void split(Point& a, Point& b) {
  constexpr std::array<float, 5> kCosine{1, 0.92387953F, 0.70710678F, 0.38268343F, 0};
  const Point x = a;
  const Point y = b;
  if constexpr (Sixteenths == 0) {
    a = {hn::Add(x.re, y.re), hn::Add(x.im, y.im)};
    b = {hn::Sub(x.re, y.re), hn::Sub(x.im, y.im)};
  } else if constexpr (Sixteenths == 4) {
    a = {hn::Add(x.re, y.im), hn::Sub(x.im, y.re)};
    b = {hn::Sub(x.re, y.im), hn::Add(x.im, y.re)};
  } else if constexpr (Sixteenths < 4) {
    split(a, spread(kCosine[Sixteenths], -kCosine[4 - Sixteenths]), b);
  } else {
    split(a, spread(-kCosine[8 - Sixteenths], -kCosine[Sixteenths - 4]), b);
  }
}

/// Splits a polynomial modulo z^Size - w², for that w, down to single points.
template <int Size, int Sixteenths>
HWY_INLINE void split_all(Point* x) {
  if constexpr (Size > 1) {
#pragma GCC unroll 4
    for (int i = 0; i < Size / 2; ++i) split<Sixteenths>(x[i], x[i + Size / 2]);
    split_all<Size / 2, Sixteenths / 2>(x);
    split_all<Size / 2, Sixteenths / 2 + 4>(x + Size / 2);
  }
}

/// Fills `x` with the transform of `first` and of `factor(m) · value(m)` for m from 1 on.
template <int Radix, class Factor, class Value>
HWY_INLINE void butterfly(Point first, Factor factor, Value value, Point* x) {
  constexpr int kHalf = Radix / 2;
#pragma GCC unroll 8
  for (int m = 0; m < kHalf; ++m) {
    x[m] = m == 0 ? first : times(factor(m), value(m));
    x[m + kHalf] = value(m + kHalf);
    split(x[m], factor(m + kHalf), x[m + kHalf]);
  }
  split_all<kHalf, 0>(x);
  split_all<kHalf, 4>(x + kHalf);
}

struct Strided {
  const float *re, *im;
  std::int64_t step;
  HWY_INLINE Point operator()(int m) const { return load(re + m * step, im + m * step); }
};

HWY_INLINE Strided points_at(const float* at, std::int64_t span) {
  return {at, at + kLanes, span * kPoint};
}

/// Values that all lanes share.
struct Shared {
  const float *re, *im;
  std::int64_t step;
  HWY_INLINE Point operator()(int m) const { return spread(re[m * step], im[m * step]); }
};

/// One butterfly of block number `block`.
HWY_INLINE void butterfly(Strided points, const float* twiddles, std::int64_t block, Point* x) {
  butterfly<8>(points(0), Shared{twiddles + 16 * block, twiddles + 16 * block + 1, 2}, points, x);
}

template <int Count>
HWY_INLINE void store_points(const Point* x, float* at, std::int64_t span) {
#pragma GCC unroll 16
  for (int m = 0; m < Count; ++m) store(x[m], at + m * span * kPoint);
}

/// The blocks that the first pass leaves, whose size is a power of 8. A spare point after each
/// keeps them out of each other's cache sets.
struct Work {
  [[nodiscard]] HWY_INLINE float* at(std::int64_t point) const {
    return data + (point + (point >> std::countr_zero(static_cast<std::uint64_t>(size)))) * kPoint;
  }

  float* data;
  std::int64_t size;
};

/// Makes point `i` of each of those blocks. The chirp takes the place of the twiddles.
template <int Radix, class Samples>
HWY_INLINE void dechirp(Samples samples, Strided chirp, Work work, std::int64_t i) {
  Point x[Radix];
  butterfly<Radix>(times(chirp(0), samples(0)), chirp, samples, x);
  store_points<Radix>(x, work.data + i * kPoint, work.size + 1);
}

/// Chirps are stored as they are read. They are even about the frame's centre, so point `size - i`
/// takes those of point `i` in reverse.
template <int Radix>
void dechirp_bank(Planar frame, const float* chirps, Work work) {
  for (std::int64_t i = 0; i <= work.size / 2; ++i, chirps += Radix * kPoint) {
    dechirp<Radix>(Shared{frame.re + i, frame.im + i, work.size}, points_at(chirps, 1), work, i);
    if (i == 0 || i == work.size / 2) continue;
    const std::int64_t mirror = work.size - i;
    dechirp<Radix>(Shared{frame.re + mirror, frame.im + mirror, work.size},
                   points_at(chirps + (Radix - 1) * kPoint, -1), work, mirror);
  }
}

template <int Radix>
void dechirp_trial(Planar frame, Planar chirp, Work work) {
  const std::int64_t step = work.size * kLanes;
  for (std::int64_t i = 0; i < work.size; ++i) {
    dechirp<Radix>(Strided{frame.re + i * kLanes, frame.im + i * kLanes, step},
                   Strided{chirp.re + i * kLanes, chirp.im + i * kLanes, step}, work, i);
  }
}

/// Cuts block number `block`, of 8 · `span` points, into 8.
void split_block(float* at, std::int64_t span, const float* twiddles, std::int64_t block) {
  for (std::int64_t i = 0; i < span; ++i) {
    Point x[8];
    butterfly(points_at(at + i * kPoint, span), twiddles, block, x);
    store_points<8>(x, at + i * kPoint, span);
  }
}

/// Depth first: splits every block over `least` points that starts at `first`.
HWY_INLINE void descend(Work work, std::int64_t first, std::int64_t least, const float* twiddles) {
  for (std::int64_t size = work.size; size > least; size /= 8) {
    if ((first & (size - 1)) == 0) split_block(work.at(first), size / 8, twiddles, first / size);
  }
}

/// Whether no bin can reach `floor`, in a block of `size` points with this energy.
HWY_INLINE bool is_quiet(Vector energy, std::int64_t size, float floor) {
  return hn::AllTrue(kTag, hn::Lt(energy, hn::Set(kTag, floor / static_cast<float>(size))));
}

template <int Count>
HWY_INLINE Vector highest_power(const Point* x, Vector highest) {
#pragma GCC unroll 16
  for (int k = 0; k < Count; ++k) highest = hn::Max(highest, add_power(x[k], hn::Zero(kTag)));
  return highest;
}

/// The most energy that any eighth of a block of 64 points would have. Nothing is stored.
HWY_INLINE Vector most_energy(const float* at, const float* twiddles, std::int64_t block) {
  Vector energy[8];
#pragma GCC unroll 8
  for (Vector& part : energy) part = hn::Zero(kTag);
#pragma GCC unroll 1
  for (std::int64_t i = 0; i < 8; ++i) {
    Point x[8];
    butterfly(points_at(at + i * kPoint, 8), twiddles, block, x);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) energy[k] = add_power(x[k], energy[k]);
  }
#pragma GCC unroll 8
  for (int k = 1; k < 8; ++k) energy[0] = hn::Max(energy[0], energy[k]);
  return energy[0];
}

void highest_of_bank(Planar frame, const float* chirps, float* memory, int bins,
                     const float* twiddles, float floor, float* out) {
  const int radix = bank_radix(bins);
  const Work work{memory, bins / radix};
  constexpr std::array kPasses{dechirp_bank<2>, dechirp_bank<4>, dechirp_bank<8>, dechirp_bank<16>};
  kPasses.at(std::countr_zero(radix / 2U))(frame, chirps, work);
  Vector highest = hn::Zero(kTag);
  for (std::int64_t first = 0; first < bins; first += 64) {
    if (work.size >= 64) {
      descend(work, first, 64, twiddles);
      if (is_quiet(most_energy(work.at(first), twiddles, first / 64), 8, floor)) continue;
      split_block(work.at(first), 8, twiddles, first / 64);
    }
    for (std::int64_t at = first; at < smaller<std::int64_t>(first + 64, bins); at += 8) {
      Point x[8];
      butterfly(points_at(work.at(at), 1), twiddles, at / 8, x);
      highest = highest_power<8>(x, highest);
    }
  }
  hn::StoreU(highest, kTag, out);
}

#if HWY_TARGET != HWY_SCALAR
/// Exchanges vectors and lanes. Each round moves one bit of the index from the one to the other.
HWY_INLINE void transpose(Point* points, Vector Point::*part) {
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector next[kLanes];
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kTag, points[2 * i + 1].*part, points[2 * i].*part);
      next[i + kLanes / 2] = hn::ConcatOdd(kTag, points[2 * i + 1].*part, points[2 * i].*part);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) points[i].*part = next[i];
  }
}

/// Each of these points is a block of kLanes samples. Transposed, each lane has one, and `roots`
/// has the twiddle that halves it, and then the w that cuts it into bins.
HWY_INLINE Vector join_lanes(Point* x, Strided roots, float floor, Vector highest) {
  constexpr int kHalf = kLanes / 2;
  transpose(x, &Point::re);
  transpose(x, &Point::im);
  const Point halving = roots(0);
  Vector energy[2] = {hn::Zero(kTag), hn::Zero(kTag)};
#pragma GCC unroll 8
  for (int i = 0; i < kHalf; ++i) {
    split(x[i], halving, x[i + kHalf]);
    energy[0] = add_power(x[i], energy[0]);
    energy[1] = add_power(x[i + kHalf], energy[1]);
  }
  if (is_quiet(hn::Max(energy[0], energy[1]), kHalf, floor)) return highest;

  const Point w = roots(1);
  Point twiddle = w;
#pragma GCC unroll 8
  for (int i = 1; i < kHalf; ++i, twiddle = times(twiddle, w)) {
    x[i] = times(twiddle, x[i]);
    x[i + kHalf] = times(twiddle, x[i + kHalf]);
  }
  split_all<kHalf, 0>(x);
  split_all<kHalf, 4>(x + kHalf);
  return highest_power<kLanes>(x, highest);
}
#else
HWY_INLINE Vector join_lanes(Point* x, Strided /*roots*/, float /*floor*/, Vector highest) {
  return highest_power<1>(x, highest);
}
#endif

float highest_of_trial(Planar frame, Planar chirp, float* memory, int bins,
                       const TrialScreen::Tables& tables, float floor) {
  const float* twiddles = tables.along.data();
  const std::int64_t count = bins / kLanes;
  const int radix = first_radix(count);
  const Work work{memory, count / radix};
  constexpr std::array kPasses{dechirp_trial<2>, dechirp_trial<4>, dechirp_trial<8>};
  kPasses.at(std::countr_zero(radix / 2U))(frame, chirp, work);
  Vector highest = hn::Zero(kTag);
  for (std::int64_t first = 0; first < count; first += 16) {
    descend(work, first, 8, twiddles);
    Point x[16];
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < 16; i += 8) {
      butterfly(points_at(work.at(first + i), 1), twiddles, (first + i) / 8, x + i);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 16; i += kLanes) {
      const Strided roots = points_at(tables.across.data() + 2 * (first + i), count / kLanes);
      highest = join_lanes(x + i, roots, floor, highest);
    }
  }
  return hn::GetLane(hn::MaxOfLanes(kTag, highest));
}

void fill_chirps(const std::int32_t* step_high, const float* step_low, int bins, float* chirps) {
  const hn::RebindToSigned<Tag> integers;
  const hn::RebindToUnsigned<Tag> wrapping;
  const auto high = hn::BitCast(wrapping, hn::LoadU(integers, step_high));
  const Vector low = hn::LoadU(kTag, step_low);
  const int radix = bank_radix(bins);
  for (int entry = 0; entry < bins / 2 + radix; ++entry) {
    const int distance = entry / radix + entry % radix * (bins / radix) - bins / 2;
    const auto square = static_cast<std::uint32_t>(distance * distance);
    const auto whole = hn::BitCast(integers, hn::Mul(high, hn::Set(wrapping, square)));
    const auto carry =
        hn::ConvertTo(integers, hn::Mul(low, hn::Set(kTag, static_cast<float>(square))));
    const Vector angle = hn::Mul(hn::ConvertTo(kTag, hn::Add(whole, carry)),
                                 hn::Set(kTag, -0x1p-31F * std::numbers::pi_v<float>));
    store({hn::Cos(kTag, angle), hn::Sin(kTag, angle)}, chirps + entry * kPoint);
  }
}

}  // namespace screen

// Highway exports only from its own namespace.
void screen_highest(Planar frame, const float* chirps, float* work, int bins, const float* twiddles,
                    float floor, float* out) {
  screen::highest_of_bank(frame, chirps, work, bins, twiddles, floor, out);
}
float screen_trial(Planar frame, Planar chirp, float* work, int bins,
                   const TrialScreen::Tables& tables, float floor) {
  return screen::highest_of_trial(frame, chirp, work, bins, tables, floor);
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

/// The w of a block that is cut into `parts`, to the power `m`.
std::complex<float> twiddle(std::int64_t block, std::int64_t parts, std::int64_t m) {
  double turns = 0;  // Of w^parts: the block's number with its bits reversed.
  for (double bit = 1; block > 0; block /= 2) {
    bit /= 2;
    if (block % 2 == 1) turns += bit;
  }
  turns *= static_cast<double>(m) / static_cast<double>(parts);
  return std::complex<float>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

std::vector<float> twiddles_for(std::int64_t points) {
  std::vector<float> twiddles;
  twiddles.reserve(2 * points);
  for (std::int64_t i = 0; i < points; ++i) {
    const std::complex<float> w = twiddle(i / 8, 8, i % 8);
    twiddles.insert(twiddles.end(), {w.real(), w.imag()});
  }
  return twiddles;
}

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

BankScreen::BankScreen(int bins) : bins_(bins), twiddles_(twiddles_for(bins)) {}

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

BankScreen::Powers BankScreen::highest(Planar frame, const float* chirps, float* work,
                                       float floor) const {
  Powers powers{};
  HWY_DYNAMIC_DISPATCH(screen_highest)
  (frame, chirps, work, bins_, twiddles_.data(), floor, powers.data());
  return powers;
}

bool TrialScreen::suits(int bins) {
  return std::has_single_bit(static_cast<unsigned>(bins)) && bins >= 512 && bins <= 1 << 22 &&
         BankScreen::trials() > vector_lanes();
}

TrialScreen::TrialScreen(int bins) : bins_(bins) {
  const std::int64_t lanes = BankScreen::trials();
  const std::int64_t count = bins / lanes;
  tables_ = {twiddles_for(count), Floats(4 * count)};
  for (std::int64_t point = 0; point < count; ++point) {
    float* re = tables_.across.data() + 2 * point - point % lanes;
    for (const std::complex<float> w : {twiddle(point, 2, 1), twiddle(point, lanes, 1)}) {
      re[0] = w.real();
      re[lanes] = w.imag();
      re += 2 * count;
    }
  }
}

float TrialScreen::highest(Planar frame, Planar chirp, float* work, float floor) const {
  return HWY_DYNAMIC_DISPATCH(screen_trial)(frame, chirp, work, bins_, tables_, floor);
}

}  // namespace chirpd::dsp::cpu
#endif
