#pragma once

#include "dsp/front/median.hpp"
#include "dsp/front/noise_model.hpp"

// From slice sums to the DC offset and each epoch's history. A step is called once for each of its
// items and channels, in any order: `each(items, step)` is the back end's parallel loop, which
// calls a step with a Team from each of its members.
namespace chirpd::dsp::noise {

struct SumFrame {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const SliceSums* slices =
        m.slice_sums + (std::int64_t{item} * m.grid.channels + channel) * m.grid.slices;
    SliceSums sum = slices[0];
    for (int i = 1; i < m.grid.slices; ++i) {
      sum.re += slices[i].re;
      sum.im += slices[i].im;
      sum.weight += slices[i].weight;
      sum.flips += slices[i].flips;
      sum.variation += slices[i].variation;
      sum.peak = larger(sum.peak, slices[i].peak);
    }
    Frame frame{};
    frame.peak = sum.peak;
    if (sum.variation > 0 && sum.weight > 0) {
      frame.dc_re = sum.origin_re + sum.re / sum.weight;
      frame.dc_im = sum.origin_im + sum.im / sum.weight;
      frame.dc_weight = sum.weight;
      frame.zeros_count = m.grid.integers && sum.flips > 0.03F;
      if (frame.zeros_count) {  // The whole window sums to 1.
        frame.dc_re *= sum.weight;
        frame.dc_im *= sum.weight;
        frame.dc_weight = 1;
      }
      frame.least = larger(sum.variation * sum.variation * 1e-13F, 1e-37F);
    }
    m.frames[m.frame_slot(run.first + item, channel)] = frame;
  }
};

struct SumGroup {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t index = run.first_group() + item;
    double re = 0;
    double im = 0;
    double weight = 0;
    Group group{};
    for (int i = 0; i < run.group_frames; ++i) {
      const Frame& frame = m.frames[m.frame_slot(index * run.group_frames + i, channel)];
      if (!frame.informative()) continue;
      re += double{frame.dc_re} * frame.dc_weight;
      im += double{frame.dc_im} * frame.dc_weight;
      weight += frame.dc_weight;
      group.own.loudness += frame.least;
      ++group.live_frames;
    }
    if (weight > 0) {
      group.own.re = static_cast<float>(re / weight);
      group.own.im = static_cast<float>(im / weight);
      group.own.loudness /= static_cast<float>(group.live_frames);
    }
    m.groups[m.group_slot(index, channel)] = group;
  }
};

/// Dead groups take no place in the history, so the estimate outlasts any stretch of zeros.
template <class Team>
struct KeepLiveGroup {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t first = run.first_group();
    std::int64_t live = first == 0 ? 0 : m.groups[m.group_slot(first - 1, channel)].live_groups;
    const auto first_slot = static_cast<int>(first % m.grid.group_ring);
    live += Team::sum(item + 1, [&](int i) {
      const std::int64_t slot = wrap_once(first_slot + i, m.grid.group_ring);
      return m.groups[slot * m.grid.channels + channel].live_frames > 0 ? 1 : 0;
    });
    Group& group = m.groups[m.group_slot(first + item, channel)];
    group.live_groups = live;
    if (group.live_frames > 0) m.history[m.group_slot(live - 1, channel)] = group;
  }
};

/// Walks the history before live group `end`, newest first, without a division for each group.
struct HistorySlots {
  CHIRPD_HOST_DEVICE HistorySlots(const Model& m, std::int64_t end, int of_channel)
      : newest(static_cast<int>((end - 1) % m.grid.group_ring)),
        ring(m.grid.group_ring),
        channels(m.grid.channels),
        channel(of_channel) {}

  CHIRPD_HOST_DEVICE std::int64_t operator[](int age) const {
    return std::int64_t{wrap_once(newest - age, ring)} * channels + channel;
  }

  int newest, ring, channels, channel;
};

