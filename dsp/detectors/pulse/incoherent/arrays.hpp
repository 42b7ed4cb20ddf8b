#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/core/arena.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/detectors/pulse/incoherent/variance.hpp"

// What a back end holds. A pixel is one channel of one spectrum.
namespace chirpd::dsp::incoherent {

struct Design;

inline constexpr int kStretchSlices = 8;  ///< Are judged as one, and make the longest block.
inline constexpr int kLevelSlices = 15;   ///< A slice's level comes from so many round it.
inline constexpr int kPowerSlices = 16;
inline constexpr int kMomentSlices = 32;
inline constexpr int kRun = 64;    ///< The longest stretch of a channel that is limited as one.
inline constexpr int kParts = 16;  ///< Of the band, which vote on what all channels share.
inline constexpr int kSpan = 8;    ///< Cells of a trial that share a slot, and the widest boxcar.
inline constexpr int kWidths = 6;
inline constexpr int kGroupTrials = 32;
inline constexpr int kChunkTrials = 2048;  ///< Transformed at once.
inline constexpr int kProbeTrials = 8;     ///< The noise is measured in one of so many.
inline constexpr int kRowUnit = 32;        ///< Rows of the transform are multiples of this long.
inline constexpr int kMaxTiers = 24;

/// 1, 2, 3, 4, 6 and 8.
CHIRPD_HOST_DEVICE constexpr int boxcar_width(int index) {
  return index < 4 ? index + 1 : 2 * index - 2;
}

/// Of a set with a bit for each boxcar.
CHIRPD_HOST_DEVICE constexpr bool has_boxcar(unsigned widths, int index) {
  return (widths >> index & 1U) != 0;
}

/// Some neighbouring channels.
struct Channels {
  int first = 0;
  int end = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE int size() const { return end - first; }
};

/// Of a channel in a slice. One with too few values, or only one level, has a spread of 0.
struct Moments {
  float mean;
  float spread;  ///< The standard deviation, without spikes.
  float skew;    ///< Likewise.
  float spikes;  ///< The variance with them, over that without.
  float unrest;  ///< The variance of sums of 8, over what independent values would give.
  float peak;
};

/// A pixel is (power - mean) · gain.
struct Level {
  float mean;
  float gain;
};

/// Of a channel in the slices round a block.
struct Grade {
  Moments usual;
  float wander;  ///< The variance of the slices' means, over what independent values would give.
};

/// A channel that stands out, with others near it that do.
struct Suspect {
  float lag;   ///< From it to the next channel, for a DM of 1. 0 if it is no suspect.
  int sweeps;  ///< The DMs that explain it.
};

/// A suspect's strongest stretch in a slice. Its width is 0 if noise would do as much.
struct Flash {
  int start;
  int width;
  float sum;
  bool brief;  ///< Those of half its height fill a third of the slice at most.
};

/// A sum of pixels, and their count.
struct Part {
  float sum;
  float live;
};

/// What all channels of a spectrum share, as sums over the root of their count.
struct Common {
  float shared;
  float other;  ///< With half the band negated: the same noise, and nothing that is shared.
  float live;
  bool loud;
  bool noisy;  ///< Loud, and so unevenly that no subtraction would mend it.
};

/// What is done to each pixel of a spectrum. The residuals are spared the last two.
struct Cut {
  float always = 0;  ///< Is subtracted.
  float gain = 1;
  float in_search = 0;  ///< Is subtracted.
  bool searched = true;
};

/// One summand of a row: another row, from `offset` on.
struct alignas(8) Term {
  int row;
  int offset;
};

/// The sums along one trial's sweep, over the whole band or a part of it.
struct Row {
  int trial;
  /// Slots by which a pulse in its channels shows sooner here than in the group's slowest row.
  int lead;
};

/// Rows of the same channels and of neighbouring trials, which share their thresholds.
struct RowGroup {
  Channels channels;
  int first_row;  ///< Of its chunk.
  int rows;
  int slots;        ///< Those of a block, and the most that a row leads by.
  unsigned widths;  ///< A bit for each boxcar that is searched.
  int whole;        ///< The group of its chunk that has such DMs in the whole band.
  float sweep;      ///< How much longer that of its last row is than the first's, in its channels.
};

/// For each boxcar of a group.
struct Gate {
  float scales[kWidths];  ///< One over a trim or a threshold; 0 if it is not searched.
  float variances[kWidths];
};

/// Of one boxcar of a group, in a part of the band.
struct PartVariance {
  Variance before;  ///< The latest block.
  Variance now;
  float value;
};

/// For each boxcar, the squares of the scaled sums that were under 1, and their count.
struct Probe {
  float squares[kWidths];
  float count[kWidths];
};

/// A slot's strongest cell, or a run's strongest stretch.
struct Peak {
  float strength;  ///< Over its threshold.
  std::uint8_t row;
  std::uint8_t width;
  std::uint8_t time;
};

/// A peak over its threshold, for the host.
struct Hit {
  int line;   ///< A group of a chunk, or a run of a block.
  int place;  ///< A slot, or a channel.
  Peak peak;
  float variance;
  float threshold;
};

struct Tally {
  int hits;
  int bad_trims;
};

/// [channel][time], round and round. What lies past `length` repeats the start, so that a reader
/// need not wrap.
struct Ring {
  float* pixels;
  int length;
  int pitch;
};

/// Row r of `to` is the sum of `count` rows of `from`, as terms[r] lists them. An offset counts
/// from `position`, in a ring of `length`.
struct RowSums {
  const float* from;
  int from_pitch;
  int position;
  int length;
  const Term* terms;
  int count;
  float* to;
  int width;
  int rows;

