#pragma once

#include <cfloat>
#include <cstdint>

#include "dsp/detectors/range_doppler/rules.hpp"

// The CFAR's level of one cell, for both back ends. A Team works on the cell together: one thread
// on the CPU, a warp on the GPU. All of its members get the same answers from
//   kSize, member()                 its size, and this member's number
//   sum(x), any(x)                  over the members
//   quantile(share, count, value)   of the n values value(0 … count - 1) that are not kAbsent, the
//                                   one of rank ceil(share · n) from below; 0 if there are none
namespace chirpd::dsp::radar {

inline constexpr float kAbsent = -1;

/// With real samples, the cells that are not searched mirror those that are. They count for this
/// much beside a peak, so that rounding cannot let a target lose to its own image.
inline constexpr float kImageShare = 0.999F;

/// One frame's powers.
struct Map {
  const Rules& rules;
  const float* powers;

  [[nodiscard]] CHIRPD_HOST_DEVICE const float* row(int doppler) const {
    return powers + std::int64_t{doppler} * rules.pitch;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float weight(int range, int doppler) const {
    return rules.range.weight[range] * rules.doppler.weight[doppler];
  }
  /// The weighted power of a cell that may train the CFAR, or else kAbsent. Doppler wraps round.
  [[nodiscard]] CHIRPD_HOST_DEVICE float training(int range, int doppler) const {
    if (!rules.range.searched(range)) return kAbsent;
    doppler = wrap_once(doppler, rules.doppler.size);
    const float factor = weight(range, doppler);
    return factor > 0 ? row(doppler)[range] * factor : kAbsent;
  }
};

CHIRPD_HOST_DEVICE bool in_guard(const Rules& rules, int across, int along) {
  return larger(across, -across) <= rules.range.guard &&
         larger(along, -along) <= rules.doppler.guard;
}

/// Cells a side that measure a ridge, or the noise, whatever the CFAR trains on.
inline constexpr int kGaugeCells = 12;

/// The cells that measure it all round the Doppler bins.
CHIRPD_HOST_DEVICE int ridge_cells(const AxisShape& axis) {
  return bounded(axis.size - 2 * axis.guard - 1, 0, 64);
}

/// Offset `index` of 2 · `count`, which lie just beyond the guard on alternate sides.
CHIRPD_HOST_DEVICE int beyond_guard(const AxisShape& axis, int index) {
  return (index % 2 == 0 ? 1 : -1) * (axis.guard + 1 + index / 2) * axis.stride;
}

/// Offset `index` of `count`, which spread evenly round the Doppler bins beyond the guard.
CHIRPD_HOST_DEVICE int round_doppler(const AxisShape& axis, int index, int count) {
  return axis.guard + 1 + (2 * index + 1) * (axis.size - 2 * axis.guard - 1) / (2 * count);
}

/// Thermal noise varies with range but not with Doppler, so it is measured far from the peak's bin.
/// `side` is -1 or 1 for only the nearer or the farther ranges, and else 0.
template <class Team>
CHIRPD_HOST_DEVICE float noise_median(const Map& map, int range, int doppler, int side,
                                      Team& team) {
  const Rules& rules = map.rules;
  const int rows = smaller(rules.doppler.size - 2 * rules.doppler.guard - 1, 16);
  return team.quantile(0.5F, larger(rows, 1) * kGaugeCells, [&](int index) {
    const int along = rows > 0 ? round_doppler(rules.doppler, index / kGaugeCells, rows) : 0;
    const int across = beyond_guard(rules.range, index % kGaugeCells);
    return across * side < 0 ? kAbsent : map.training(range + across, doppler + along);
  });
}

/// A back end screens every cell against a level that is cheap, and never above the true one. For
/// means with no strips it is this times the sum of the nearer and the farther training cells, or
/// for SO times twice the smaller of the two sums.
CHIRPD_HOST_DEVICE float screening_scale(const Rules& rules) {
  return 0.999F / static_cast<float>(rules.most_training_cells());
}

/// With strips it is this times the least sum of a whole strip, or 0 if none is whole. A target
/// would have to lie in every strip to lift that.
CHIRPD_HOST_DEVICE float strip_scale(const Rules& rules) {
  return screening_scale(rules) * static_cast<float>(2 * rules.strips);
}

/// The level is never taken to be below this, so that the screen loses nothing.
template <class Team>
CHIRPD_HOST_DEVICE float strip_floor(const Map& map, int range, int doppler, Team& team) {
  const Rules& rules = map.rules;
  const float least = team.quantile(FLT_EPSILON, 2 * rules.strips, [&](int strip) {
    float sum = 0;
    for (int i = 0; i < rules.strip_width; ++i) {
      const int cell =
          range + beyond_guard(rules.range, 2 * (strip / 2 * rules.strip_width + i) + strip % 2);
      if (!rules.range.searched(cell)) return kAbsent;
      for (int along = -rules.doppler.reach(); along <= rules.doppler.reach(); ++along) {
        const int bin = wrap_once(doppler + along, rules.doppler.size);
        sum += map.row(bin)[cell] * map.weight(cell, bin);
      }
    }
    return sum;
  });
  return 1.001F * strip_scale(rules) * least;
}

/// The training cells of one cell.
struct TrainingCells {
  const Map& map;
  int range;
  int doppler;
  int width = 2 * map.rules.range.reach() + 1;
  int count = width * (2 * map.rules.doppler.reach() + 1);

