#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/core/sample_format.hpp"

/// A back end measures the noise a tile at a time, in the tile's quiet segments only: those between
/// pulses.
namespace chirpd::dsp::pulse {

inline constexpr int kSegment = 16;
inline constexpr int kTileSegments = 64;
inline constexpr int kTile = kSegment * kTileSegments;
inline constexpr int kStretchSegments = 8;  ///< A stretch is the next scale above a segment.
/// Windows in which a weak pulse may show, at scale 0 and 1.
CHIRPD_HOST_DEVICE constexpr int hot_segments(int scale) { return scale == 0 ? 8 : 24; }
inline constexpr int kRunSegments = 4;
inline constexpr int kTileRuns = kTileSegments / kRunSegments;
inline constexpr int kNoiseBands = 256;
inline constexpr int kLeastQuietSegments = 8;

/// A first look, at samples that still have their offset.
struct TileSurvey {
  float mean_re, mean_im;
  float power;
  float overall;   ///< The same with the loud segments.
  float variance;  ///< About the mean.
  int live;        ///< Segments that are not dead.
  int quiet;       ///< Of those. 0 if too few are live.
  int zeros;       ///< Samples; non-finite ones have become zeros.
  int flips;       ///< Changes between zero and not zero; 0 if the channel had a non-finite sample.
  int nonfinite;   ///< Instants, in channel 0's survey.

  /// Scattered zeros are values of a coarse converter. The others are missing samples.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool zeros_are_values() const { return flips >= 32; }

  /// From weighted means of the samples and of their powers. The variance is a difference, and
  /// never less than the rounding of that.
  CHIRPD_HOST_DEVICE void set_moments(float re, float im, float square) {
    mean_re = re;
    mean_im = im;
    variance = larger(square - re * re - im * im, 1e-6F * square);
  }
};

/// A segment is dead, and becomes zeros, if it repeats one value that is no further from 0 than
/// this. An unsigned format has no exact zero.
[[nodiscard]] inline float nearest_to_zero(SampleFormat format) {
  return format.kind == SampleFormat::Kind::unsigned_integer ? std::ldexp(1.0F, -format.bits) : 0;
}

/// The power of one step of the converter.
[[nodiscard]] inline float step_power(SampleFormat format) {
  return format.kind == SampleFormat::Kind::floating ? 0 : std::ldexp(4.0F, -2 * format.bits);
}

/// The weight of a sample in its tile's mean. It tapers, so that carriers stay out of the offset.
CHIRPD_HOST_DEVICE float offset_weight(int sample) {
  const float rising = (static_cast<float>(sample) + 0.5F) / kTile;
  return 16 * rising * rising * (1 - rising) * (1 - rising);
}

struct TileOffset {
  float re = 0;
  float im = 0;
  bool zeros_too = false;  ///< Whether zeros in live segments lose it as well.
};

/// Means over the quiet samples. All but `power` are of powers divided by it.
struct TileNoise {
  float power = 0;
  float samples = 0;  ///< 0 if the tile says nothing. Only `power` is then set, to 0.
  float square = 0;
  float cube = 0;
  float segment_square = 0;  ///< Of a segment's mean.
  float stretch_square = 0;
  float stretch_samples = 0;  ///< In stretches that are quiet throughout.
  float hottest[2] = {};      ///< The highest mean over a window of hot_segments(). 0 once pooled.
  float runs[kTileRuns] =
      {};                 ///< Absolute powers of each kRunSegments, in one of the tiles pooled.
  float padding[7] = {};  ///< To whole cache lines, which a GPU sends fastest.
  float spectrum[kNoiseBands] = {};

