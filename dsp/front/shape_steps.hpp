#pragma once

#include <type_traits>

#include "dsp/front/median.hpp"
#include "dsp/front/noise_model.hpp"
#include "dsp/front/offset_steps.hpp"

// From frames' spectra to each epoch's noise shape. A step is built once for an item and channel,
// and then gives bands: V is one float on the GPU, and a vector of neighbouring bands on the CPU.
namespace chirpd::dsp::noise {

/// Shapes are near 1, and are held above this so that whitening cannot overflow.
inline constexpr float kLowestShape = 1e-8F;

/// Bands from `band` on. The spectrum wraps round.
template <class V>
CHIRPD_HOST_DEVICE V load_bands(const float* row, int band, int bands) {
  constexpr int kLanes = sizeof(V) / sizeof(float);
  if constexpr (kLanes == 1) {
    return row[wrap_once(band, bands)];
  } else {
    V values{};
    if (band >= 0 && band + kLanes <= bands) {
      memcpy(&values, row + band, sizeof values);
    } else {
      for (int lane = 0; lane < kLanes; ++lane) values[lane] = row[wrap_once(band + lane, bands)];
    }
    return values;
  }
}

template <class V>
CHIRPD_HOST_DEVICE void store_bands(float* row, int band, V values) {
  if constexpr (sizeof(V) == sizeof(float)) {
    row[band] = values;
  } else {
    memcpy(row + band, &values, sizeof values);
  }
}

/// The mean of those of `live` values that are at most `most` times their median. They are among
/// value(0) … value(count - 1), of which the others are zero.
template <class V, int kSize, class Value>
CHIRPD_HOST_DEVICE V clipped_mean(int count, int live, float most, Value value) {
  V values[kSize];  // Each loop has a fixed length, so that they stay in registers.
  for (int i = 0; i < kSize; ++i) values[i] = i < count ? value(i) : V{};
  const V limit = most < INFINITY
                      ? median_of<V, true, kSize>(count, [&](int i) { return values[i]; }) * most
                      : V{} + INFINITY;
  V sum{};
  V kept = V{} + static_cast<float>(live);
  for (const V& own : values) {
    sum += own <= limit ? own : V{};
    kept -= own <= limit ? V{} : V{} + 1.0F;
  }
  return sum / kept;
}

/// A group's mean, without the frames that lie 14 dB over its median. Noise hardly ever does, and a
/// train of chirps, which passes each band only now and then, stays out of the floor.
struct AverageGroup {
  CHIRPD_HOST_DEVICE AverageGroup(const Model& model, const Run& run, int item, int of_channel)
      : m(model),
        group(m.groups[m.group_slot(run.first_group() + item, of_channel)]),
        first_slot(
            static_cast<int>((run.first_group() + item) * run.group_frames % m.grid.frame_ring)),
        frames(run.group_frames),
        channel(of_channel),
        out(group.live_frames > 0
                ? m.row(m.history_power, m.group_slot(group.live_groups - 1, channel))
                : nullptr) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    if (out == nullptr) return;
    const auto frame = [&](int i) {  // A dead frame's row is zero.
      const std::int64_t slot = wrap_once(first_slot + i, m.grid.frame_ring);
      return load_bands<V>(m.row(m.frame_power, slot * m.grid.channels + channel), band,
                           m.grid.bands);
    };
    const float most = group.live_frames == kMostGroupFrames ? 25 : INFINITY;
    store_bands(out, band,
                clipped_mean<V, kMostGroupFrames>(frames, group.live_frames, most, frame));
  }

  const Model& m;
  Group group;
  int first_slot, frames, channel;
  float* out;
};

struct EpochStep {
  CHIRPD_HOST_DEVICE EpochStep(const Model& model, const Run& run, int item, int channel)
      : m(model),
        slot(m.epoch_slot(run.first_epoch() + item, channel)),
        epoch(m.epochs[slot]),
        deviation(sqrtf(epoch.variance)) {}

  template <class V>
  [[nodiscard]] CHIRPD_HOST_DEVICE V get(float* rows, int band) const {
    return load_bands<V>(m.row(rows, slot), band, m.grid.bands);
  }
  template <class V>
  CHIRPD_HOST_DEVICE void put(float* rows, int band, V values) const {
    store_bands(m.row(rows, slot), band, values);
  }

  const Model& m;
  std::int64_t slot;
  Epoch epoch;
  float deviation;
};