template <class Team, class Voter>
CHIRPD_HOST_DEVICE Offset median_offset(int count, Voter voter) {
  return {Team::median(count, [&](int i) { return voter(i).re; }),
          Team::median(count, [&](int i) { return voter(i).im; }),
          Team::median(count, [&](int i) { return voter(i).loudness; })};
}

/// Starts from the median of the history and follows it to its newest group, in steps no larger
/// than are usual there. So an offset that wanders is followed closely, while a burst near 0 Hz is
/// passed over and leaves no tone behind.
template <class Team>
struct FollowOffset {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    Group& latest = m.groups[m.group_slot(run.first_group() + item, channel)];
    const auto count = static_cast<int>(smaller<std::int64_t>(latest.live_groups, kHistoryGroups));
    if (count == 0) return;
    const HistorySlots slots(m, latest.live_groups, channel);
    const auto group = [&](int age) { return m.history[slots[age]].own; };
    const auto apart = [](const Offset& a, const Offset& b) {
      return fabsf(a.re - b.re) + fabsf(a.im - b.im);
    };
    Offset offset = median_offset<Team>(count, group);
    if (count >= 2 * kGroupsPerEpoch) {
      // Two groups apart, since a step may fall within one.
      const auto step = [&](int age) { return apart(group(age), group(age + 2)); };
      const float usual = Team::median(count - 2, step);
      for (int age = count - 1; age >= 0; --age) {
        const Offset next = group(age);
        if (apart(next, offset) > 3 * usual) continue;
        const float gain = offset.loudness / (offset.loudness + next.loudness);
        offset = {offset.re + gain * (next.re - offset.re),
                  offset.im + gain * (next.im - offset.im), 2 * gain * next.loudness};
      }
      const auto bend = [&](int age) {
        const Offset a = group(age);
        const Offset b = group(age + 2);
        return apart({(a.re + b.re) / 2, (a.im + b.im) / 2, 0}, group(age + 1));
      };
      // Noise bends as much as it steps, and so does a tone. This moves steadily, and too fast.
      if (4 * Team::median(count - 2, bend) < usual) offset.loudness = 0;
    }
    latest.followed = offset;
  }
};

template <class Team>
struct OpenEpoch {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t index = run.first_epoch() + item;
    const std::int64_t last_group =
        larger<std::int64_t>(index * kGroupsPerEpoch, run.warm_frames / run.group_frames) - 1;
    Epoch epoch{};
    epoch.end = m.groups[m.group_slot(last_group, channel)].live_groups;
    epoch.groups = static_cast<int>(smaller<std::int64_t>(epoch.end, kHistoryGroups));
    epoch.variance = 0.5F;  // With no history the shape is taken as flat, which is a guess.
    if (epoch.groups > 0) {
      const HistorySlots slots(m, epoch.end, channel);
      const int frames =
          Team::sum(epoch.groups, [&](int age) { return m.history[slots[age]].live_frames; });
      epoch.variance = smaller(m.grid.band_variance / static_cast<float>(frames), 1.0F);
      if (index < 2) {
        // The warm-up has too few groups for a median, so its frames vote instead.
        const auto frame = [&](int i) { return m.frames[m.frame_slot(i, channel)]; };
        int live[kSortSize];
        int count = 0;
        for (int i = 0; i < run.warm_frames; ++i) {
          if (frame(i).informative()) live[count++] = i;
        }
        epoch.warm_up = median_offset<Team>(count, [&](int i) {
          const Frame voter = frame(live[i]);
          return Offset{voter.dc_re, voter.dc_im, voter.least};
        });
      }
    }
    m.epochs[m.epoch_slot(index, channel)] = epoch;
  }
};

/// Needs Model::slice_sums. Gives Frame::dc_weight and the run's epochs.
template <class Team = OneThread, class Each>
void estimate_offsets(const Run& run, Each each) {
  each(run.frames, SumFrame{});
  each(run.groups(), SumGroup{});
  each(run.groups(), KeepLiveGroup<Team>{});
  each(run.groups(), FollowOffset<Team>{});
  each(run.epochs(), OpenEpoch<Team>{});
}

}  // namespace chirpd::dsp::noise
