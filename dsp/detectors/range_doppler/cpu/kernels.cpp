#include "dsp/detectors/range_doppler/cpu/kernels.hpp"

#include <algorithm>
#include <numbers>

#include "dsp/core/fft_lengths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/range_doppler/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

template <class T, bool kBigEndian>
bool decode_all(const std::byte* HWY_RESTRICT from, int count, float* HWY_RESTRICT to) {
  int large = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    to[i] = decode_component<T>(from + i * sizeof(T), kBigEndian);
    if constexpr (std::is_floating_point_v<T>) large |= fabsf(to[i]) <= kLargestSample ? 0 : 1;
  }
  return large == 0;
}

bool decode_pulse(const radar::PulseOrder& order, const std::byte* pulse, float* components) {
  return with_component_type(order.format, [&](auto type) {
    using T = decltype(type);
    return order.format.big_endian ? decode_all<T, true>(pulse, order.components(), components)
                                   : decode_all<T, false>(pulse, order.components(), components);
  });
}

/// [point][re, im][lane], as LaneFft takes them.
HWY_INLINE Planar points_at(float* memory) { return {memory, memory + kLanes}; }
constexpr std::int64_t kPoint = 2 * kLanes;

HWY_INLINE Complex each_lane(std::complex<float> value) {
  return {hn::Set(kTag, value.real()), hn::Set(kTag, value.imag())};
}

/// A column as blanking.hpp describes it, for one thread.
struct LoneColumn {
  Planar first;
  std::int64_t step;
  int pulses;

  template <class Visit>
  void each(Visit visit) const {
    for (int p = 0; p < pulses; ++p) visit(Sample{first.re[p * step], first.im[p * step]});
  }
  static void add(float& /*a*/, float& /*b*/, float& /*c*/) {}
  static void join(radar::Spread& /*spread*/) {}
  static bool any(bool value) { return value; }
};

int blank_column(const radar::Blanking& blanking, LoneColumn column) {
  const radar::Clip clip = blanking.find_clip(column, true);
  int blanked = 0;
  for (int p = 0; p < column.pulses; ++p) {
    float& re = column.first.re[p * column.step];
    float& im = column.first.im[p * column.step];
    if (!blanking.blanks(clip, {re, im})) continue;
    re = clip.centre.re;
    im = clip.centre.im;
    ++blanked;
  }
  return blanked;
}

/// Blanking::has_burst for a vector of columns, and then the rest for those that have one.
int blank_bursts(const DopplerTransform& plan, Planar in, std::int64_t step, int columns) {
  const Vector share = hn::Set(kTag, 1 / static_cast<float>(plan.pulses));
  Complex centre{hn::Zero(kTag), hn::Zero(kTag)};
  for (int p = 0; p < plan.pulses; ++p) centre = add(centre, load(in, p * step));
  centre = scale(centre, share);
  Vector distances = hn::Zero(kTag);
  Vector farthest = hn::Zero(kTag);
  Vector second = hn::Zero(kTag);
  for (int p = 0; p < plan.pulses; ++p) {
    const Complex apart = sub(load(in, p * step), centre);
    const Vector distance = hn::Add(hn::Abs(apart.re), hn::Abs(apart.im));
    distances = hn::Add(distances, distance);
    second = hn::Max(second, hn::Min(farthest, distance));
    farthest = hn::Max(farthest, distance);
  }
  const Vector limit =
      hn::Max(hn::Mul(hn::Mul(distances, share), hn::Set(kTag, plan.blanking.ratio)),
              hn::Set(kTag, plan.blanking.least));
  const Vector outlier =
      hn::Max(second, hn::Mul(farthest, hn::Set(kTag, plan.blanking.lone_weight)));
  std::uint8_t mask[8] = {};
  hn::StoreMaskBits(kTag, hn::And(hn::Gt(outlier, limit), hn::FirstN(kTag, columns)), mask);
  int blanked = 0;
  for (unsigned left = mask[0]; left != 0; left &= left - 1) {
    const int lane = std::countr_zero(left);
    blanked += blank_column(plan.blanking, {{in.re + lane, in.im + lane}, step, plan.pulses});
  }
  return blanked;
}