  /// The mean square is 1 for a steady envelope, and 2 for noise.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool steady() const { return square < 1.5F; }
};

static_assert(sizeof(TileNoise) % 128 == 0);

/// One sample counts for no more than this in the moments: a stronger one is a pulse.
inline constexpr float kLoudestNoise = 12;

/// Fills in the moments, given `samples`, the sums of the samples' squared and cubed powers,
/// and each segment's power. `mask` has a bit for each quiet segment.
CHIRPD_HOST_DEVICE void finish_moments(float power, std::uint64_t mask, float squares, float cubes,
                                       const float* segments, TileNoise& noise) {
  const float unit = 1 / power;
  float segment_squares = 0;
  float stretch_squares = 0;
  float stretches = 0;
  std::uint64_t quiet = mask;
  for (int first = 0; first < kTileSegments;
       first += kStretchSegments, quiet >>= kStretchSegments) {
    float error = -1;
    for (int i = 0; i < kStretchSegments; ++i) {
      const float relative = (quiet >> i & 1) != 0 ? segments[first + i] * unit : 0;
      segment_squares += relative * relative;
      error += relative / kStretchSegments;
    }
    if ((~quiet & ((1U << kStretchSegments) - 1)) != 0) continue;
    stretch_squares += error * error;
    stretches += 1;
  }
  for (int scale = 0; scale < 2; ++scale) {
    const int length = hot_segments(scale);
    const auto relative = [&](int i) { return (mask >> i & 1) != 0 ? segments[i] * unit : 1; };
    float sum = 0;
    float highest = 0;
    for (int i = 0; i < kTileSegments; ++i) {
      sum += relative(i) - (i >= length ? relative(i - length) : 0);
      highest = larger(highest, sum);
    }
    noise.hottest[scale] = highest / static_cast<float>(length);
  }
  for (int run = 0; run < kTileRuns; ++run) {
    float sum = 0;
    bool live = true;
    for (int i = run * kRunSegments; i < (run + 1) * kRunSegments; ++i) {
      sum += segments[i];
      live = live && segments[i] > 0;
    }
    noise.runs[run] = live ? sum / kRunSegments : 0;
  }
  noise.power = power;
  noise.square = squares / noise.samples;
  noise.cube = cubes / noise.samples;
  noise.segment_square = segment_squares * kSegment / noise.samples;
  noise.stretch_square = 1 + stretch_squares / larger(stretches, 1.0F);
  noise.stretch_samples = stretches * kStretchSegments * kSegment;
}

struct SegmentSums {
  float count = 0;
  float sum = 0;
  float squares = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE float mean() const { return sum / count; }
  [[nodiscard]] CHIRPD_HOST_DEVICE float relative_variance() const {
    return bounded(squares * count / (sum * sum) - 1, 0.0F, 1.0F);
  }
  /// A power that hardly any segment like these exceeds.
  [[nodiscard]] CHIRPD_HOST_DEVICE float ceiling(float most_variance = 1) const {
    const float variance = bounded(relative_variance(), 1.0F / kSegment, most_variance);
    return mean() * (1 + 4.5F * sqrtf(variance) + 4 * variance);
  }
};

/// The power up to which a segment is quiet. `up_to(limit)` sums the live segments that are no
/// stronger, in units of the mean of all of them.
///
/// It takes the lowest cluster of powers, however little of the tile that is. The fades of narrow
/// noise look alike, so the cluster must be tight or far below the rest; if not, only outliers go.
template <class UpTo>
CHIRPD_HOST_DEVICE float quiet_limit(UpTo up_to) {
  const SegmentSums all = up_to(INFINITY);
  SegmentSums kept = all;
  for (int round = 0; round < 4; ++round) {
    const SegmentSums lower = up_to(kept.mean());
    if (2 * lower.count < kLeastQuietSegments) break;
    kept = lower;
  }
  float limit = 0;
  const auto climb = [&](float most_variance) {
    for (int round = 0; round < 6; ++round) {
      limit = kept.ceiling(most_variance);
      const float before = kept.count;
      kept = up_to(limit);
      if (kept.count == before || kept.count == all.count) break;
    }
  };
  // With short steps at first, or the edges of a train's pulses would lead all the way up.
  climb(0.08F);
  if (kept.count == all.count) return limit;
  const SegmentSums rest{all.count - kept.count, all.sum - kept.sum, all.squares - kept.squares};
  const bool apart = rest.mean() > 50 * kept.mean() && kept.count >= 2 * kLeastQuietSegments;
  if (4 * kept.count > 3 * all.count || apart) {
    climb(1);
    return limit;
  }
  // Beside a steady envelope, which does not fade, a few segments are enough to be its gaps.
  const bool gaps = kept.count >= 3 && rest.mean() > 4 * kept.mean() &&
                    rest.relative_variance() < 0.6F / kSegment;
  const bool tight = kept.relative_variance() < 0.2F;
  return tight && (kept.count >= kLeastQuietSegments || gaps) ? limit : all.ceiling();
}

/// A segment next to a loud one may hold the pulse's edge. Each argument has a bit for a segment.
CHIRPD_HOST_DEVICE std::uint64_t clear_of_edges(std::uint64_t quiet, std::uint64_t live) {
  const std::uint64_t loud = live & ~quiet;
  const std::uint64_t inner = quiet & ~(loud << 1 | loud >> 1);
  std::uint64_t beyond_few = inner;
  for (int i = 1; i < kLeastQuietSegments / 2; ++i) beyond_few &= beyond_few - 1;
  return beyond_few != 0 ? inner : quiet;
}

}  // namespace chirpd::dsp::pulse
