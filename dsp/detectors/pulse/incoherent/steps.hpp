#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>

#include "dsp/detectors/pulse/incoherent/arrays.hpp"
#include "dsp/front/decode.hpp"
#include "dsp/front/median.hpp"

// The arithmetic that both back ends run, once for each x and y of a grid, in any order.
namespace chirpd::dsp::incoherent {

CHIRPD_HOST_DEVICE bool is_there(float power) { return fabsf(power) < INFINITY; }

/// Counts one more, and returns the count before.
CHIRPD_HOST_DEVICE int count_up(int& count) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&count, 1);
#else
  return std::atomic_ref(count).fetch_add(1, std::memory_order_relaxed);
#endif
}

/// A value of a power spectrum. An unsigned one counts from 0.
template <class T>
CHIRPD_HOST_DEVICE float decode_power(const std::byte* at, bool big_endian) {
  const float value = decode_component<T>(at, big_endian);
  return fabsf(value) <= 1e30F ? value + (std::is_unsigned_v<T> ? 1.0F : 0.0F) : NAN;
}

/// x is a part of the band, and y a spectrum after `first`.
struct SumPowers {
  std::int64_t first;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const float* powers = a.spectrum(first + y);
    float total = 0;
    for (int c = x * a.channels / kParts; c < (x + 1) * a.channels / kParts; ++c)
      total += is_there(powers[c]) ? powers[c] : 0;
    a.totals[std::int64_t{a.row_of(first + y)} * kParts + x] = total != 0 ? total : NAN;
  }
};

/// Marks the spectra in which a third of the band's parts are 2.5 deviations high, by the quieter
/// half of their slice, and those that adjoin them while two are. x is a run after spectrum
/// `first`.
struct MarkLoud {
  std::int64_t first;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int /*y*/) const {
    const int row = a.row_of(first + std::int64_t{x} * kRun);
    const float* slice = a.totals + std::int64_t{row / a.slice} * a.slice * kParts;
    const int step = a.slice / noise::kSortSize;
    float bars[kParts];
    for (int part = 0; part < kParts; ++part) {
      float picks[noise::kSortSize];
      int count = 0;
      for (int i = 0; i < noise::kSortSize; ++i) {
        // Unevenly, so as not to keep step with a radar.
        picks[count] = slice[std::int64_t{i * step + i * i / 3 % step} * kParts + part];
        count += is_there(picks[count]) ? 1 : 0;
      }
      bars[part] = INFINITY;
      if (count < kSpan) continue;
      const auto value = [&](int i) { return picks[i]; };
      const float median = noise::median_of<float>(count, value);
      const float deviation = (median - noise::lower_quartile_of<float>(count, value)) / 0.674F;
      if (deviation > 0) bars[part] = median + 2.5F * deviation;
    }
    std::uint64_t many = 0;  // A bit for each spectrum.
    std::uint64_t some = 0;
    for (int t = 0; t < kRun; ++t) {
      const float* totals = a.totals + std::int64_t{row + t} * kParts;
      int raised = 0;
      for (int part = 0; part < kParts; ++part) raised += totals[part] > bars[part] ? 1 : 0;
      many |= std::uint64_t{3 * raised > kParts} << t;
      some |= std::uint64_t{raised > 1} << t;
    }
    std::uint64_t loud = 0;
    while (loud != many) {
      loud = many;
      many |= some & (many << 1 | many >> 1);
    }
    for (int t = 0; t < kRun; ++t) a.loud[row + t] = (loud >> t & 1) != 0;
  }
};