/// Takes the weighted mean from the pulses, and leaves 0 for a value that was lost. The mean is
/// taken from the first pulse's value, so that pulses that are all the same leave exact zeros.
void remove_mean(const DopplerTransform& plan, Planar in, std::int64_t step, Planar out) {
  const Vector least = hn::Set(kTag, plan.zero_is_lost ? 0.0F : -1.0F);
  const auto unless_lost = [&](Complex x, float value) HWY_ATTR {
    return hn::IfThenElseZero(hn::Gt(hn::Add(hn::Abs(x.re), hn::Abs(x.im)), least),
                              hn::Set(kTag, value));
  };
  const Complex origin = load(in, 0);
  Complex mean{hn::Zero(kTag), hn::Zero(kTag)};
  Vector total = hn::Set(kTag, 1e-30F);
  for (int p = 0; p < plan.pulses; ++p) {
    const Complex x = load(in, p * step);
    const Vector weight = unless_lost(x, plan.taps[p]);
    mean = add(mean, scale(sub(x, origin), weight));
    total = hn::Add(total, weight);
  }
  mean = {hn::Div(mean.re, total), hn::Div(mean.im, total)};
  for (int p = 0; p < plan.pulses; ++p) {
    const Complex x = load(in, p * step);
    store(scale(sub(sub(x, origin), mean), unless_lost(x, 1)), out, p * kPoint);
  }
}

void filter_and_window(const DopplerTransform& plan, Planar in, std::int64_t step, Vector factor,
                       Planar out) {
  if (plan.clutter != Clutter::none) {
    remove_mean(plan, in, step, out);
    in = out;
    step = kPoint;
  }
  for (int round = 0; round < radar::differences(plan.clutter); ++round) {
    for (int p = 0; p + 1 < plan.pulses; ++p) {
      store(sub(load(out, (p + 1) * kPoint), load(out, p * kPoint)), out, p * kPoint);
    }
  }
  for (int p = 0; p < plan.pulses; ++p) {
    store(scale(load(in, p * step), hn::Mul(factor, hn::Set(kTag, plan.taps[p]))), out, p * kPoint);
  }
}

/// With c the chirp, the transform is c · ((x · c) convolved with conj(c)). The first factor turns
/// all of a bin's samples by one angle, which no power shows, and is left out.
void convolve(const DopplerTransform& plan, float* points, float* result) {
  const std::vector<std::int32_t>& place = plan.fft->place;
  const std::int64_t length = std::ssize(place);
  const Planar first = points_at(points);
  for (int p = 0; p < plan.pulses; ++p) {
    store(mul(load(first, p * kPoint), each_lane(plan.chirp[p])), first, p * kPoint);
  }
  std::fill(points + plan.pulses * kPoint, points + length * kPoint, 0.0F);
  plan.fft->forward(points);
  for (std::int64_t k = 0; k < length; ++k) {
    store(mul(load(first, place[k] * kPoint), each_lane(plan.chirp_filter[k])),
          points_at(result).swapped(), k * kPoint);
  }
  plan.fft->forward(result);
}

int transform_pulses(const DopplerTransform& plan, Planar first, std::int64_t step,
                     const float* sample_taps, int count, float* scratch) {
  int blanked = 0;
  for (int at = 0; at < count; at += kLanes) {
    const Planar samples{first.re + at, first.im + at};
    if (plan.blanking.ratio > 0) blanked += blank_bursts(plan, samples, step, count - at);
    Planar bins = points_at(scratch);
    filter_and_window(plan, samples, step, hn::LoadU(kTag, sample_taps + at), bins);
    if (!plan.chirp.empty()) {
      float* result = scratch + std::ssize(plan.fft->place) * kPoint;
      convolve(plan, scratch, result);
      bins = points_at(result).swapped();
    } else if (plan.fft) {
      plan.fft->forward(scratch);
    }
    for (int k = 0; k < plan.pulses; ++k) {
      store(load(bins, plan.fft ? plan.fft->place[k] * kPoint : 0), samples, k * step);
    }
  }
  return blanked;
}

Sample inner_product(Planar a, Planar b, int count) {
  Complex along{hn::Zero(kTag), hn::Zero(kTag)};
  Complex across = along;
  int n = 0;
  for (; n + kLanes <= count; n += kLanes) {
    const Complex x{hn::LoadU(kTag, a.re + n), hn::LoadU(kTag, a.im + n)};
    const Complex y{hn::LoadU(kTag, b.re + n), hn::LoadU(kTag, b.im + n)};
    along = {hn::MulAdd(x.re, y.re, along.re), hn::MulAdd(x.im, y.im, along.im)};
    across = {hn::MulAdd(x.re, y.im, across.re), hn::MulAdd(x.im, y.re, across.im)};
  }
  Sample sum{hn::GetLane(hn::SumOfLanes(kTag, hn::Add(along.re, along.im))),
             hn::GetLane(hn::SumOfLanes(kTag, hn::Sub(across.im, across.re)))};
  for (; n < count; ++n) {
    sum.re += a.re[n] * b.re[n] + a.im[n] * b.im[n];
    sum.im += a.im[n] * b.re[n] - a.re[n] * b.im[n];
  }
  return sum;
}