/// The mean of the groups that are not far above their median: whatever is on for up to half
/// of the history stays out of the floor.
struct DropTransients : EpochStep {
  CHIRPD_HOST_DEVICE DropTransients(const Model& model, const Run& run, int item, int channel)
      : EpochStep(model, run, item, channel), slots(model, epoch.end, channel) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    if (epoch.groups == 0) return put(m.steady, band, V{} + 1.0F);
    const auto group = [&](int age) {
      return load_bands<V>(m.row(m.history_power, slots[age]), band, m.grid.bands);
    };
    const float group_deviation = deviation * sqrtf(static_cast<float>(epoch.groups));
    const V mean =
        clipped_mean<V, kHistoryGroups>(epoch.groups, epoch.groups, 1 + 6 * group_deviation, group);
    put(m.steady, band, larger(mean, V{} + kLowestShape));
  }

  HistorySlots slots;
};

/// Replaces what stands above the median of its neighbours, so that a steady carrier stays a
/// signal. A median keeps steps, and whatever is wider than `reach` joins the floor.
struct DropLines : EpochStep {
  CHIRPD_HOST_DEVICE DropLines(const Model& model, const Run& run, int item, int channel)
      : EpochStep(model, run, item, channel) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    const int reach = m.grid.reach;
    const V median =
        median_of<V>(2 * reach + 1, [&](int i) { return get<V>(m.steady, band - reach + i); });
    const V own = get<V>(m.steady, band);
    put(m.cleaned, band, own <= median * (1 + 5 * deviation) ? own : median);
    put(m.level_weight, band, 1.0F / median);
  }
};

/// A plain average where the two sides agree. Where they do not, that would halve the floor just
/// inside a steep edge, so a high estimate from the nearest bands chooses between the sides.
struct Smooth : EpochStep {
  CHIRPD_HOST_DEVICE Smooth(const Model& model, const Run& run, int item, int channel)
      : EpochStep(model, run, item, channel) {}

  template <class V>
  CHIRPD_HOST_DEVICE void at(int band) const {
    const auto near = [&](int offset) { return get<V>(m.cleaned, band + offset); };
    V below = near(0) * 0.5F;
    V above = below;
    for (int i = 1; i <= m.grid.reach; ++i) {
      below += near(-i);
      above += near(i);
    }
    const float side = static_cast<float>(m.grid.reach) + 0.5F;
    const V low = smaller(below, above) / side;
    const V high = larger(below, above) / side;
    const V mean = (low + high) * 0.5F;

    const V nearest = larger(near(0), larger(near(-1), near(1))) * (1 + deviation);
    const float difference_deviation = deviation * sqrtf(2 * m.grid.band_cluster / side);
    const V significance = (high - low) / (mean * (difference_deviation + 1e-6F));
    const V blend = bounded(significance - 2.5F, V{}, V{} + 1.0F);
    // The flank of a modulated carrier is reached by rare excursions, which a mean understates.
    const V steepness = (high - low) / (high + low);
    const V flank = 1.0F + 2.5F * bounded(steepness - 0.1F, V{}, V{} + 0.3F);
    const V shape = mean * (1.0F - blend) + bounded(nearest, low, high) * flank * blend;

    // Both sides of a narrow hump are lower than its top.
    const V top = (near(-2) + near(-1) + near(0) + near(1) + near(2)) / (5 + 8 * deviation);
    const V floor = larger(shape, smaller(top, nearest));
    const V steady = get<V>(m.steady, band);
    put(m.shape, band, floor);
    put(m.notched, band, steady > floor * 3.0F ? steady : floor);
  }
};

/// One cell of the outline of a group that the run completes: its spectrum, coarsely, in the units
/// of the shape and averaged over the channels. It shows a signal that the floor has taken in.
CHIRPD_HOST_DEVICE float outline_cell(const Model& m, const Run& run, int item, int cell) {
  const int first = cell << m.grid.outline_shift;
  const int end = smaller(first + (1 << m.grid.outline_shift), m.grid.bands);
  float sum = 0;
  for (int channel = 0; channel < m.grid.channels; ++channel) {
    const Group& group = m.groups[m.group_slot(run.first_group() + item, channel)];
    if (group.live_frames == 0) continue;
    const float* power = m.row(m.history_power, m.group_slot(group.live_groups - 1, channel));
    for (int band = first; band < end; ++band) sum += power[band];
  }
  return sum / static_cast<float>((end - first) * m.grid.channels);
}

/// Needs Model::frame_power. Gives the shape of the run's epochs.
template <class EachBand>
void estimate_shapes(const Run& run, EachBand each_band) {
  each_band(run.groups(), std::type_identity<AverageGroup>{});
  each_band(run.epochs(), std::type_identity<DropTransients>{});
  each_band(run.epochs(), std::type_identity<DropLines>{});
  each_band(run.epochs(), std::type_identity<Smooth>{});
}

}  // namespace chirpd::dsp::noise
