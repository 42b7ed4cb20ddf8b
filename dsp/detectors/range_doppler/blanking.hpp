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

struct Blanking {
  static constexpr int kMostRounds = 6;

  /// An outlier is this many times the column's mean distance from its centre. 0 blanks nothing.
  float ratio = 0;
  /// It is also further than this, so that noise of less than a converter's step is none.
  float least = 0;
  bool zero_is_lost = false;  ///< As in PulseOrder. What was lost is no burst.

  [[nodiscard]] CHIRPD_HOST_DEVICE bool lost(Sample value) const {
    return zero_is_lost && value.zero();
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool blanks(const Clip& clip, Sample value) const {
    return distance(value, clip.centre) > clip.limit && !lost(value);
  }

  // Several threads may share a `column`, and several columns may keep in step. It has
  //   each(visit)           calls visit(Sample) for this thread's values
  //   add(a, b, c)          replaces each of them by its sum over the column's threads
  //   add_and_max(a, b)     likewise, by the sum of a and the greatest b
  //   any(x)                over all the columns that keep in step

  /// A first look, which is all that most columns need.
  template <class Column>
  [[nodiscard]] CHIRPD_HOST_DEVICE bool has_outlier(Column& column, int pulses) const {
    const auto count = static_cast<float>(pulses);
    Sample sum;
    float unused = 0;
    column.each([&](Sample value) { sum = {sum.re + value.re, sum.im + value.im}; });
    column.add(sum.re, sum.im, unused);
    Clip clip{{sum.re / count, sum.im / count}};
    return set_limit(
        column, [](Sample) { return true; }, count, clip);
  }

  /// Every column that keeps in step must call it, with its own answer from has_outlier().
  template <class Column>
  [[nodiscard]] CHIRPD_HOST_DEVICE Clip find_clip(Column& column, bool open) const {
    Clip clip;
    for (int round = 0; round < kMostRounds && column.any(open); ++round) {
      const auto kept = [&](Sample value) {
        return distance(value, clip.centre) <= clip.limit && !lost(value);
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
      Clip next{{sum.re / count, sum.im / count}};
      const bool more = set_limit(column, kept, count, next);
      if (open) clip = next;
      open = open && more;
    }
    return clip;
  }

 private:
  /// From the `count` values that are `kept`. Says whether any of those is beyond the limit.
  template <class Column, class Kept>
  CHIRPD_HOST_DEVICE bool set_limit(Column& column, Kept kept, float count, Clip& clip) const {
    float distances = 0;
    float farthest = 0;
    column.each([&](Sample value) {
      if (!kept(value)) return;
      distances += distance(value, clip.centre);
      farthest = fmaxf(farthest, distance(value, clip.centre));
    });
    column.add_and_max(distances, farthest);
    clip.limit = larger(ratio * distances / count, least);
    return farthest > clip.limit;
  }
};

}  // namespace chirpd::dsp::radar