void tune_weights(const radar::Gather& gather, const radar::Tuning& tuning, float* weights) {
  // In double, so that the steps' rounding does not add up along a long row.
  const auto step =
      std::polar(1.0, -2 * std::numbers::pi * (tuning.cell + 1.0 * tuning.offset) / gather.samples);
  std::complex<double> stride = 1;
  float re[kLanes];
  float im[kLanes];
  for (int lane = 0; lane < kLanes; ++lane, stride *= step) {
    re[lane] = static_cast<float>(stride.real());
    im[lane] = static_cast<float>(stride.imag());
  }
  const Complex lanes = load({re, im}, 0);
  std::complex<double> first = 1;
  for (int n = 0; n < gather.length; n += kLanes, first *= stride) {
    const Complex tone = mul(lanes, each_lane(std::complex<float>(first)));
    for (int kind = 0; kind < 2; ++kind) {
      const float* table = gather.weights + 2 * kind * gather.pitch + n;
      float* to = weights + 2 * kind * gather.pitch;
      store(mul(tone, {hn::LoadU(kTag, table), hn::LoadU(kTag, table + gather.pitch)}),
            {to, to + gather.pitch}, n);
    }
  }
}

radar::Snapshot weigh_row(const radar::Gather& gather, const radar::Tuning& tuning, Planar row,
                          const float* weights) {
  const Vector zero = hn::Zero(kTag);
  // [kind][times the weights' real part, times their imaginary part].
  Complex sums[2][2] = {{{zero, zero}, {zero, zero}}, {{zero, zero}, {zero, zero}}};
  const auto add_products = [&](Complex x, int n) HWY_ATTR {
    for (int i = 0; i < 4; ++i) {
      const Vector weight = hn::LoadU(kTag, weights + i * gather.pitch + n);
      Complex& sum = sums[i / 2][i % 2];
      sum = {hn::MulAdd(x.re, weight, sum.re), hn::MulAdd(x.im, weight, sum.im)};
    }
  };
  int n = tuning.first;
  for (; n + kLanes <= tuning.end; n += kLanes) add_products(load(row, tuning.start + n), n);
  if (n < tuning.end) {
    const auto inside = hn::FirstN(kTag, tuning.end - n);
    const Complex x = load(row, tuning.start + n);
    add_products({hn::IfThenElseZero(inside, x.re), hn::IfThenElseZero(inside, x.im)}, n);
  }
  const Complex cell = add_j(sums[0][0], sums[0][1]);
  const Complex spare = add_j(sums[1][0], sums[1][1]);
  return {{sum_of(cell.re), sum_of(cell.im)}, {sum_of(spare.re), sum_of(spare.im)}};
}

