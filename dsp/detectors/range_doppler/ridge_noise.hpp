#pragma once

#include <cmath>

#include "dsp/detectors/range_doppler/cfar.hpp"

// Noise that lies at only a few ranges, for both back ends: an echo's jitter, or a source that the
// channels share. It hardly lifts the CFAR's level, and it comes from one direction, so the sum of
// the channels does not steady it. A peak that is made of it comes from that direction too. So a
// peak is also compared with the other velocities at its range, in the beam that its own channel
// values steer, where such noise is as many times clearer as there are channels.
//
// A Team is as in cfar.hpp. With v the peak's channel values, a Beam has
//   steer(peak)        for the whole team
//   amplitude(bin)     for one member: the Phasor v* · z / |v|², with z those of a bin at the
//   peak's range
namespace chirpd::dsp::radar {

/// Mean weighted power, and how many independent cells it was measured on.
struct RidgeNoise {
  float mean;
  float cells;
};

/// The mean of `power(bin)` round the Doppler bins beyond a peak's guard, without those that are
/// kAbsent. Targets are clipped from it, starting from a mean of `guess`.
template <class Power, class Team>
CHIRPD_HOST_DEVICE RidgeNoise ridge_noise(const Rules& rules, const Peak& peak, float guess,
                                          Power power, Team& team) {
  constexpr int kBins = 32;
  constexpr int kRounds = 3;
  constexpr float kClippedAbove = 7;  // One cell of noise in 1000.
  static_assert(kBins % Team::kSize == 0);
  const AxisRules& axis = rules.doppler;
  const int bins = smaller(ridge_cells(axis), kBins);
  float powers[kBins / Team::kSize];
  for (int i = 0; i < kBins / Team::kSize; ++i) {
    const int index = team.member() + i * Team::kSize;
    powers[i] = index < bins
                    ? power(wrap_once(peak.doppler + round_doppler(axis, index, bins), axis.size))
                    : kAbsent;
  }
  RidgeNoise noise{guess, 0};
  for (int round = 0; round < kRounds; ++round) {
    float sum = 0;
    float kept = 0;
    for (const float own : powers) {
      const bool counts = own >= 0 && own <= kClippedAbove * noise.mean;
      sum += counts ? own : 0;
      kept += counts ? 1 : 0;
    }
    kept = team.sum(kept);
    if (kept == 0) return {};
    noise = {team.sum(sum) / kept,
             kept * smaller(rules.independent_bins / static_cast<float>(bins), 1.0F)};
  }
  return noise;
}

/// The noise at the quietest quarter of the ranges, away from clutter. What the receivers add to
/// any range is hardly less.
template <class Team>
CHIRPD_HOST_DEVICE float quiet_noise(const Map& map, Team& team) {
  constexpr int kRanges = 32;
  constexpr int kBins = 12;
  const AxisRules& axis = map.rules.range;
  return team.quantile(0.25F, kRanges, [&](int index) {
    const int range = axis.first + (2 * index + 1) * (axis.last - axis.first) / (2 * kRanges);
    float sum = 0;
    for (int bin = 2; bin < 2 + kBins; ++bin)
      sum += larger(map.training(range, bin * map.rules.doppler.size / (kBins + 4)), 0.0F);
    return sum / kBins;
  });
}

/// What a peak's own column of the map says of it. All are weighted.
struct Ridge {
  float median;
  float sidelobes;  ///< The most that echoes at this range put into half of the bins.
  bool caused;      ///< A far stronger echo is at this range, or was until a filter removed it.
};

/// `least` is the CFAR's threshold, and `cell(bin)` a weighted power at the peak's range.
template <class Cell, class Beam, class Team>
CHIRPD_HOST_DEVICE bool is_ridge_noise(const Map& map, const Peak& peak, Ridge ridge, float least,
                                       Cell cell, Beam& beam, Team& team) {
  // Among few bins, more than this would lose echoes whose neighbours have lifted the mean.
  constexpr float kMostMargin = 70;
  const Rules& rules = map.rules;
  const auto channels = static_cast<float>(rules.channels);
  const float plain = peak.level / (rules.usual_level * channels);
  // So many deviations of plain noise are let pass, which keeps its cost to about 0.1 dB. With few
  // channels the CFAR's level is itself less sure. Beside a cause, a ridge is likelier.
  const float deviations = (0.6F + 1 / sqrtf(channels)) * (ridge.caused ? 0.5F : 1.0F);
  // A cell passes t times the mean of k others with a chance of (1 + t / k)^-k. An echo's ridge may
  // be symmetric about it, so half of its cells count.
  const float odds = ridge.caused ? rules.ridge_odds : rules.shared_odds;
  const auto explains = [&](float mean, float cells) {
    const float k = ridge.caused ? cells / 2 : cells;
    const float known = plain * (1 + deviations / sqrtf(cells));
    const float margin = smaller(k * expm1f(odds / k), kMostMargin);
    return cells > 0 && peak.clear < least + margin * (mean - known - 2 * ridge.sidelobes);
  };

  // The map bounds what a beam can hold, which spares most peaks the work of forming it.
  const RidgeNoise whole = ridge_noise(rules, peak, 1.44F * ridge.median, cell, team);
  if (!explains(whole.mean, whole.cells)) return false;
  if (rules.channels == 1) return true;
  const float others = smaller(quiet_noise(map, team) / channels, plain) * (channels - 1);
  const float most = larger(whole.mean - others, plain);
  if (!explains(most, whole.cells)) return false;

  beam.steer(peak);
  const auto in_beam = [&](int bin) {
    if (cell(bin) == kAbsent) return kAbsent;
    return beam.amplitude(bin).power() * peak.power * map.weight(peak.range, bin);
  };
  const RidgeNoise steered = ridge_noise(rules, peak, most, in_beam, team);
  return explains(steered.mean, steered.cells);
}

}  // namespace chirpd::dsp::radar