/// Without the loud spectra. x is a channel, and y a slice after `first`.
struct MeasureSlices {
  std::int64_t first;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const float* powers = a.spectrum((first + y) * a.slice) + x;
    const bool* loud = a.loud + a.row_of((first + y) * a.slice);
    float mean = 0;
    float count = 0;
    float low = INFINITY;
    float high = -INFINITY;
    float peak = -INFINITY;
    float origin = 0;
    for (std::int64_t t = 0; t < a.slice; ++t) {
      const float power = powers[t * a.pitch];
      if (!is_there(power)) continue;
      peak = larger(peak, power);
      if (loud[t]) continue;
      if (count == 0) origin = power;
      mean += power - origin;
      count += 1;
      low = smaller(low, power);
      high = larger(high, power);
    }
    Moments& out = a.moments_of(first + y)[x];
    mean = origin + mean / larger(count, 1.0F);
    out = {mean, 0, 0, 0, 0, peak};
    if (count < 2 * kSpan || !(high - low > 1e-36F)) return;
    const float scale = 1 / (high - low);  // Cubes of powers would overflow.
    const auto value_at = [&](std::int64_t t) {
      return is_there(powers[t * a.pitch]) && !loud[t] ? (powers[t * a.pitch] - mean) * scale : 0;
    };
    float squares = 0;
    float low_squares = 0;
    for (std::int64_t t = 0; t < a.slice; ++t) {
      const float value = value_at(t);
      squares += value * value;
      low_squares += smaller(value, 0.0F) * value;
    }
    // A spike is 6 deviations high, by the values under the mean.
    const float spike = 6 * sqrtf(2 * low_squares / count);
    float kept = count;
    float moments[3] = {};
    float sum_squares = 0;
    for (std::int64_t t = 0; t < a.slice; t += kSpan) {
      float sum = 0;
      for (int i = 0; i < kSpan; ++i) {
        const float raw = value_at(t + i);
        const float value = raw <= spike ? raw : 0;
        kept -= raw <= spike ? 0.0F : 1.0F;
        sum += value;
        moments[1] += value * value;
        moments[2] += value * value * value;
      }
      moments[0] += sum;
      sum_squares += sum * sum;
    }
    const float centre = moments[0] / kept;
    const float quiet = moments[1] / kept - centre * centre;
    const float cubes = moments[2] / kept - centre * (3 * quiet + centre * centre);
    // Values of a few levels may have nothing but spikes.
    const bool flat = !(quiet > 1e-4F * moments[1] / kept);
    const float variance = flat ? squares / count : quiet;
    out = {mean,
           sqrtf(variance * kept / (kept - 1)) / scale,
           flat ? 3 : cubes / (variance * sqrtf(variance)),
           squares / count / variance,
           (sum_squares / kept - kSpan * centre * centre) / variance,
           peak};
  }
};

/// Medians over the slices on both sides, which follow a step and pass over a pulse. Earlier slices
/// stand in for those that the block cannot wait for. x is a channel, and y a slice of the block.
/// The middle one grades the channel too.
struct FindLevels {
  std::int64_t first;
  std::int64_t end;  ///< Of the slices that are measured.
  int ahead;         ///< Of the block, while the run lasts.

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    Moments near[kLevelSlices + 1];
    int count = 0;
    const std::int64_t window_end =
        first + smaller(y + kLevelSlices / 2 + 1, a.block_slices + ahead);
    for (auto slice = larger<std::int64_t>(window_end - kLevelSlices, 0);
         slice < smaller(larger<std::int64_t>(window_end, kStretchSlices), end); ++slice) {
      near[count] = a.moments_of(slice)[x];
      count += near[count].spread > 0 ? 1 : 0;
    }
    const auto median = [&](float Moments::*member) {
      if (count == 0) return 0.0F;
      return noise::median_of<float, false, kLevelSlices + 1>(
          count, [&](int i) { return near[i].*member; });
    };
    const float mean = median(&Moments::mean);
    const float spread = median(&Moments::spread);
    a.levels[y * a.channels + x] = {mean, count > 0 ? 1 / spread : 0};
    if (y != a.block_slices / 2) return;
    // A slice counts for 5 deviations at most, so one pulse is no wander.
    float wander = 0;
    for (int i = 0; i < count; ++i) {
      const float off = (near[i].mean - mean) / spread;
      wander += smaller(off * off * static_cast<float>(a.slice), 25.0F) / kLevelSlices;
    }
    a.grades[x] = {{mean, spread, median(&Moments::skew), median(&Moments::spikes),
                    median(&Moments::unrest), 0},
                   wander};
  }
};

/// x is a part of the band, and y a spectrum of the block.
struct SumParts {
  std::int64_t first;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const float* powers = a.spectrum(first + y);
    const Level* levels = a.levels + std::int64_t{y / a.slice} * a.channels;
    Part part{0, 0};
    for (int c = x * a.channels / kParts; c < (x + 1) * a.channels / kParts; ++c) {
      if (!is_there(powers[c]) || a.weights[c] * levels[c].gain == 0) continue;
      part.sum += bounded((powers[c] - levels[c].mean) * levels[c].gain, -1e9F, 1e9F);
      part.live += 1;
    }
    a.parts[std::int64_t{y} * kParts + x] = part;
  }
};