  [[nodiscard]] CHIRPD_HOST_DEVICE const float* source(int row, int index) const {
    const Term term = terms[std::int64_t{row} * count + index];
    const int start = position + term.offset;
    return from + std::int64_t{term.row} * from_pitch + (start < 0 ? start + length : start);
  }
};

/// A residual is the upper half of a float.
using Residual = std::uint16_t;
CHIRPD_HOST_DEVICE Residual to_residual(float value) {
  return static_cast<Residual>((same_bits<std::uint32_t>(value) + 0x8000) >> 16);
}
CHIRPD_HOST_DEVICE float value_of(Residual residual) {
  return same_bits<float>(std::uint32_t{residual} << 16);
}

struct Arrays {
  Arrays(const Design& design, Arena& arena);

  int channels;
  int pitch;  ///< Of powers. It is an odd number of cache lines, for those who read down a channel.
  int slice;
  int block_slices;
  int residual_pitch;
  std::byte* staging;
  float* gains;         ///< [input channel], for the power of voltages.
  float* powers;        ///< [spectrum][pitch], round kPowerSlices. NaN where there is none.
  int* nonfinite;       ///< [spectrum], likewise: its samples that were.
  float* totals;        ///< [spectrum][part], likewise: the sum of its powers.
  bool* loud;           ///< [spectrum], likewise: much of the band is raised in it.
  Moments* moments;     ///< [slice][channel], round kMomentSlices.
  Level* levels;        ///< [slice][channel] of a block.
  Grade* grades;        ///< [channel].
  Suspect* suspects;    ///< [channel].
  Flash* flashes;       ///< [slice][channel] of kLevelSlices.
  float* weights;       ///< [channel], 1 or 0.
  Part* parts;          ///< [spectrum][part] of a block.
  Common* commons;      ///< [spectrum] of a block.
  Cut* cuts;            ///< Likewise.
  Residual* residuals;  ///< [block][channel][residual_pitch]: pixels with no limit put on them.
  int* live_under;      ///< [channel], and the end: those under it that count in a sweep.
  Tally* tally;
  Gate* gates;    ///< [group] of a chunk.
  Probe* probes;  ///< [group][kRowUnit cells] of a chunk.
  Hit* hits;      ///< In any order. There is room for every slot of a chunk.
  float* inner_rows;
  float* outer_rows;  ///< [row] of a chunk. A row starts kSpan before its block.

  [[nodiscard]] CHIRPD_HOST_DEVICE int block() const { return block_slices * slice; }
  [[nodiscard]] CHIRPD_HOST_DEVICE int row_of(std::int64_t spectrum) const {
    return static_cast<int>(spectrum & (kPowerSlices * slice - 1));
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float* spectrum(std::int64_t index) const {
    return powers + std::int64_t{row_of(index)} * pitch;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Moments* moments_of(std::int64_t index) const {
    return moments + index % kMomentSlices * channels;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t block_residuals() const {
    return std::int64_t{channels} * residual_pitch;
  }

  struct Tier {
    Ring ring;
    Term* inner;
    Term* outer;
    Term* part_terms;
    Row* rows;
    RowGroup* groups;
    PartVariance* variances;  ///< [group][boxcar].
    int inner_width;
    int outer_width;
  };
  Tier tiers[kMaxTiers] = {};
};

}  // namespace chirpd::dsp::incoherent
