#include "dsp/detectors/pulse/cpu/kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numbers>
#include <numeric>

#include "dsp/detectors/pulse/filters.hpp"
#include "dsp/front/decode.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/pulse/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

using pulse::kSegment;
using pulse::kTile;
using pulse::kTileSegments;
using SegmentPowers = std::array<float, kTileSegments>;

HWY_INLINE bool has(std::uint64_t segments, int segment) { return (segments >> segment & 1) != 0; }

HWY_INLINE float segment_power(Planar tile, int segment) {
  Vector sum = hn::Zero(kTag);
  for (int i = 0; i < kSegment; i += kLanes)
    sum = hn::Add(sum, norm(load(tile, segment * kSegment + i)));
  return sum_of(sum) / kSegment;
}

struct QuietSegments {
  std::uint64_t mask = 0;
  int count = 0;
  float power = 0;
};

QuietSegments quiet_segments(const SegmentPowers& powers, std::uint64_t live) {
  const int count = std::popcount(live);
  float mean = 0;
  for (int i = 0; i < kTileSegments; ++i) mean += has(live, i) ? powers[i] : 0;
  mean /= static_cast<float>(std::max(count, 1));
  if (count < pulse::kLeastQuietSegments || !(mean > 1e-36F)) return {};
  SegmentPowers relative{};
  for (int i = 0; i < kTileSegments; ++i) relative[i] = has(live, i) ? powers[i] / mean : -1;
  const auto up_to = [&](float limit) HWY_ATTR {
    Vector counts = hn::Zero(kTag);
    Vector sums = hn::Zero(kTag);
    Vector squares = hn::Zero(kTag);
    for (int i = 0; i < kTileSegments; i += kLanes) {
      const Vector value = hn::LoadU(kTag, &relative[i]);
      const auto kept = hn::And(hn::Ge(value, hn::Zero(kTag)), hn::Le(value, hn::Set(kTag, limit)));
      counts = hn::Add(counts, hn::IfThenElseZero(kept, hn::Set(kTag, 1.0F)));
      sums = hn::Add(sums, hn::IfThenElseZero(kept, value));
      squares = hn::MulAdd(hn::IfThenElseZero(kept, value), value, squares);
    }
    return pulse::SegmentSums{sum_of(counts), sum_of(sums), sum_of(squares)};
  };
  const float limit = pulse::quiet_limit(up_to);
  QuietSegments quiet;
  for (int i = 0; i < kTileSegments; ++i) quiet.mask |= std::uint64_t{relative[i] <= limit} << i;
  quiet.mask = pulse::clear_of_edges(quiet.mask & live, live);
  quiet.count = std::popcount(quiet.mask);
  for (int i = 0; i < kTileSegments; ++i) quiet.power += has(quiet.mask, i) ? powers[i] : 0;
  quiet.power /= static_cast<float>(quiet.count);
  return quiet.power > 1e-36F ? quiet : QuietSegments{};
}

bool is_dead(Planar segment, float nearest_to_zero) {
  for (int i = 0; i < kSegment; ++i) {
    if (segment.re[i] != segment.re[0] || segment.im[i] != segment.im[0]) return false;
  }
  return std::abs(segment.re[0]) <= nearest_to_zero && std::abs(segment.im[0]) <= nearest_to_zero;
}

int count_flips(Planar tile) {
  int flips = 0;
  for (int i = 0; i + 1 < kTile; ++i) {
    flips += Sample{tile.re[i], tile.im[i]}.zero() != Sample{tile.re[i + 1], tile.im[i + 1]}.zero()
                 ? 1
                 : 0;
  }
  return flips;
}

