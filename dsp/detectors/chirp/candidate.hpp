#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::chirp {

/// A cell over the threshold that stands out in its trial's spectrum. Powers are over the noise.
struct Candidate {
  float snr;
  float top;       ///< The power between bins, at `bin + fraction`.
  float fraction;  ///< Within ±0.5.
  float width;     ///< Bins between the first cells on either side that are 6 dB down.
  float shoulder;  ///< The spectrum's level 3 to 6 bins away, on the higher side that has no twin.
  float background;  ///< Likewise, about 14 bins away.
  float beside;      ///< The same as `shoulder`, twin or not.
  int bin;
  int trial;
  // The rest belongs to FrameSelection.
  float noise;    ///< What whitening divided out along its sweep, over full scale.
  float notch;    ///< By how much more the fast trials' whitening lowers its bin.
  float leak;     ///< The power that the peaks chosen so far may have put here.
  int crossings;  ///< How many of their lines its own has met.
  bool enclosed;  ///< It lies in the region of a noise-like signal.
};

/// What it takes to judge a cell.
struct CellRules {
  int bins = 0;
  int last_bin = 0;        ///< Real samples have no negative frequencies.
  float noise_median = 0;  ///< Of a cell's SNR.
  float least_rise = 0;    ///< Of the median of 64 cells, that is no longer chance.
};

/// A peak is the highest cell within so many bins.
inline constexpr int kPeakReach = 4;

/// A peak's main lobe has ended so many bins from it.
inline constexpr int kShoulderBins = 3;

/// Between twins, a cell from 2 to kPeakReach bins away lies so many times under both.
inline constexpr float kTwinDip = 50;

/// In plain noise a shoulder reads up to about 3 by chance.
inline constexpr float kQuietShoulder = 4;

/// That of a line is 20 dB down.
CHIRPD_HOST_DEVICE bool is_rough(float shoulder, float snr) {
  return shoulder > kQuietShoulder && shoulder > snr / 100;
}

// The steps of examine_cell(). `power(k)` gives the power k bins from the cell.

inline constexpr int kNeighbourhoodBins = 128;

enum class Surroundings : std::uint8_t { quiet, raised, high };

/// A wide, weak carrier that has just come on is not in the floor yet, and its speckles would each
/// be a false alarm. So a cell that is only `excess` times the threshold is held against the median
/// of its neighbourhood too. If that explains it, the median is `raised`, or `high` past 6 dB.
template <class Power>
CHIRPD_HOST_DEVICE Surroundings surroundings(const CellRules& rules, Power power, float excess) {
  constexpr int kSide = kNeighbourhoodBins / 4;
  if (excess >= 8 || rules.bins < 2 * kNeighbourhoodBins) return Surroundings::quiet;
  const float raised = rules.noise_median * larger(excess, rules.least_rise);
  const float high = rules.noise_median * 4;
  int over_raised = 0;
  int over_high = 0;
  for (int i = 0; i < 2 * kSide; ++i) {
    const float other = power(i < kSide ? -4 - 2 * i : 4 + 2 * (i - kSide));
    over_raised += other > raised ? 1 : 0;
    over_high += other > high ? 1 : 0;
  }
  if (over_raised <= kSide) return Surroundings::quiet;
  return over_high > kSide ? Surroundings::high : Surroundings::raised;
}

/// Two lines under 10 bins apart leave no room for a valley. But they are twins if the spectrum
/// falls 17 dB under the weaker between them, and is clean right behind both, as it seldom is
/// among speckles. This looks on one side of a cell.
template <class Power>
CHIRPD_HOST_DEVICE bool has_twin(Power power, int direction) {
  constexpr int kFarthest = 10;
  const float gap =
      kTwinDip * smaller(power(2 * direction), smaller(power(3 * direction), power(4 * direction)));
  if (gap >= power(0)) return false;
  float twin = 0;
  int place = 0;
  for (int distance = kPeakReach + 1; distance <= kFarthest; ++distance) {
    const float other = power(direction * distance);
    place = other > twin ? distance : place;
    twin = larger(twin, other);
  }
  if (gap >= twin) return false;
  float behind_twin = 0;
  float behind_own = 0;
  for (int distance = kShoulderBins; distance < kShoulderBins + 4; ++distance) {
    behind_twin += power(direction * (place + distance));
    behind_own += power(-direction * distance);
  }
  return !is_rough(larger(behind_twin, behind_own) / 4, larger(twin, power(0)));
}

/// Whether the spectrum reaches a valley on one side of a cell before anything but a twin exceeds
/// that. In a valley, four cells average 14 dB less, or are noise. Past the shoulder, a step up by
/// as much is another signal.
template <class Power>
CHIRPD_HOST_DEVICE bool reaches_valley(Power power, int direction, int bins) {
  const float snr = power(0);
  const float valley = 4 * larger(snr / 24, 2.0F);
  for (int distance = kShoulderBins; distance + 3 < bins / 2; distance += 4 + distance / 4) {
    float sum = 0;
    float highest = 0;
    for (int i = 0; i < 4; ++i) {
      const float other = power(direction * (distance + i));
      sum += other;
      highest = larger(highest, other);
    }
    if (highest > snr) {
      if (distance > kShoulderBins && highest > 24 * snr) return true;
      return distance <= kShoulderBins + 4 && has_twin(power, direction);
    }
    if (sum < valley) break;
  }
  return true;
}