/// x is a spectrum of the block. A part that stands out from the others holds something that they
/// do not share, and counts as their median.
struct FindCommon {
  std::int64_t first;
  float skew;  ///< Of a pixel.

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int /*y*/) const {
    const Part* parts = a.parts + std::int64_t{x} * kParts;
    float means[kParts];
    int count = 0;
    for (int i = 0; i < kParts; ++i) {
      if (parts[i].live > 0) means[count++] = parts[i].sum / parts[i].live;
    }
    Common common{0, 0, 0, count > 0 && a.loud[a.row_of(first + x)], false};
    if (count > 0) {
      const float median =
          noise::median_of<float, false, kParts>(count, [&](int i) { return means[i]; });
      float scatter = 0;  // Noise gives 1 for each part.
      for (int i = 0; i < kParts; ++i) {
        constexpr int kThueMorse = 0x6996;
        const float usual = median * parts[i].live;
        const bool stands_out = fabsf(parts[i].sum - usual) > 5 * sqrtf(parts[i].live) + 4 * skew;
        const float sum = stands_out ? usual : parts[i].sum;
        common.shared += sum;
        common.other += (kThueMorse >> i & 1) != 0 ? usual - sum : sum - usual;
        common.live += parts[i].live;
        scatter += (parts[i].sum - usual) * (parts[i].sum - usual) / larger(parts[i].live, 1.0F);
      }
      common.shared /= sqrtf(common.live);
      common.other /= sqrtf(common.live);
      common.noisy = common.loud && scatter > 2.5F * static_cast<float>(count);
    }
    a.commons[x] = common;
  }
};

template <class T>
struct alignas(16) Eight {
  T at[kSpan];
};

CHIRPD_HOST_DEVICE void put(const Ring& ring, int channel, int time, const Eight<float>& pixels) {
  float* row = ring.pixels + std::int64_t{channel} * ring.pitch;
  *reinterpret_cast<Eight<float>*>(row + time) = pixels;
  if (time + ring.length < ring.pitch)
    *reinterpret_cast<Eight<float>*>(row + time + ring.length) = pixels;
}

/// 6 sigma, for a sum of `width` pixels of one channel.
CHIRPD_HOST_DEVICE float blip_threshold(int width, float skew) {
  return 6 * sqrtf(static_cast<float>(width)) + skew * 35 / 6;
}

/// Keeps the strongest of `kCount` sums of `kWidth` pixels from time `first` on, and of their
/// pairs, and so on. Returns their total.
template <int kWidth, int kCount = kSpan>
CHIRPD_HOST_DEVICE float find_blip(Eight<float> sums, int first, float skew, Peak& blip) {
  const float threshold = blip_threshold(kWidth, skew);
  for (int i = 0; i < kCount; ++i) {
    if (sums.at[i] <= blip.strength * threshold) continue;
    blip = {sums.at[i] / threshold, 0, kWidth,
            static_cast<std::uint8_t>(first + (i + 1) * kWidth - 1)};
  }
  if constexpr (kCount == 1) {
    return sums.at[0];
  } else {
    for (int i = 0; i < kCount; i += 2) sums.at[i / 2] = sums.at[i] + sums.at[i + 1];
    return find_blip<2 * kWidth, kCount / 2>(sums, first, skew, blip);
  }
}

/// Makes the residuals and the first tier. There a channel gives no more than noise could, over 1,
/// 8 or 64 spectra, so that interference in a few channels fires no DM. What is far more is a blip,
/// whose Hit has a width in spectra. x is a channel, and y a run of the block.
struct Clean {
  std::int64_t first;
  int held_block;
  int position;  ///< In the ring.
  float limit;   ///< In deviations.
  float skew;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const int start = y * kRun;
    const float* powers = a.spectrum(first + start) + x;
    const Level level = a.levels[start / a.slice * a.channels + x];
    const float gain = level.gain * a.weights[x];
    auto* residuals =
        reinterpret_cast<Eight<Residual>*>(a.residuals + held_block * a.block_residuals() +
                                           std::int64_t{x} * a.residual_pitch + start);
    const float tail = skew * (limit * limit - 1) / 6;
    const auto excess = [&](float sum, float root) {
      return (sum - bounded(sum, -limit * root, limit * root + tail)) / (root * root);
    };
    Peak blip{1, 0, 0, 0};
    Eight<float> pixels[kRun / kSpan];
    float total = 0;
    Eight<float> unlimited_sums;
    for (int i = 0; i < kRun / kSpan; ++i) {
      Eight<Residual> kept;
      float sum = 0;
      Eight<float> unlimited;
      for (int j = 0; j < kSpan; ++j) {
        const float power = powers[std::int64_t{i * kSpan + j} * a.pitch];
        const Cut cut = a.cuts[start + i * kSpan + j];
        const bool live = is_there(power) && gain > 0;
        const float pixel =
            cut.gain * (bounded((power - level.mean) * gain, -1e9F, 1e9F) - cut.always);
        kept.at[j] = to_residual(live && cut.gain > 0 ? pixel : 0);
        unlimited.at[j] = live && cut.searched ? pixel - cut.in_search : 0;
        sum += pixels[i].at[j] = bounded(unlimited.at[j], -limit, limit + tail);
      }
      residuals[i] = kept;
      unlimited_sums.at[i] = find_blip<1>(unlimited, i * kSpan, skew, blip);
      const float over = excess(sum, 2.8284271F);
      for (float& pixel : pixels[i].at) pixel -= over;
      total += sum - kSpan * over;
    }
    find_blip<kSpan>(unlimited_sums, 0, skew, blip);
    if (blip.strength > 1)
      a.hits[count_up(a.tally->hits)] = {y, x, blip, 1, blip_threshold(blip.width, skew)};
    const float over = excess(total, 8);
    for (int i = 0; i < kRun / kSpan; ++i) {
      for (float& pixel : pixels[i].at) pixel -= over;
      put(a.tiers[0].ring, x, position + start + i * kSpan, pixels[i]);
    }
  }
};

