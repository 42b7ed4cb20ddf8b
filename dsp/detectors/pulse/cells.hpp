#pragma once

#include <cstdint>

#include "dsp/core/host_device.hpp"

/// Level ℓ adds 2^ℓ powers, in windows that start every 2^(ℓ-1) samples. A cell is one window of
/// one trial. A back end keeps, for each group of a level's windows, only the strongest cell over
/// the threshold among all trials. That bounds what any flood can cost, whatever the order of the
/// work. It reports the leaders of those cells' clusters.
namespace chirpd::dsp::pulse {

inline constexpr int kLevels = 25;

CHIRPD_HOST_DEVICE constexpr int width_of(int level) { return 1 << level; }
CHIRPD_HOST_DEVICE constexpr int step_shift(int level) { return level > 0 ? level - 1 : 0; }
/// A group spans 16 samples for levels 0 to 4, 256 for the next four, and so on.
CHIRPD_HOST_DEVICE constexpr int group_shift(int level) { return step_shift(level) / 4 * 4 + 4; }

/// For each level of one block, the least sum that counts. Infinite for a level that is not
/// searched.
struct Gate {
  float least[kLevels];
};

/// A cell over its threshold.
struct Trigger {
  int block;  ///< Within the batch.
  int level;
  int start;  ///< Within the block.
  int trial;
  float sum;
};

/// The sum's bits, then the trial and the window, so that the largest word is the strongest cell.
using Slot = unsigned long long;

/// Where a block's groups lie among its slots.
struct Cells {
  int hop = 0;  ///< Windows that start before this belong to the block.
  int min_level = 0;
  int max_level = 0;
  int first_slot[kLevels + 1] = {};
  int cluster_span = 256;  ///< In samples. A cluster ends at each multiple.

  [[nodiscard]] CHIRPD_HOST_DEVICE int slots() const { return first_slot[kLevels]; }
  /// The outputs that a block's windows cover.
  [[nodiscard]] CHIRPD_HOST_DEVICE int span() const { return hop + width_of(max_level) / 2; }

  [[nodiscard]] CHIRPD_HOST_DEVICE int slot_of(int level, int start) const {
    return first_slot[level] + (start >> group_shift(level));
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE static Slot pack(int level, int start, int trial, float sum) {
    const auto window =
        static_cast<unsigned>(start & ((1 << group_shift(level)) - 1)) >> step_shift(level);
    return Slot{same_bits<std::uint32_t>(sum)} << 32 |
           ~(static_cast<unsigned>(trial) << 4 | window);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Trigger unpack(int block, int slot, Slot word) const {
    int level = min_level;
    while (slot >= first_slot[level + 1]) ++level;
    const auto low = ~static_cast<unsigned>(word);
    const int start = ((slot - first_slot[level]) << group_shift(level)) +
                      (static_cast<int>(low & 15) << step_shift(level));
    return {block, level, start, static_cast<int>(low >> 4), sum_in(word)};
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE static float sum_in(Slot word) {
    return same_bits<float>(static_cast<std::uint32_t>(word >> 32));
  }

  /// A cluster is a run of one level's groups, in whichever trials, that are within 3 dB of its
  /// strongest, so a pulse that stands out of a smear leads its own. Calls `emit(trigger)` for the
  /// leaders in one span, which is numbered by level and then by time.
  template <class Emit>
  CHIRPD_HOST_DEVICE void lead_clusters(const Slot* words, int block, int span, Emit emit) const {
    int level = min_level;
    for (; span >= spans_of(level); ++level) span -= spans_of(level);
    const int first = first_slot[level] + span * groups_in_span(level);
    const int end = smaller(first + groups_in_span(level), first_slot[level + 1]);
    Slot any = 0;
    for (int slot = first; slot < end; ++slot) any |= words[slot];
    if (any == 0) return;
    // Inside a long pulse or its smear every narrow cell fires, and says no more than its group's
    // widest one.
    constexpr int kGroupLevel = 4;
    const bool narrow = level < kGroupLevel && max_level >= kGroupLevel;
    const float outshone =
        0.6F * static_cast<float>(width_of(kGroupLevel)) / static_cast<float>(width_of(level));
    int leader = -1;
    for (int slot = first; slot <= end; ++slot) {
      float sum = slot < end ? sum_in(words[slot]) : 0;
      if (narrow && sum > 0 &&
          sum_in(words[slot - first_slot[level] + first_slot[kGroupLevel]]) > outshone * sum)
        sum = 0;
      const float lead = leader < 0 ? 0 : sum_in(words[leader]);
      const bool joins = sum < 2 * lead && lead < 2 * sum;
      if (leader >= 0 && !joins) emit(unpack(block, leader, words[leader]));
      if (!joins || sum > lead) leader = sum > 0 ? slot : -1;
    }
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE int spans() const {
    int count = 0;
    for (int level = min_level; level <= max_level; ++level) count += spans_of(level);
    return count;
  }

 private:
  [[nodiscard]] CHIRPD_HOST_DEVICE int groups_in_span(int level) const {
    return larger(cluster_span >> group_shift(level), 1);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int spans_of(int level) const {
    return divide_up(first_slot[level + 1] - first_slot[level], groups_in_span(level));
  }
};

}  // namespace chirpd::dsp::pulse
