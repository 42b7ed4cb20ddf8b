#pragma once

#include "dsp/detectors/range_doppler/cfar.hpp"

// How a map's noise varies with range, for both back ends. A frame's covariance tells how much
// noise its channels share, and this tells where that can lie. A Team is as in cfar.hpp.
namespace chirpd::dsp::radar {

/// The mean of `count` cells `cell(0 … count - 1)`, without those that are kAbsent.
template <class Cell>
CHIRPD_HOST_DEVICE float mean_of(int count, Cell cell) {
  float sum = 0;
  int present = 0;
  for (int i = 0; i < count; ++i) {
    const float power = cell(i);
    sum += larger(power, 0.0F);
    present += power == kAbsent ? 0 : 1;
  }
  return present > 0 ? sum / static_cast<float>(present) : kAbsent;
}

/// The median of three means, over the velocities that are clear of clutter. A target lifts one.
CHIRPD_HOST_DEVICE float noise_at(const Map& map, int range) {
  constexpr int kCells = 8;
  constexpr int kSteps = 4 * kCells;
  const auto mean = [&](int part) {
    return mean_of(kCells, [&](int i) {
      return map.training(range,
                          (kCells / 2 + part * kCells + i) * map.rules.doppler.size / kSteps);
    });
  };
  const float first = mean(0);
  const float last = mean(2);
  return bounded(mean(1), smaller(first, last), larger(first, last));
}

template <class Team>
CHIRPD_HOST_DEVICE RangeNoise range_noise(const Map& map, int range, int doppler, Team& team) {
  constexpr int kRanges = 32;
  const AxisRules& across = map.rules.range;
  const AxisRules& along = map.rules.doppler;
  const int rows = ridge_cells(along);
  const float own = team.quantile(0.5F, rows, [&](int row) {
    const int bin = doppler + round_doppler(along, row, rows);
    return mean_of(3, [&](int i) { return map.training(range + (i - 1) * across.stride, bin); });
  });
  const auto other = [&](int i) {
    return noise_at(map, across.first + (2 * i + 1) * (across.last - across.first) / (2 * kRanges));
  };
  const float floor = team.quantile(0.5F, kRanges, other);
  // A range that a target has spoilt must not outweigh the rest.
  const float most = larger(own, 2 * floor);
  float raised = 0;
  for (int i = team.member(); own > floor && i < kRanges; i += Team::kSize) {
    raised += bounded(other(i), floor, most) - floor;
  }
  return {own, floor, team.sum(raised) / kRanges};
}

}  // namespace chirpd::dsp::radar