/// Adds pairs of pixels into the next tier. x is a span there, and y a channel.
struct Halve {
  Ring from;
  int from_position;
  Ring to;
  int to_position;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& /*a*/, int x, int y) const {
    const auto* pairs = reinterpret_cast<const Eight<float>*>(
        from.pixels + std::int64_t{y} * from.pitch + from_position + std::int64_t{2} * kSpan * x);
    const Eight<float> both[2] = {pairs[0], pairs[1]};
    Eight<float> sums;
    for (int i = 0; i < kSpan; ++i)
      sums.at[i] = both[i / 4].at[2 * i % kSpan] + both[i / 4].at[2 * i % kSpan + 1];
    put(to, y, to_position + kSpan * x, sums);
  }
};

/// The boxcars that end in the second of two spans, each times its scale.
struct Boxcars {
  CHIRPD_HOST_DEVICE Boxcars(const float* spans, const Gate& gate) {
    const float* x = static_cast<const float*>(__builtin_assume_aligned(spans, 16)) + kSpan;
    for (int i = 0; i < kSpan; ++i) {
      const float two = x[i] + x[i - 1];
      const float three = two + x[i - 2];
      const float four = three + x[i - 3];
      const float six = four + (x[i - 4] + x[i - 5]);
      sums[0][i] = x[i] * gate.scales[0];
      sums[1][i] = two * gate.scales[1];
      sums[2][i] = three * gate.scales[2];
      sums[3][i] = four * gate.scales[3];
      sums[4][i] = six * gate.scales[4];
      sums[5][i] = (six + (x[i - 6] + x[i - 7])) * gate.scales[5];
    }
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE bool any_over(float least) const {
    int over = 0;
    for (int i = 0; i < kSpan; ++i) {
      const float narrow = larger(larger(sums[0][i], sums[1][i]), sums[2][i]);
      over |= larger(larger(narrow, sums[3][i]), larger(sums[4][i], sums[5][i])) > least ? 1 : 0;
    }
    return over != 0;
  }

  float sums[kWidths][kSpan];
};

/// The tables of one chunk of a tier, from some group on.
struct Groups {
  const RowGroup* groups;
  const Row* rows;
  PartVariance* variances;
  int first;
  int cells;  ///< Of a row.
  int pitch;
  int shift;