int strongest_beam(const radar::Array& array, const radar::Phasor* values) {
  constexpr int kVectors = 4;
  static_assert(radar::Array::kBeamBlock % (kVectors * kLanes) == 0);
  const Vector zero = hn::Zero(kTag);
  Vector highest = zero;
  Vector where = zero;
  for (int first = 0; first < array.beams; first += kVectors * kLanes) {
    Complex sums[kVectors] = {{zero, zero}, {zero, zero}, {zero, zero}, {zero, zero}};
    const float* weights = array.weights_of(first);
    for (int i = 0; i < array.size; ++i, weights += 2 * radar::Array::kBeamBlock) {
      const Complex x = each_lane({values[i].re, values[i].im});
      for (int v = 0; v < kVectors; ++v) {
        const Vector re = hn::LoadU(kTag, weights + v * kLanes);
        const Vector im = hn::LoadU(kTag, weights + v * kLanes + radar::Array::kBeamBlock);
        sums[v] = {hn::NegMulAdd(x.im, im, hn::MulAdd(x.re, re, sums[v].re)),
                   hn::MulAdd(x.im, re, hn::MulAdd(x.re, im, sums[v].im))};
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      const Vector power = norm(sums[v]);
      where = hn::IfThenElse(hn::Gt(power, highest),
                             hn::Iota(kTag, static_cast<float>(first + v * kLanes)), where);
      highest = hn::Max(highest, power);
    }
  }
  return static_cast<int>(
      highest_of(hn::IfThenElseZero(hn::Eq(highest, hn::MaxOfLanes(kTag, highest)), where)));
}

/// Sums each range's weighted cells over the CFAR's Doppler bins: those beyond the guard, and all.
void sum_columns(const radar::Map& map, int doppler, float* outer, float* all) {
  const radar::AxisRules& range = map.rules.range;
  const radar::AxisRules& bins = map.rules.doppler;
  const float* rows[4 * kMaxCfarCells + 1];
  float weights[4 * kMaxCfarCells + 1];
  // From the outside in, so that the outer sum is a stage of the whole one.
  const int count = 2 * bins.reach() + 1;
  for (int i = 0; i < count; ++i) {
    const int along = (bins.reach() - i / 2) * (i % 2 == 0 ? 1 : -1);
    const int bin = wrap_once(doppler + along, bins.size);
    rows[i] = map.row(bin);
    weights[i] = bins.weight[bin];
  }
  for (int r = range.first; r <= range.last; r += kLanes) {
    const Vector weight =
        hn::IfThenElseZero(hn::FirstN(kTag, range.last + 1 - r), hn::LoadU(kTag, range.weight + r));
    Vector sum = hn::Zero(kTag);
    for (int i = 0; i < count; ++i) {
      if (i == 2 * bins.train) hn::StoreU(hn::Mul(sum, weight), kTag, outer + r);
      sum = hn::MulAdd(hn::LoadU(kTag, rows[i] + r), hn::Set(kTag, weights[i]), sum);
    }
    hn::StoreU(hn::Mul(sum, weight), kTag, all + r);
  }
}

/// The screen's level for a vector of cells, from their places among the sums of sum_columns().
HWY_INLINE Vector screening_level(const radar::Rules& rules, const float* outer, const float* all) {
  const radar::AxisRules& range = rules.range;
  Vector nearer = hn::Zero(kTag);
  Vector farther = hn::Zero(kTag);
  if (rules.cfar == Cfar::os) return nearer;
  const auto add_columns = [&](const float* sums, int away) HWY_ATTR {
    nearer = hn::Add(nearer, hn::LoadU(kTag, sums - away * range.stride));
    farther = hn::Add(farther, hn::LoadU(kTag, sums + away * range.stride));
  };
  if (rules.strips == 0) {
    for (int away = 1; away <= range.reach(); ++away)
      add_columns(away > range.guard ? all : outer, away);
    if (rules.cfar == Cfar::so) nearer = farther = hn::Min(nearer, farther);
    return hn::Mul(hn::Add(nearer, farther), hn::Set(kTag, radar::screening_scale(rules)));
  }
  const Vector none = hn::Set(kTag, FLT_MAX);
  Vector least = none;
  for (int strip = 0, away = range.guard; strip < rules.strips; ++strip) {
    nearer = farther = hn::Zero(kTag);
    for (int i = 0; i < rules.strip_width; ++i) add_columns(all, ++away);
    least = hn::Min(least, hn::Min(nearer, farther));
  }
  return hn::IfThenElseZero(hn::Lt(least, none),
                            hn::Mul(least, hn::Set(kTag, radar::strip_scale(rules))));
}

int screen_row(const radar::Map& map, int doppler, float* scratch, int* ranges) {
  const radar::Rules& rules = map.rules;
  const radar::AxisRules& range = rules.range;
  const bool ordered = rules.cfar == Cfar::os;
  float* outer = scratch + range.reach() * range.stride;
  float* all = outer + screen_scratch_floats(range) / 2;
  if (!ordered) sum_columns(map, doppler, outer, all);
  if (rules.strips > 0) {  // A strip that runs off the searched ranges does not count.
    std::fill(all - range.reach() * range.stride, all + range.first, FLT_MAX);
    std::fill_n(all + range.last + 1, range.reach() * range.stride, FLT_MAX);
  }

  const float* row = map.row(doppler);
  const float* const rows[3] = {map.row(wrap_once(doppler - 1, rules.doppler.size)), row,
                                map.row(wrap_once(doppler + 1, rules.doppler.size))};
  const float row_factor = rules.doppler.weight[doppler] / rules.doppler.threshold[doppler];
  int found = 0;
  for (int r = range.first; r <= range.last; r += kLanes) {
    const Vector power = hn::LoadU(kTag, row + r);
    const Vector highest_level = hn::Div(
        hn::Mul(power, hn::Mul(hn::LoadU(kTag, range.weight + r), hn::Set(kTag, row_factor))),
        hn::LoadU(kTag, range.threshold + r));
    auto hits = hn::Gt(highest_level, screening_level(rules, outer + r, all + r));
    if (hn::AllFalse(kTag, hits)) continue;
    for (const float* near : rows) {
      for (int i = -1; i <= 1; ++i) {
        hits = hn::And(hits, hn::Ge(power, hn::Mul(hn::LoadU(kTag, near + r + i),
                                                   hn::Set(kTag, radar::kImageShare))));
      }
    }
    std::uint8_t mask[8] = {};
    hn::StoreMaskBits(kTag, hits, mask);
    for (unsigned left = mask[0]; left != 0; left &= left - 1) {
      const int cell = r + std::countr_zero(left);
      if (cell > range.last) break;
      const float level = row[cell] * range.weight[cell] * row_factor / range.threshold[cell];
      if (!ordered || radar::order_may_be_below(map, cell, doppler, level)) ranges[found++] = cell;
    }
  }
  return found;
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {
namespace {

std::int64_t transform_length(int pulses) {
  return pulses == 1 || LaneFft::supports(pulses) ? pulses : fast_length_at_least(2 * pulses - 1);
}

}  // namespace

HWY_EXPORT(decode_pulse);
HWY_EXPORT(transform_pulses);
HWY_EXPORT(inner_product);
HWY_EXPORT(tune_weights);
HWY_EXPORT(weigh_row);
HWY_EXPORT(strongest_beam);
HWY_EXPORT(screen_row);

bool decode_pulse(const radar::PulseOrder& order, const std::byte* pulse, float* components) {
  return HWY_DYNAMIC_DISPATCH(decode_pulse)(order, pulse, components);
}

DopplerTransform::DopplerTransform(const std::vector<float>& pulse_taps, Clutter filter,
                                   bool skip_zeros, const radar::Blanking& bursts)
    : pulses(static_cast<int>(pulse_taps.size())),
      clutter(filter),
      zero_is_lost(skip_zeros),
      blanking(bursts),
      taps(pulse_taps) {
  const std::int64_t length = transform_length(pulses);
  if (length > 1) fft.emplace(length);
  if (length == pulses) return;
  const Floats values(2 * padded(length));
  const Planar response = Planar::at(values.data(), length);
  for (std::int64_t n = 0; n < pulses; ++n) {
    const double half_turns = static_cast<double>(n * n % (2 * pulses)) / pulses;
    chirp.emplace_back(std::polar(1.0, -std::numbers::pi * half_turns));
    for (const std::int64_t at : {n, (length - n) % length}) {
      response.re[at] = chirp.back().real() / static_cast<float>(length);
      response.im[at] = -chirp.back().imag() / static_cast<float>(length);
    }
  }
  Fft(length).forward(response, {}, response, Floats(Fft::scratch_floats(length)).data());
  for (std::int64_t k = 0; k < length; ++k)
    chirp_filter.emplace_back(response.re[k], response.im[k]);
}

std::int64_t DopplerTransform::scratch_floats(int pulses) {
  return 4 * kMaxLanes * transform_length(pulses);
}

int DopplerTransform::run(Planar first, std::int64_t step, const float* sample_taps, int count,
                          float* scratch) const {
  return HWY_DYNAMIC_DISPATCH(transform_pulses)(*this, first, step, sample_taps, count, scratch);
}

Sample inner_product(Planar a, Planar b, int count) {
  return HWY_DYNAMIC_DISPATCH(inner_product)(a, b, count);
}

void tune_weights(const radar::Gather& gather, const radar::Tuning& tuning, float* weights) {
  HWY_DYNAMIC_DISPATCH(tune_weights)(gather, tuning, weights);
}

radar::Snapshot weigh_row(const radar::Gather& gather, const radar::Tuning& tuning, Planar row,
                          const float* weights) {
  return HWY_DYNAMIC_DISPATCH(weigh_row)(gather, tuning, row, weights);
}

int strongest_beam(const radar::Array& array, const radar::Phasor* values) {
  return HWY_DYNAMIC_DISPATCH(strongest_beam)(array, values);
}

std::int64_t screen_scratch_floats(const radar::AxisShape& range) {
  return 2 * padded(range.size + 2 * range.reach() * range.stride);
}

int screen_row(const radar::Map& map, int doppler, float* scratch, int* ranges) {
  return HWY_DYNAMIC_DISPATCH(screen_row)(map, doppler, scratch, ranges);
}

}  // namespace chirpd::dsp::cpu
#endif