pulse::TileSurvey survey_tile(Planar tile, float nearest_to_zero, std::uint64_t& live) {
  static const auto weights = [] {
    std::array<float, kTile> values{};
    for (int i = 0; i < kTile; ++i) values[i] = pulse::offset_weight(i);
    return values;
  }();
  pulse::TileSurvey survey{};
  SegmentPowers powers{};
  live = 0;
  for (int segment = 0; segment < kTileSegments; ++segment) {
    const Planar x = tile.from(segment * kSegment);
    int zeros = 0;
    for (int i = 0; i < kSegment; i += kLanes) {
      const Complex value = load(x, i);
      const Vector size = absolute_sum(value);
      const auto finite = hn::Le(size, hn::Set(kTag, 2 * kLargestSample));
      const auto usable = hn::And(finite, hn::Gt(size, hn::Zero(kTag)));
      if (hn::AllTrue(kTag, usable)) continue;
      store({hn::IfThenElseZero(finite, value.re), hn::IfThenElseZero(finite, value.im)}, x, i);
      survey.nonfinite += static_cast<int>(kLanes - hn::CountTrue(kTag, finite));
      zeros += static_cast<int>(kLanes - hn::CountTrue(kTag, usable));
    }
    powers[segment] = segment_power(tile, segment);
    if (powers[segment] <= 3 * nearest_to_zero * nearest_to_zero && is_dead(x, nearest_to_zero)) {
      std::fill_n(x.re, kSegment, 0.0F);
      std::fill_n(x.im, kSegment, 0.0F);
      zeros = kSegment;
    } else {
      live |= std::uint64_t{1} << segment;
    }
    survey.zeros += zeros;
  }
  survey.live = std::popcount(live);
  if (survey.zeros > 0 && survey.nonfinite == 0) survey.flips = count_flips(tile);

  const QuietSegments quiet = quiet_segments(powers, live);
  Complex sum{hn::Zero(kTag), hn::Zero(kTag)};
  Vector squares = hn::Zero(kTag);
  Vector total = hn::Zero(kTag);
  const Vector least = hn::Set(kTag, survey.zeros_are_values() ? -1.0F : 0.0F);
  for (int i = 0; i < kTile; i += kLanes) {
    if (!has(quiet.mask, i / kSegment)) continue;
    const Complex value = load(tile, i);
    const Vector weight =
        hn::IfThenElseZero(hn::Gt(absolute_sum(value), least), hn::LoadU(kTag, &weights[i]));
    sum = add(sum, scale(value, weight));
    squares = hn::MulAdd(norm(value), weight, squares);
    total = hn::Add(total, weight);
  }
  if (const float weight = sum_of(total); weight > 0) {
    survey.set_moments(sum_of(sum.re) / weight, sum_of(sum.im) / weight, sum_of(squares) / weight);
    survey.power = quiet.power;
    survey.overall = std::reduce(powers.begin(), powers.end()) / kTileSegments;
    survey.quiet = quiet.count;
  }
  return survey;
}

void centre_tile(Planar tile, pulse::TileOffset offset, std::uint64_t live) {
  const Complex dc{hn::Set(kTag, offset.re), hn::Set(kTag, offset.im)};
  const Vector least = hn::Set(kTag, offset.zeros_too ? -1.0F : 0.0F);
  for (int i = 0; i < kTile; i += kLanes) {
    if (!has(live, i / kSegment)) continue;
    const Complex value = load(tile, i);
    const Complex centred = sub(value, dc);
    const auto present = hn::Gt(absolute_sum(value), least);
    store({hn::IfThenElseZero(present, centred.re), hn::IfThenElseZero(present, centred.im)}, tile,
          i);
  }
}