  [[nodiscard]] CHIRPD_HOST_DEVICE int units() const { return divide_up(cells, int{kRowUnit}); }
  [[nodiscard]] CHIRPD_HOST_DEVICE const float* row(const Arrays& a, int index) const {
    return a.outer_rows + std::int64_t{index} * pitch;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Probe* probes(const Arrays& a, int group) const {
    return a.probes + std::int64_t{group} * units();
  }
  /// In a boxcar of a group.
  [[nodiscard]] CHIRPD_HOST_DEVICE double pixels(const Arrays& a, int group, int index) const {
    const Channels own = groups[group].channels;
    return 1.0 * larger(a.live_under[own.end] - a.live_under[own.first], 1) *
           (boxcar_width(index) << shift);
  }
};

/// Measures the noise of a chunk. x is a unit of a row, and y a group.
struct ProbeNoise {
  Groups in;
  float least;  ///< Squares count from here on. At 0, sums of lost pixels do not.

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const RowGroup group = in.groups[in.first + y];
    const Gate gate = a.gates[in.first + y];
    constexpr int kLanes = 4;  // Sums that a CPU makes side by side.
    float squares[kWidths][kLanes] = {};
    int counts[kWidths][kLanes] = {};
    for (int row = group.rows - 1; row >= 0; row -= kProbeTrials) {
      for (int time = x * kRowUnit; time < smaller((x + 1) * kRowUnit, in.cells); time += kSpan) {
        const Boxcars boxcars(in.row(a, group.first_row + row) + time, gate);
        for (int width = 0; width < kWidths; ++width) {
          for (int i = 0; i < kSpan; i += kLanes) {
            for (int lane = 0; lane < kLanes; ++lane) {
              const float square = boxcars.sums[width][i + lane] * boxcars.sums[width][i + lane];
              squares[width][lane] += square < 1 ? square : 0;
              counts[width][lane] += (square < 1 ? 1 : 0) & (square > least ? 1 : 0);
            }
          }
        }
      }
    }
    Probe probe{};
    for (int width = 0; width < kWidths; ++width) {
      for (int lane = 0; lane < kLanes; ++lane) {
        probe.squares[width] += squares[width][lane];
        probe.count[width] += static_cast<float>(counts[width][lane]);
      }
    }
    in.probes(a, in.first + y)[x] = probe;
  }
};

/// Sets the trims of the parts of the band, once the whole band has its variances. x is a boxcar,
/// and y a group.
struct TrimParts {
  Groups in;
  bool forget;  ///< All that was measured.
  bool again;   ///< In the same block.

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const int index = in.first + y;
    PartVariance& own = in.variances[index * kWidths + x];
    if (forget && !again) own = {};
    if (!again) own.before = own.now;
    own.value = larger(own.value, a.gates[in.groups[index].whole].variances[x]);
    const double trim = kTrim * sqrt(own.value * in.pixels(a, index, x));
    a.gates[index].scales[x] =
        has_boxcar(in.groups[index].widths, x) ? static_cast<float>(1 / trim) : 0;
  }
};

/// Sets their thresholds, from their probes. A part has the variance of the whole band, unless it
/// has shown more, of late or in this block. x and y are as for TrimParts.
struct GateParts {
  Groups in;
  float sigma;
  float skew;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const int index = in.first + y;
    const RowGroup group = in.groups[index];
    if (!has_boxcar(group.widths, x)) return;
    float trimmed = 0;
    float count = 0;
    for (int unit = 0; unit < in.units(); ++unit) {
      trimmed += in.probes(a, index)[unit].squares[x];
      count += in.probes(a, index)[unit].count[x];
    }
    PartVariance& own = in.variances[index * kWidths + x];
    const double squares = kTrim * kTrim * own.value * trimmed;
    const double independent = independent_among(
        count, boxcar_width(x), divide_up(group.rows, int{kProbeTrials}), group.sweep);
    own.now = own.before.with(squares, count, independent);
    const double shown =
        larger(own.now.least(2), Variance().with(squares, count, independent).least(4));
    if (shown > kBadTrim * own.value) count_up(a.tally->bad_trims);
    own.value = larger(static_cast<float>(shown), a.gates[group.whole].variances[x]);
    a.gates[index].variances[x] = own.value;
    a.gates[index].scales[x] =
        static_cast<float>(1 / SumNoise(own.value, in.pixels(a, index, x), skew).sum_at(sigma));
  }
};

/// Keeps the strongest cell of each slot, which bounds what any flood can cost. x is a slot, and y
/// a group.
struct FindPeaks {
  Groups in;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    const RowGroup group = in.groups[y];
    if (x >= group.slots) return;
    const Gate gate = a.gates[y];
    Peak peak{1, 0, 0, 0};
    for (int row = 0; row < group.rows; ++row) {
      const int time = kSpan * (x - in.rows[group.first_row + row].lead);
      if (time < 0 || time >= in.cells) continue;
      const Boxcars boxcars(in.row(a, group.first_row + row) + time, gate);
      if (!boxcars.any_over(peak.strength)) continue;
      for (int width = 0; width < kWidths; ++width) {
        for (int i = 0; i < kSpan; ++i) {
          if (boxcars.sums[width][i] <= peak.strength) continue;
          peak = {boxcars.sums[width][i], static_cast<std::uint8_t>(row),
                  static_cast<std::uint8_t>(width), static_cast<std::uint8_t>(i)};
        }
      }
    }
    if (peak.strength <= 1) return;
    a.hits[count_up(a.tally->hits)] = {y, x, peak, a.gates[y].variances[peak.width],
                                       1 / a.gates[y].scales[peak.width]};
  }
};

}  // namespace chirpd::dsp::incoherent
