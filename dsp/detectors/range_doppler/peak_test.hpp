#pragma once

#include <cfloat>
#include <cmath>

#include "dsp/detectors/range_doppler/cfar.hpp"
#include "dsp/detectors/range_doppler/removed_echo.hpp"
#include "dsp/detectors/range_doppler/ridge_noise.hpp"

// Whether a cell is a target, for both back ends. A target's response is the product of one along
// range and one along Doppler, so whatever makes a sidelobe shows in the sidelobe's own row or
// column. Each cell can therefore be judged from the map alone, without a list of the others.
namespace chirpd::dsp::radar {

/// A peak's row or column of the map.
struct Line {
  const AxisRules& axis;
  const float* powers;
  std::int64_t step;
  int centre;
  int null_reach;

  [[nodiscard]] CHIRPD_HOST_DEVICE int cell(int offset) const {
    return axis.circular ? wrap_once(centre + offset, axis.size) : centre + offset;
  }
  /// 0 beyond the ends.
  [[nodiscard]] CHIRPD_HOST_DEVICE float power(int offset) const {
    const int at = cell(offset);
    return at >= 0 && at < axis.size ? powers[at * step] : 0;
  }
  /// The same, for comparing with a peak.
  [[nodiscard]] CHIRPD_HOST_DEVICE float rival(int offset) const {
    return power(offset) * (axis.searched(cell(offset)) ? 1 : kImageShare);
  }
};

/// Whether no cell within a stride is higher. Of equal cells, the first in the map counts.
template <class Team>
CHIRPD_HOST_DEVICE bool is_summit(const Map& map, int range, int doppler, Team& team) {
  const Rules& rules = map.rules;
  const float power = map.row(doppler)[range];
  bool beaten = false;
  for (int along = -1; along <= 1; ++along) {
    const int bin = wrap_once(doppler + along, rules.doppler.size);
    const Line row{rules.range, map.row(bin), 1, range, -1};
    for (int across = team.member() - rules.range.stride; across <= rules.range.stride;
         across += Team::kSize) {
      const float other = row.rival(across);
      const bool earlier = bin != doppler ? bin < doppler : row.cell(across) < range;
      beaten |= other > power || (other == power && earlier);
    }
  }
  return !team.any(beaten);
}

struct Leak {
  float amplitude;  ///< The most that the line's higher peaks can put into its centre.
  float sources;    ///< The sum of their own amplitudes.
  bool dominated;   ///< One of them is ten times as high.
};

/// A peak whose power, with this axis' weight, is below `noise` is no source.
template <class Team>
CHIRPD_HOST_DEVICE Leak leak_into(const Line& line, float noise, Team& team) {
  const AxisRules& axis = line.axis;
  const float own = line.power(0);
  const int from = -smaller(axis.leak_reach, axis.circular ? (axis.size - 1) / 2 : line.centre);
  const int to = smaller(axis.leak_reach, axis.circular ? axis.size : axis.size - 1 - line.centre);
  const bool at_null = axis.from_zero(line.centre) <= line.null_reach;
  float amplitude = 0;
  float sources = 0;
  bool dominated = false;
  const auto add = [&](int offset, float power) {
    const int source = line.cell(offset);
    if ((power == own && source >= line.centre) || power * axis.weight[source] < noise) return;
    if (power < line.power(offset - 1) || power < line.power(offset + 1)) return;
    int away = larger(offset, -offset);
    if (at_null) away = bounded(axis.from_zero(source) - line.null_reach, 0, away);
    float share = axis.leak[away];
    if (axis.cut_scale != nullptr) {
      share = larger(share, smaller(axis.cut_scale[source] * axis.cut_leak[away], 1.0F));
    }
    amplitude += share * sqrtf(power);
    sources += sqrtf(power);
    dominated |= power > 10 * own;
  };
  // Several cells are fetched before any is looked at, so that a GPU waits for them once.
  constexpr int kFetched = 16;
  for (int first = from + team.member(); first <= to; first += kFetched * Team::kSize) {
    unsigned high = 0;
    for (int i = 0; i < kFetched; ++i) {
      high |= line.rival(smaller(first + i * Team::kSize, to)) >= own ? 1U << i : 0;
    }
    for (int offset = first; high != 0 && offset <= to; offset += Team::kSize, high /= 2) {
      if (high % 2 != 0) add(offset, line.power(offset));
    }
  }
  return {team.sum(amplitude), team.sum(sources), team.any(dominated)};
}

/// Lost pulses, phase noise, interference and echoes that are out of sight raise a ridge that no
/// table of sidelobes predicts. It is too narrow to lift the CFAR's level, and a peak must stand
/// clear of it. `ridge` is its weighted power.
CHIRPD_HOST_DEVICE bool is_lost_in_row(const Map& map, const Peak& peak, Leak leak, float ridge) {
  const float weight = map.weight(peak.range, peak.doppler);
  return ridge > leak.amplitude * leak.amplitude * weight + map.rules.ridge_rise * peak.median &&
         peak.power * weight < map.rules.ridge_margin * ridge;
}

/// Along Doppler, the echo that makes a ridge has sidelobes on it too. Their amplitudes add, so it
/// is what the sidelobes leave of the peak that must stand clear.
CHIRPD_HOST_DEVICE bool is_lost_in_column(const Rules& rules, const Peak& peak, float ridge) {
  const float noise = rules.ridge_rise * peak.median;
  return ridge > noise &&
         peak.clear < rules.ridge_margin * ridge + rules.coherent_margin * (ridge - noise);
}

template <class Team>
CHIRPD_HOST_DEVICE bool is_ridge_along_range(const Map& map, const Peak& peak, Leak leak,
                                             Team& team) {
  const AxisRules& axis = map.rules.range;
  const auto cell = [&](int index) {
    return map.training(peak.range + beyond_guard(axis, index), peak.doppler);
  };
  const bool exposed = peak.range < axis.exposed_below;
  // With nothing in sight to cause a ridge, the row may be a line of targets at one velocity. Its
  // lowest cells then tell, since such a line has gaps.
  const float share = leak.dominated || exposed ? 0.5F : 0.125F;
  if (is_lost_in_row(map, peak, leak, team.quantile(share, 2 * kGaugeCells, cell))) return true;
  // The sidelobes of an echo that began before the pulse's first sample end in a cliff, and so does
  // a carrier's ridge where the waveform runs past the last one.
  const bool at_cliff = exposed || peak.range >= axis.size - axis.exposed_below;
  const auto nearer = [&](int index) { return cell(2 * index + 1); };
  return !axis.circular && at_cliff && !leak.dominated &&
         is_lost_in_row(map, peak, leak, team.quantile(0.5F, kGaugeCells, nearer));
}

/// Whether a cell at the peak's range lies in clutter: the ranges round it are well above the
/// noise, and not far below the cell. Where each Doppler bin trains on itself, that says nothing of
/// a ridge.
CHIRPD_HOST_DEVICE bool is_clutter(const Map& map, const Peak& peak, int doppler, float power) {
  constexpr int kRanges = 6;
  float sum = 0;
  for (int i = 0; i < kRanges; ++i) {
    const int across = beyond_guard(map.rules.range, i / 2 * 6 + i % 2);
    sum += larger(map.training(peak.range + across, doppler), 0.0F);
  }
  const float mean = sum / kRanges;
  return mean > 5 * peak.median && power < 10 * mean;
}

/// The Doppler bins beyond the guard that it takes to tell a rotor by its quietest velocities.
inline constexpr int kRotorBins = 56;

/// Whether an eighth or more of the Doppler bins at a peak's range lie far below `ridge`. Noise,
/// and what a strong echo's jitter spreads, have every velocity, and a rotor ends at that of its
/// tips. Chance must make such a dip less often than e^-odds.
template <class Team>
CHIRPD_HOST_DEVICE bool has_quiet_velocities(const Map& map, const Peak& peak, float ridge,
                                             float odds, Team& team) {
  constexpr int kFewest = kRotorBins / 8;
  const Rules& rules = map.rules;
  const AxisRules& axis = rules.doppler;
  if (axis.size - 2 * axis.guard - 1 < kRotorBins || !(ridge > rules.ridge_rise * peak.median))
    return false;
  // The mean of k cells is r times too low with a chance below (e / r)^k, and their median is ln 2
  // times their mean. Half of the cells count, as in is_ridge_noise().
  const float counted = smaller(rules.independent_bins / kRotorBins, 1.0F) / 2;
  bool quiet = false;
  for (int first = team.member(); first < kRotorBins; first += Team::kSize) {
    float sum = 0;
    for (int cells = 1; cells <= smaller(kRotorBins / 2, kRotorBins - first); ++cells) {
      const int along = round_doppler(axis, first + cells - 1, kRotorBins);
      const float power = map.training(peak.range, peak.doppler + along);
      sum += power;
      if (power == kAbsent || 12 * sum > ridge * static_cast<float>(larger(cells, kFewest))) break;
      const auto count = static_cast<float>(cells);
      quiet |= cells >= kFewest && counted * count * logf(0.53F * ridge * count / sum) > odds;
    }
  }
  return team.any(quiet);
}

/// Whether no cell at a peak's range is higher.
template <class Team>
CHIRPD_HOST_DEVICE bool is_highest_at_its_range(const Map& map, const Peak& peak, Team& team) {
  bool beaten = false;
  for (int bin = team.member(); bin < map.rules.doppler.size && !beaten; bin += Team::kSize) {
    beaten = map.row(bin)[peak.range] > peak.power;
  }
  return !team.any(beaten);
}

/// A rotor whose tips fold round has no quiet velocities, and its highest cell stands for it. The
/// ridge of a glitch in a pulse or two is too even to have one.
template <class Team>
CHIRPD_HOST_DEVICE bool tops_spread_echo(const Map& map, const Peak& peak, float ridge,
                                         Team& team) {
  const Rules& rules = map.rules;
  if (rules.range.from_zero(peak.range) <= rules.range.null_reach) return false;
  return peak.power * map.weight(peak.range, peak.doppler) > 3 * ridge &&
         is_highest_at_its_range(map, peak, team);
}

/// A ridge with nothing to cause it may be an echo in its own right, as a rotor's is.
/// `least` is the CFAR's threshold.
template <class Beam, class Team>
CHIRPD_HOST_DEVICE bool is_ridge_along_doppler(const Map& map, const Peak& peak, Leak leak,
                                               float least, const SentPulses& sent, Beam& beam,
                                               Team& team) {
  const Rules& rules = map.rules;
  const AxisRules& axis = rules.doppler;
  const int bins = axis.size - 2 * axis.guard - 1;
  if (bins < kGaugeCells / 2 && !leak.dominated) return false;
  const auto cell = [&](int bin) {
    const float power = map.training(peak.range, bin);
    return axis.train == 0 && is_clutter(map, peak, bin, power) ? kAbsent : power;
  };
  const auto median_of = [&](int count, bool near) {
    return team.quantile(0.5F, count, [&](int index) {
      return cell(peak.doppler +
                  (near ? beyond_guard(axis, index) : round_doppler(axis, index, count)));
    });
  };
  if ((leak.dominated || peak.doppler < axis.exposed_below) &&
      is_lost_in_column(rules, peak, median_of(smaller(bins, 2 * kGaugeCells), true))) {
    return true;
  }
  const float median = median_of(ridge_cells(axis), false);
  // Half of the bins lie a quarter of their number or more from any one source.
  const float sidelobe =
      (leak.sources + sqrtf(peak.power)) * axis.leak[smaller(divide_up(bins, 4), axis.leak_reach)];
  const float sidelobes = sidelobe * sidelobe * map.weight(peak.range, axis.size / 4);
  const auto is_lost = [&](bool caused) {
    const float odds = caused ? rules.ridge_odds - logf(static_cast<float>(axis.size)) : 0;
    if (!leak.dominated && has_quiet_velocities(map, peak, median, odds, team)) return false;
    // Among few bins, a ridge with no cause may as well be a few echoes.
    if ((caused || bins >= kGaugeCells) && is_lost_in_column(rules, peak, median) &&
        (caused || !tops_spread_echo(map, peak, median, team))) {
      return true;
    }
    return (caused || peak.clear < rules.sure_ratio * least) &&
           is_ridge_noise(map, peak, {median, sidelobes, caused}, least, cell, beam, team);
  };
  // A clutter filter may have removed the cause. That is looked up only where it would matter.
  for (bool caused = leak.dominated || rules.filters_clutter; is_lost(caused); caused = false) {
    if (!caused || leak.dominated || has_removed_echo(map, peak, sent, team)) return true;
  }
  return false;
}

/// An imbalance of I and Q mirrors a beat to the opposite range and velocity, at least 15 dB down.
/// What it mirrors need not be a peak: it may be a part of some clutter.
CHIRPD_HOST_DEVICE bool is_iq_image(const Map& map, const Peak& peak) {
  constexpr float kImageRejection = 0.03F;
  const Rules& rules = map.rules;
  if (!rules.has_iq_images) return false;
  const float* opposite = map.row(wrap_once(-peak.doppler, rules.doppler.size));
  return peak.power < kImageRejection * opposite[wrap_once(-peak.range, rules.range.size)];
}

/// Takes the peak's place, and fills in the rest if it passes. A Beam is as in ridge_noise.hpp.
template <class Beam, class Team>
CHIRPD_HOST_DEVICE bool passes(const Map& map, Peak& peak, const SentPulses& sent, Beam& beam,
                               Team& team) {
  const Rules& rules = map.rules;
  const int range = peak.range;
  const int doppler = peak.doppler;
  peak.power = map.row(doppler)[range];
  const float weight = map.weight(range, doppler);
  if (!(peak.power * weight <= FLT_MAX) || !is_summit(map, range, doppler, team)) return false;
  if (is_iq_image(map, peak)) return false;
  peak.level = cfar_level(map, range, doppler, team);
  const float least = peak.level * rules.range.threshold[range] * rules.doppler.threshold[doppler];
  if (!(peak.power * weight > least)) return false;

  const bool has_null = rules.doppler.from_zero(doppler) <= rules.offset_reach;
  const Line row{rules.range, map.row(doppler), 1, range, has_null ? rules.range.null_reach : -1};
  const Line column{rules.doppler, map.powers + range, rules.pitch, doppler,
                    rules.doppler.null_reach};
  // Behind a clutter filter, mere noise in the pass band may be higher than a slow target.
  const float noise = peak.level * rules.range.threshold[range] / 2;
  const Leak in_row = leak_into(row, 0, team);
  const Leak in_column = leak_into(column, noise / rules.range.weight[range], team);
  const float left = larger(sqrtf(peak.power) - in_row.amplitude - in_column.amplitude, 0.0F);
  peak.clear = left * left * weight;
  if (!(peak.clear > least)) return false;

  peak.median = noise_median(map, range, doppler, 0, team);
  for (int side = 0; side < 2; ++side) {
    peak.beside[0][side] = row.power(2 * side - 1);
    peak.beside[1][side] = column.power(2 * side - 1);
  }
  return !is_ridge_along_range(map, peak, in_row, team) &&
         !is_ridge_along_doppler(map, peak, in_column, least, sent, beam, team);
}

}  // namespace chirpd::dsp::radar