void measure_tile(Planar tile, std::uint64_t live, Planar out, pulse::TileNoise& noise) {
  SegmentPowers powers{};
  for (int segment = 0; segment < kTileSegments; ++segment)
    powers[segment] = segment_power(tile, segment);
  const QuietSegments quiet = quiet_segments(powers, live);
  noise.samples = static_cast<float>(quiet.count * kSegment);
  noise.power = 0;
  if (quiet.count == 0) return;

  Vector squares = hn::Zero(kTag);
  Vector cubes = hn::Zero(kTag);
  const float gain = 1 / std::sqrt(quiet.power);
  for (int i = 0; i < kTile; i += kLanes) {
    const Complex value =
        scale(load(tile, i), hn::Set(kTag, has(quiet.mask, i / kSegment) ? gain : 0));
    store(value, out, i);
    const Vector power = hn::Min(norm(value), hn::Set(kTag, pulse::kLoudestNoise));
    const Vector square = hn::Mul(power, power);
    squares = hn::Add(squares, square);
    cubes = hn::MulAdd(square, power, cubes);
  }
  pulse::finish_moments(quiet.power, quiet.mask, sum_of(squares), sum_of(cubes), powers.data(),
                        noise);
}

void scale_by(Planar x, float gain, std::int64_t size) {
  for (std::int64_t i = 0; i < size; i += kLanes)
    store(scale(load(x, i), hn::Set(kTag, gain)), x, i);
}

void weigh(Planar x, const float* gains, Planar out, std::int64_t size) {
  for (std::int64_t i = 0; i < size; i += kLanes)
    store(scale(load(x, i), hn::LoadU(kTag, gains + i)), out, i);
}

void blend_bands(float* total, float keep, const float* part, float take) {
  for (int i = 0; i < pulse::kNoiseBands; i += kLanes) {
    const Vector taken = hn::Mul(hn::LoadU(kTag, part + i), hn::Set(kTag, take));
    hn::StoreU(hn::MulAdd(hn::LoadU(kTag, total + i), hn::Set(kTag, keep), taken), kTag, total + i);
  }
}

void fill_dedispersion(double dm, const double* turns, Planar out, std::int64_t size) {
  for (std::int64_t i = 0; i < size; ++i) out.re[i] = pulse::dedispersion_half_turns(dm, turns[i]);
  for (std::int64_t i = 0; i < size; i += kLanes) {
    const Vector angle =
        hn::Mul(hn::LoadU(kTag, out.re + i), hn::Set(kTag, std::numbers::pi_v<float>));
    store({hn::Cos(kTag, angle), hn::Sin(kTag, angle)}, out, i);
  }
}

/// One level of one trial.
struct Offers {
  const pulse::Cells& cells;
  int level;
  float least;
  int trial;
  pulse::Slot* slots;
  bool any = false;

  HWY_INLINE void test(Vector sums, int first) {
    if (HWY_UNLIKELY(!hn::AllFalse(kTag, hn::Ge(sums, hn::Set(kTag, least))))) compete(sums, first);
  }

  /// Beside a strong pulse every trial is over the threshold, but few beat what the slots hold.
  HWY_NOINLINE void compete(Vector sums, int first) {
    const int shift = pulse::step_shift(level);
    const int last = std::min(first + static_cast<int>(kLanes) - 1, (cells.hop - 1) >> shift);
    if (first > last) return;
    const int apart = pulse::group_shift(level) - shift;
    const pulse::Slot* const own = slots + cells.first_slot[level];
    const Vector window = hn::Iota(kTag, 0);
    for (int group = first >> apart; group <= last >> apart; ++group) {
      const pulse::Slot held = __atomic_load_n(own + group, __ATOMIC_RELAXED);
      const float bar = std::max(least, same_bits<float>(static_cast<std::uint32_t>(held >> 32)));
      const auto edge = [&](int of) HWY_ATTR {
        return hn::Set(kTag, static_cast<float>((of << apart) - first));
      };
      const auto inside = hn::And(hn::Ge(window, edge(group)), hn::Lt(window, edge(group + 1)));
      if (!hn::AllFalse(kTag, hn::And(inside, hn::Ge(sums, hn::Set(kTag, bar)))))
        return offer(sums, first);
    }
  }

