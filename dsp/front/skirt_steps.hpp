#pragma once

#include "dsp/front/median.hpp"
#include "dsp/front/noise_model.hpp"

// Through Hann's window, a line 60 dB over the noise lifts more than half of the bands that the
// floor is taken from. That would hide its neighbours, and whitening by so uneven a floor would
// spread it further. So these steps bound what each group's strong lines leak, and the floor is
// carried across. Noise that really lies around a line exceeds the bound, and stays in the floor.
namespace chirpd::dsp::noise {

/// The bands in a V, as in shape_steps.hpp.
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(float);

struct SkirtStep {
  CHIRPD_HOST_DEVICE SkirtStep(const Model& m, const Run& run, int item, int channel)
      : grid(m.grid) {
    const Group& group = m.groups[m.group_slot(run.first_group() + item, channel)];
    if (group.live_frames == 0) return;
    const std::int64_t slot = m.group_slot(group.live_groups - 1, channel);
    lasting = m.row(m.history_power, slot);
    leak = m.row(m.history_leak, slot);
    lines = m.lines + slot * grid.stretches();
  }

  const Grid& grid;
  const float* lasting = nullptr;  ///< Null for a dead group.
  float* leak = nullptr;
  StrongLine* lines = nullptr;
};

/// The top of each stretch of a group's plain mean, if it is a strong line.
struct FindLines : SkirtStep {
  CHIRPD_HOST_DEVICE FindLines(const Model& model, const Run& run, int item, int channel)
      : SkirtStep(model, run, item, channel) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    if (lasting == nullptr || band % kStretchBands != 0) return;
    const float* mean = leak;
    int top = band;
    for (int i = band + 1; i < smaller(band + kStretchBands, grid.bands); ++i)
      top = mean[i] > mean[top] ? i : top;
    lines[band / kStretchBands] =
        grid.has_skirts && is_line(top, mean[top]) ? measure(mean, top) : StrongLine{};
  }

  /// 45 dB up, and 30 dB down within the width at which a signal joins the floor. Each side is
  /// tried in two places, since a neighbour may stand in one.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool is_line(int top, float power) const {
    const auto beside = [&](int side) {
      return smaller(lasting[wrap_once(top + 6 * side, grid.bands)],
                     lasting[wrap_once(top + 9 * side, grid.bands)]);
    };
    return power > 3e4F * smaller(beside(-1), beside(1)) &&
           power > 1e3F * larger(beside(-1), beside(1));
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE StrongLine measure(const float* mean, int top) const {
    float power = mean[top];
    const auto reach = [&](int side) {
      int bands = 0;
      for (; bands < kStretchBands; ++bands) {
        const float next = mean[wrap_once(top + side * (bands + 1), grid.bands)];
        if (next < mean[top] / 8) break;
        power += next;
      }
      return bands;
    };
    const int below = reach(-1);
    const int above = reach(1);
    return {power, top - below, top + above};
  }
};

/// Puts the most that the lines can have leaked in the place of a group's plain mean.
struct SpreadLines : SkirtStep {
  /// Further out, the window is 110 dB down.
  static constexpr int kStretchesAround = 3;

  CHIRPD_HOST_DEVICE SpreadLines(const Model& model, const Run& run, int item, int channel)
      : SkirtStep(model, run, item, channel) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    if (lasting == nullptr) return;
    for (int lane = 0; lane < kLanesOf<V>; ++lane) leak[band + lane] = 0;
    const int stretches = grid.stretches();
    const int around = smaller(stretches / 2, +kStretchesAround);
    for (int i = -around; i <= around; ++i) {
      const StrongLine& line = lines[wrap_once(band / kStretchBands + i, stretches)];
      if (line.power == 0) continue;
      for (int own = band; own < smaller(band + kLanesOf<V>, grid.bands); ++own)
        leak[own] = bounded(skirt(line, own), leak[own], lasting[own]);
    }
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE float skirt(const StrongLine& line, int band) const {
    const int above = wrap_once((band - line.low) % grid.bands, grid.bands);
    const int apart = smaller(above - (line.high - line.low), grid.bands - above);
    const auto band_bins = static_cast<float>(1 << grid.band_shift);
    const float bins = static_cast<float>(apart - 1) * band_bins + 1;
    const float amplitude = bins < 2 ? 1 : 0.5F / (bins * (bins * bins - 1));
    return line.power * band_bins * amplitude * amplitude;
  }
};

/// The floor under a skirt: the median of the nearest bands that are clear of it, on the side where
/// that is greater. Infinite if there are none.
CHIRPD_HOST_DEVICE float floor_under_skirt(const Grid& grid, const float* steady, const float* leak,
                                           int band) {
  constexpr int kMost = 16;
  const auto beside = [&](int side) {
    float clear[kMost];
    int count = 0;
    for (int i = 1; count < grid.reach && i < smaller(8 * kStretchBands, grid.bands / 2); ++i) {
      const int other = wrap_once(band + side * i, grid.bands);
      if (5 * leak[other] < steady[other]) clear[count++] = steady[other];
    }
    return count > 0 ? median_of<float, false, kMost>(count, [&](int i) { return clear[i]; }) : 0;
  };
  const float floor = larger(beside(-1), beside(1));
  return floor > 0 ? floor : INFINITY;
}

}  // namespace chirpd::dsp::noise