/// One side of a peak, as in Candidate.
struct Flank {
  float fall = 0;  ///< The logarithm of the next cell's share of the peak.
  int width = 1;
  float shoulder = 0;  ///< Negated if it is a twin.
  float background = 0;
};

/// Of four blocks of cells beside a peak, the shoulder is the nearest. The background is the two
/// lowest, which a neighbouring peak leaves alone, scaled to read about 1 in noise.
template <class Power>
CHIRPD_HOST_DEVICE Flank measure_flank(Power power, int direction, int bins) {
  Flank flank;
  // The floor keeps a noise-free null from bending the parabola.
  flank.fall = logf(larger(power(direction) / power(0), 0.01F));

  const int block_bins = bounded(bins / 16, 1, 4);
  float lowest = INFINITY;
  float second = INFINITY;
  for (int block = 0; block < 4; ++block) {
    float mean = 0;
    for (int i = 0; i < block_bins; ++i)
      mean += power(direction * (kShoulderBins + block * block_bins + i));
    mean /= static_cast<float>(block_bins);
    if (block == 0) flank.shoulder = mean;
    second = smaller(second, larger(lowest, mean));
    lowest = smaller(lowest, mean);
  }
  flank.background = (lowest + second) * 0.7F;
  if (is_rough(flank.shoulder, power(0)) && has_twin(power, direction)) flank.shoulder *= -1;

  const float edge = power(0) / 4;
  while (flank.width < bins / 2 && power(direction * flank.width) >= edge)
    flank.width += 1 + flank.width / 6;
  return flank;
}

/// Its top is that of a parabola through the logarithms.
CHIRPD_HOST_DEVICE Candidate candidate_at(int bin, float snr, Surroundings around,
                                          const Flank& lower, const Flank& upper) {
  Candidate found{};
  found.bin = bin;
  found.snr = snr;
  found.fraction = 0.5F * (lower.fall - upper.fall) / smaller(lower.fall + upper.fall, -1e-6F);
  found.top = snr * expf(0.25F * (upper.fall - lower.fall) * found.fraction);
  found.width = static_cast<float>(lower.width + upper.width);
  found.shoulder = larger(lower.shoulder, upper.shoulder);
  found.beside = larger(fabsf(lower.shoulder), fabsf(upper.shoulder));
  found.background = larger(lower.background, upper.background);
  if (around == Surroundings::high) {  // It stands for its whole neighbourhood.
    found.width = larger<float>(found.width, kNeighbourhoodBins);
    found.background = larger(found.background, snr / 8);
  }
  return found;
}

/// What a cell must pass before it is examined. It has no branches.
template <class Row>
CHIRPD_HOST_DEVICE bool may_be_peak(const Row& row, int bin) {
  auto below = row(bin - 1);
  auto above = row(bin + 1);
  for (int distance = 2; distance <= kPeakReach; ++distance) {
    below = larger(below, row(bin - distance));
    above = larger(above, row(bin + distance));
  }
  return row(bin) >= below && row(bin) > above;
}

/// Decides whether `bin` of a spectrum is a peak: the highest cell between two valleys. A strong
/// signal at a wrong rate is a plateau hundreds of bins wide, and a noise-like one a field of
/// speckles, and this keeps only their tops. The cell must have passed may_be_peak. `row(k)` gives
/// the power of bin k, which may be up to a whole spectrum past either end, and `row.bins` their
/// number.
template <class Row>
CHIRPD_HOST_DEVICE bool examine_cell(const CellRules& rules, const Row& row, int bin,
                                     float threshold, Candidate& found) {
  const int bins = row.bins;
  if (bin > rules.last_bin) return false;
  const auto power = [&](int offset) { return row(bin + offset); };
  if (!reaches_valley(power, -1, bins) || !reaches_valley(power, 1, bins)) return false;
  const Surroundings around = surroundings(rules, power, row(bin) / threshold);
  if (around == Surroundings::raised) return false;
  found = candidate_at(bin, row(bin), around, measure_flank(power, -1, bins),
                       measure_flank(power, 1, bins));
  return true;
}

/// A frame with more candidates than its list holds keeps the strongest. They are counted in steps
/// of 1/16 octave above the threshold, and the lowest steps go whole, so that what survives does
/// not depend on the order of arrival.
inline constexpr int kStrengthSteps = 512;
inline constexpr int kStrengthShift = 19;

CHIRPD_HOST_DEVICE int strength_step(float snr, float threshold) {
  const std::uint32_t steps = (same_bits<std::uint32_t>(snr) >> kStrengthShift) -
                              (same_bits<std::uint32_t>(threshold) >> kStrengthShift);
  return static_cast<int>(smaller<std::uint32_t>(steps, kStrengthSteps - 1));
}

/// The lowest power in a step from 1 to kStrengthSteps.
CHIRPD_HOST_DEVICE float strength_edge(int step, float threshold) {
  if (step == kStrengthSteps) return INFINITY;
  return same_bits<float>(((same_bits<std::uint32_t>(threshold) >> kStrengthShift) + step)
                          << kStrengthShift);
}

}  // namespace chirpd::dsp::chirp
