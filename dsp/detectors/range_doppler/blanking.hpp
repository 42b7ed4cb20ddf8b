#pragma once

#include <cfloat>
#include <cmath>

#include "dsp/core/host_device.hpp"
#include "dsp/front/decode.hpp"

// Another radar's bursts, for both back ends. A column is one sample of one channel, through a
// frame's pulses. An echo is as strong in each of them, and a burst is in a few, so bursts are the
// column's outliers, which sigma clipping finds. Each is replaced by the mean of the rest: echoes
// that stand still then have no gap. Distances are |re| + |im|, which outliers sway less than
// powers.
namespace chirpd::dsp::radar {

CHIRPD_HOST_DEVICE float distance(Sample a, Sample b) {
  return fabsf(a.re - b.re) + fabsf(a.im - b.im);
}

/// What is blanked in one column.
struct Clip {
  Sample centre;
  float limit = FLT_MAX;
};

/// Of a column's distances from its centre.
struct Spread {
  float sum = 0;
  float farthest = 0;
  float second = 0;

  CHIRPD_HOST_DEVICE void add(float distance) {
    sum += distance;
    second = fmaxf(second, fminf(farthest, distance));
    farthest = fmaxf(farthest, distance);
  }
  CHIRPD_HOST_DEVICE void join(const Spread& other) {
    sum += other.sum;
    second = fmaxf(fmaxf(second, other.second), fminf(farthest, other.farthest));
    farthest = fmaxf(farthest, other.farthest);
  }
};

struct Blanking {
  static constexpr int kMostRounds = 6;
  /// No suspect is set aside from fewer, since the rest could not judge it.
  static constexpr int kFewestValues = 6;

  /// An outlier is this many times the column's mean distance from its centre. 0 blanks nothing.
  float ratio = 0;
  /// A column needs two outliers, or one that still is when its distance is multiplied by this.
  float lone_weight = 0;
  /// Noise passes `ratio` times a mean distance that is known with a chance of 1e-6. Times one that
  /// was measured on n + 1 other values, it passes r·`ratio` as often, where r² = (e^a - 1) / a and
  /// a = `tail` / n. That is Fisher's F for complex values, and near Student's t for real ones.
  float tail = 0;
  /// An outlier is also further than this, so that noise of less than a converter's step is none.
  float least = 0;
  bool zero_is_lost = false;  ///< As in PulseOrder. What was lost is no burst.

  [[nodiscard]] CHIRPD_HOST_DEVICE bool lost(Sample value) const {
    return zero_is_lost && value.zero();
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool blanks(const Clip& clip, Sample value) const {
    return distance(value, clip.centre) > clip.limit && !lost(value);
  }

  /// A burst lifts its column's mean distance, so that however strong it is, it lies at most
  /// `count` / 2 times that from the centre. One of about 20 dB lies this many times.
  [[nodiscard]] CHIRPD_HOST_DEVICE static float reach(float count) { return 0.425F * count; }

  [[nodiscard]] CHIRPD_HOST_DEVICE float limit(float times, const Spread& spread,
                                               float count) const {
    return larger(times * spread.sum / count, least);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool shows_burst(const Spread& spread, int pulses) const {
    return larger(spread.second, spread.farthest * lone_weight) >
           limit(ratio, spread, static_cast<float>(pulses));
  }

  // Several threads may share a `column`, and several columns may keep in step. It has
  //   each(visit)           calls visit(Sample) for this thread's values
  //   add(a, b, c)          replaces each of them by its sum over the column's threads
  //   join(spread)          likewise
  //   any(x)                over all the columns that keep in step

  /// A first look, which is all that most columns need.
  template <class Column>
  [[nodiscard]] CHIRPD_HOST_DEVICE bool has_burst(Column& column, int pulses) const {
    const auto count = static_cast<float>(pulses);
    Sample sum;
    float unused = 0;
    column.each([&](Sample value) { sum = {sum.re + value.re, sum.im + value.im}; });
    column.add(sum.re, sum.im, unused);
    const auto all = [](Sample) { return true; };
    return shows_burst(spread_of(column, all, {sum.re / count, sum.im / count}), pulses);
  }

  /// Every column that keeps in step must call it, with its own answer from has_burst(). Suspects
  /// are set aside until none is left, and then judged by the rest.
  template <class Column>
  [[nodiscard]] CHIRPD_HOST_DEVICE Clip find_clip(Column& column, bool open) const {
    const bool keeps_zeros = rounds_to_zero(column);
    Clip clip;
    for (int round = 0; round < kMostRounds && column.any(open); ++round) {
      const auto kept = [&](Sample value) {
        return distance(value, clip.centre) <= clip.limit && (keeps_zeros || !lost(value));
      };
      Sample sum;
      float count = 0;
      column.each([&](Sample value) {
        if (!kept(value)) return;
        sum = {sum.re + value.re, sum.im + value.im};
        count += 1;
      });
      column.add(sum.re, sum.im, count);
      count = larger(count, 1.0F);
      const Sample centre{sum.re / count, sum.im / count};
      const Spread spread = spread_of(column, kept, centre);
      const float suspect = limit(smaller(ratio, reach(count)), spread, count);
      const bool goes_on =
          spread.farthest > suspect && count >= kFewestValues && round + 1 < kMostRounds;
      if (open) clip = {centre, goes_on ? suspect : limit(ratio_beyond(count), spread, count)};
      open = open && goes_on;
    }
    return clip;
  }

 private:
  /// Whether a column's zeros are noise of less than a converter's step, and not lost. Apart from
  /// an eighth of the values, which may be bursts, most of the others are then next to 0.
  template <class Column>
  [[nodiscard]] CHIRPD_HOST_DEVICE bool rounds_to_zero(Column& column) const {
    if (least == 0 || !zero_is_lost) return false;
    float near = 0;
    float far = 0;
    float count = 0;
    column.each([&](Sample value) {
      const float size = distance(value, {});
      near += size > 0 && size <= least / 2 ? 1 : 0;
      far += size > least / 2 ? 1 : 0;
      count += 1;
    });
    column.add(near, far, count);
    return near >= far - count / 8;
  }

  /// `ratio`, for a value that is not among the `count` that gave the centre and the mean distance.
  [[nodiscard]] CHIRPD_HOST_DEVICE float ratio_beyond(float count) const {
    const float freedom = larger(count - 1, 1.0F);
    const float a = tail / freedom;
    return ratio * sqrtf(expm1f(a) / a * (count + 1) / freedom);
  }

  template <class Column, class Kept>
  CHIRPD_HOST_DEVICE static Spread spread_of(Column& column, Kept kept, Sample centre) {
    Spread spread;
    column.each([&](Sample value) {
      if (kept(value)) spread.add(distance(value, centre));
    });
    column.join(spread);
    return spread;
  }
};

}  // namespace chirpd::dsp::radar
