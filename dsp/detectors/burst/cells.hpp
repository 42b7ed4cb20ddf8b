#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/front/median.hpp"

/// The spectrogram has a row for each frame and a column for each bin, from the lowest frequency
/// up. A box is 2^a frames by 2^b columns, and boxes of one shape overlap by half each way. For
/// each tile, a back end reports only the smallest box over its threshold that ends there and has
/// its middle there. That bounds what any flood can cost, whatever the order of the work.
namespace chirpd::dsp::burst {

inline constexpr int kEpochFrames = 32;  ///< These share a floor, and are searched together.
inline constexpr int kTileFrames = 8;
inline constexpr int kTileColumns = 8;
inline constexpr int kTimeLevels = 9;
/// The most a + b. A larger box would need a floor that is right to within a few percent.
inline constexpr int kAreaLevels = 11;
inline constexpr int kBandLevels =
    kAreaLevels + 2;  ///< The last is never searched, and ends loops.
inline constexpr int kLongestBox = 1 << (kTimeLevels - 1);
inline constexpr int kLevelSectors = 32;

CHIRPD_HOST_DEVICE constexpr int box_step(int level) { return level > 0 ? 1 << (level - 1) : 1; }

/// A bit for each of the equal sectors of the band.
using Sectors = std::uint32_t;
inline constexpr Sectors kAllSectors = ~Sectors{0};
CHIRPD_HOST_DEVICE constexpr bool holds(Sectors sectors, int index) {
  return (sectors >> index & 1U) != 0;
}

/// How an epoch is searched.
struct Gate {
  /// The least sum that counts in a box of each shape. Infinite for one that is not searched.
  float least[kTimeLevels][kBandLevels];
  /// Where a rise of the level is measured. Not all beside a wide signal or a stop band, and none
  /// in a band full of lines.
  Sectors quiet;
};

/// 0, or a box. The largest word is the smallest box, and among those the strongest.
using Slot = unsigned long long;

struct Trigger {
  int time_level;
  int band_level;
  int last_frame;  ///< Within its tile.
  int column;      ///< Its first.
  float mean;

  [[nodiscard]] CHIRPD_HOST_DEVICE int tile() const {
    return (column + (1 << band_level) / 2) / kTileColumns;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Slot packed() const {
    return static_cast<Slot>(15 - time_level - band_level) << 60 |
           Slot{same_bits<std::uint32_t>(mean)} << 28 |
           static_cast<Slot>(time_level << 24 | last_frame << 20 | column);
  }
  [[nodiscard]] static Trigger unpacked(Slot slot) {
    const auto time_level = static_cast<int>(slot >> 24 & 15);
    return {time_level, 15 - static_cast<int>(slot >> 60) - time_level,
            static_cast<int>(slot >> 20 & 15), static_cast<int>(slot & 0xFFFFF),
            same_bits<float>(static_cast<std::uint32_t>(slot >> 28))};
  }
};

/// A complex value with the high halves of its two floats.
CHIRPD_HOST_DEVICE std::uint32_t pack_value(float re, float im) {
  return ((same_bits<std::uint32_t>(re) + 0x8000U) & 0xFFFF0000U) |
         (same_bits<std::uint32_t>(im) + 0x8000U) >> 16;
}

struct RowFacts {
  float level;         ///< Its noise over its epoch's floor. 0 for a dead frame.
  float peak;          ///< The largest magnitude of a component of its samples.
  float dc_re, dc_im;  ///< The first channel's cell at 0 Hz, with the offset still in it.
};

/// What a back end leaves for the host. Each array is a circle of `frames` rows.
struct Rows {
  int frames = 0;
  int columns = 0;
  float* powers = nullptr;          ///< Over the noise, averaged over the channels.
  std::uint32_t* values = nullptr;  ///< The first channel's spectrum, by pack_value().
  RowFacts* facts = nullptr;
  Slot* slots = nullptr;  ///< [tile of frames][tile of columns]

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t cell(std::int64_t frame) const {
    return frame % frames * columns;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Slot* slots_of(std::int64_t frame) const {
    return slots + frame % frames / kTileFrames * (columns / kTileColumns);
  }
};

/// Gives a frame its level. That is its epoch's, as far as the frame's own quiet sectors allow, so
/// that a step of the gain, or a spark that lifts the whole band, fires nothing.
struct LevelRule {
  float over_quartile = 0;  ///< The mean of a sector of noise, over its lower quartile.
  float ceiling = 0;        ///< Over that mean, what hardly any sector of noise exceeds.
  float tolerance = 0;      ///< Twice the relative deviation of a frame's mean.

  /// `sectors` has the mean of each sector's powers over the epoch's floor.
  CHIRPD_HOST_DEVICE float operator()(const float* sectors, Sectors quiet) const {
    if (quiet != 0 && quiet != kAllSectors) return of_some(sectors, quiet);
    float own = over_quartile *
                noise::lower_quartile_of<float>(kLevelSectors, [&](int i) { return sectors[i]; });
    for (int round = 0; round < 2; ++round) {
      float sum = 0;
      float count = 0;
      for (int i = 0; i < kLevelSectors; ++i) {
        sum += sectors[i] <= own * ceiling ? sectors[i] : 0;
        count += sectors[i] <= own * ceiling ? 1 : 0;
      }
      own = sum / larger(count, 1.0F);
    }
    const float level = bounded(1.0F, own / (1 + tolerance), own * (1 + tolerance));
    return quiet == 0 ? smaller(level, 1.0F) : level;
  }

  CHIRPD_HOST_DEVICE float of_some(const float* sectors, Sectors quiet) const {
    float sum = 0;
    float count = 0;
    for (int i = 0; i < kLevelSectors; ++i) {
      sum += holds(quiet, i) ? sectors[i] : 0;
      count += holds(quiet, i) ? 1 : 0;
    }
    const float mean = sum / count;
    const float doubt = 1 + tolerance * sqrtf(kLevelSectors / count);
    // A level that is too low by chance would fire, so a fall must be surer than a rise.
    return mean * mean > doubt ? mean / sqrtf(doubt) : smaller(1.0F, mean * doubt * doubt * doubt);
  }
};

}  // namespace chirpd::dsp::burst
