#pragma once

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

template <class Team>
CHIRPD_HOST_DEVICE float cfar_level(const Map& map, int range, int doppler, Team& team) {
  const Rules& rules = map.rules;
  const int width = 2 * rules.range.reach() + 1;
  const int count = width * (2 * rules.doppler.reach() + 1);
  const auto across = [&](int index) { return index % width - rules.range.reach(); };
  const auto cell = [&](int index) {
    const int along = index / width - rules.doppler.reach();
    return in_guard(rules, across(index), along)
               ? kAbsent
               : map.training(range + across(index) * rules.range.stride, doppler + along);
  };
  if (rules.cfar == Cfar::os) return team.quantile(kOrderedShare, count, cell);

  const bool halves = rules.cfar != Cfar::ca && rules.range.has_two_sides(range);
  float nearer = 0;
  float farther = 0;
  int nearer_cells = 0;
  int farther_cells = 0;
  for (int index = team.member(); index < count; index += Team::kSize) {
    const float value = cell(index);
    if (value == kAbsent || (halves && across(index) == 0)) continue;
    if (halves && across(index) > 0) {
      farther += value;
      ++farther_cells;
    } else {
      nearer += value;
      ++nearer_cells;
    }
  }
  nearer = team.sum(nearer) / static_cast<float>(team.sum(nearer_cells));
  if (!halves) return nearer;
  farther = team.sum(farther) / static_cast<float>(team.sum(farther_cells));
  return rules.cfar == Cfar::go ? larger(nearer, farther) : smaller(nearer, farther);
}

/// A back end screens every cell against a level that is cheap, and never above the true one. For
/// the means it is this times the sum of the nearer and the farther training cells, or for SO times
/// twice the smaller of the two sums.
CHIRPD_HOST_DEVICE float screening_scale(const Rules& rules) {
  return 0.999F / static_cast<float>(rules.most_training_cells());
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
