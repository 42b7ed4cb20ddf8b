#pragma once

#include <cstdint>

#include "dsp/core/host_device.hpp"

/// Level ℓ adds 2^ℓ powers, in windows that start every 2^(ℓ-1) samples. A cell is one window of
/// one trial. A back end reports, for each group of a level's windows, only the strongest cell over
/// the threshold among all trials. That bounds what any flood can cost, whatever the order of the
/// work.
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
    return {block, level, start, static_cast<int>(low >> 4),
            same_bits<float>(static_cast<std::uint32_t>(word >> 32))};
  }
};

}  // namespace chirpd::dsp::pulse