  /// A vector's windows lie in at most a few groups, and only the best of each is offered.
  HWY_NOINLINE void offer(Vector sums, int first) {
    float values[kLanes];
    hn::StoreU(sums, kTag, values);
    pulse::Slot best = 0;
    for (int i = 0; i < kLanes; ++i) {
      const std::int64_t wide_start = std::int64_t{first + i} << pulse::step_shift(level);
      if (wide_start >= cells.hop) break;
      const auto start = static_cast<int>(wide_start);
      if (values[i] >= least)
        best = std::max(best, pulse::Cells::pack(level, start, trial, values[i]));
      const int next = start + (1 << pulse::step_shift(level));
      if (best == 0 || (i + 1 < kLanes && next < cells.hop &&
                        cells.slot_of(level, next) == cells.slot_of(level, start)))
        continue;
      const std::atomic_ref slot(slots[cells.slot_of(level, start)]);
      pulse::Slot held = slot.load(std::memory_order_relaxed);
      while (held < best && !slot.compare_exchange_weak(held, best, std::memory_order_relaxed)) {
      }
      best = 0;
      any = true;
    }
  }
};

bool co_add(float* power, const pulse::Cells& cells, const pulse::Gate& gate, int trial,
            pulse::Slot* slots) {
  Offers offers{cells, 0, gate.least[0], trial, slots};
  for (int i = 0; i < cells.hop && cells.min_level == 0; i += kLanes)
    offers.test(hn::LoadU(kTag, power + i), i);
  for (int level = 1; level <= cells.max_level; ++level) {
    offers.level = level;
    offers.least = gate.least[level];
    // `power` holds the sums of half windows. Every other window is a half window of the next
    // level.
    const int halves = cells.span() >> (level - 1);
    for (int i = 0; i < halves; i += 2 * kLanes) {
      const Vector low = hn::Add(hn::LoadU(kTag, power + i), hn::LoadU(kTag, power + i + 1));
      const Vector high =
          hn::Add(hn::LoadU(kTag, power + i + kLanes), hn::LoadU(kTag, power + i + kLanes + 1));
      offers.test(low, i);
      offers.test(high, i + static_cast<int>(kLanes));
#if HWY_TARGET == HWY_SCALAR
      hn::StoreU(low, kTag, power + i / 2);
#else
      hn::StoreU(hn::ConcatEven(kTag, high, low), kTag, power + i / 2);
#endif
    }
  }
  return offers.any;
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(survey_tile);
HWY_EXPORT(centre_tile);
HWY_EXPORT(measure_tile);
HWY_EXPORT(scale_by);
HWY_EXPORT(weigh);
HWY_EXPORT(blend_bands);
HWY_EXPORT(fill_dedispersion);
HWY_EXPORT(co_add);

pulse::TileSurvey survey_tile(Planar tile, float nearest_to_zero, std::uint64_t& live) {
  return HWY_DYNAMIC_DISPATCH(survey_tile)(tile, nearest_to_zero, live);
}
void centre_tile(Planar tile, pulse::TileOffset offset, std::uint64_t live) {
  HWY_DYNAMIC_DISPATCH(centre_tile)(tile, offset, live);
}
void measure_tile(Planar tile, std::uint64_t live, Planar quiet, pulse::TileNoise& noise) {
  HWY_DYNAMIC_DISPATCH(measure_tile)(tile, live, quiet, noise);
}
void scale_by(Planar x, float gain, std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(scale_by)(x, gain, size);
}
void weigh(Planar x, const float* gains, Planar out, std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(weigh)(x, gains, out, size);
}
void blend_bands(float* total, float keep, const float* part, float take) {
  HWY_DYNAMIC_DISPATCH(blend_bands)(total, keep, part, take);
}
void fill_dedispersion(double dm, const double* turns, Planar out, std::int64_t size) {
  HWY_DYNAMIC_DISPATCH(fill_dedispersion)(dm, turns, out, size);
}
bool co_add(float* power, const pulse::Cells& cells, const pulse::Gate& gate, int trial,
            pulse::Slot* slots) {
  return HWY_DYNAMIC_DISPATCH(co_add)(power, cells, gate, trial, slots);
}

}  // namespace chirpd::dsp::cpu
#endif