  [[nodiscard]] CHIRPD_HOST_DEVICE int across(int index) const {
    return index % width - map.rules.range.reach();
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float operator()(int index) const {
    const int along = index / width - map.rules.doppler.reach();
    return in_guard(map.rules, across(index), along)
               ? kAbsent
               : map.training(range + across(index) * map.rules.range.stride, doppler + along);
  }
};

struct Means {
  float whole, nearer, farther;  ///< kAbsent where there are no cells.
  float highest;                 ///< Of this member's cells alone.
};

/// Of the cells that are not above `limit`.
template <class Team>
CHIRPD_HOST_DEVICE Means means_of(const TrainingCells& cells, float limit, Team& team) {
  struct Sum {
    float power = 0;
    int cells = 0;
  };
  Sum whole;
  Sum nearer;
  Sum farther;
  float highest = 0;
  for (int index = team.member(); index < cells.count; index += Team::kSize) {
    const float value = cells(index);
    if (value == kAbsent || value > limit) continue;
    highest = larger(highest, value);
    whole = {whole.power + value, whole.cells + 1};
    if (cells.across(index) < 0) nearer = {nearer.power + value, nearer.cells + 1};
    if (cells.across(index) > 0) farther = {farther.power + value, farther.cells + 1};
  }
  const auto mean = [&](Sum sum) {
    sum = {team.sum(sum.power), team.sum(sum.cells)};
    return sum.cells > 0 ? sum.power / static_cast<float>(sum.cells) : kAbsent;
  };
  return {mean(whole), mean(nearer), mean(farther), highest};
}

/// One cell in 10,000 of a single channel's noise is this many times its ordered statistic.
/// Channels may share all of their noise, so it holds for any number of them.
inline constexpr float kCensoredAbove = 6.6F;
/// A side whose mean is this many times the median at other velocities holds more than noise.
inline constexpr float kLiftedSide = 3;

template <class Team>
CHIRPD_HOST_DEVICE float cfar_level(const Map& map, int range, int doppler, Team& team) {
  const Rules& rules = map.rules;
  const TrainingCells cells{map, range, doppler};
  if (rules.cfar == Cfar::os) return team.quantile(kOrderedShare, cells.count, cells);

  Means means = means_of(cells, INFINITY, team);
  float floor = 0;
  if (rules.strips > 0) {
    // Cells are censored only if one of them would be a target itself, so noise keeps its plain
    // mean.
    floor = strip_floor(map, range, doppler, team);
    const float as_target = larger(rules.range.threshold[range], kCensoredAbove);
    if (team.any(means.highest > as_target * floor)) {
      const float ordered = team.quantile(kOrderedShare, cells.count, cells);
      if (team.any(means.highest > as_target * ordered)) {
        means = means_of(cells, kCensoredAbove * ordered, team);
      }
    }
  }

  float level = means.whole;
  if (rules.cfar != Cfar::ca && rules.range.has_two_sides(range)) {
    const float greater = larger(means.nearer, means.farther);
    const float lesser = smaller(means.nearer, means.farther);
    if (rules.cfar == Cfar::go) {
      level = greater;
    } else if (lesser >= 0) {
      // On a slope of the noise the smaller side is too low, and the greater is so at any velocity.
      const int side = means.nearer > means.farther ? -1 : 1;
      if (greater > kLiftedSide * noise_median(map, range, doppler, side, team)) level = lesser;
    }
  }
  return level < 0 ? INFINITY : larger(level, floor);
}

/// The screen for the ordered statistic: false once too many training cells are at least `level`.
CHIRPD_HOST_DEVICE bool order_may_be_below(const Map& map, int range, int doppler, float level) {
  const Rules& rules = map.rules;
  const AxisRules& axis = rules.range;
  const int from = -smaller(axis.reach(), (range - axis.first) / axis.stride);
  const int to = smaller(axis.reach(), (axis.last - range) / axis.stride);
  int allowed =
      static_cast<int>((1 - kOrderedShare) * static_cast<float>(rules.most_training_cells()));
  const auto count = [&](int along, int begin, int end) {
    const int bin = wrap_once(doppler + along, rules.doppler.size);
    const float* row = map.row(bin);
    const float weight = 0.999F * rules.doppler.weight[bin];
    for (int across = begin; across <= end; ++across) {
      const int at = range + across * axis.stride;
      allowed -= row[at] * axis.weight[at] * weight >= level ? 1 : 0;
    }
  };
  for (int along = -rules.doppler.reach(); along <= rules.doppler.reach() && allowed >= 0;
       ++along) {
    if (in_guard(rules, 0, along)) {
      count(along, from, -axis.guard - 1);
      count(along, axis.guard + 1, to);
    } else {
      count(along, from, to);
    }
  }
  return allowed >= 0;
}

}  // namespace chirpd::dsp::radar
