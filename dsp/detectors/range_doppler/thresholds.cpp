#include "dsp/detectors/range_doppler/thresholds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "dsp/core/errors.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/detectors/range_doppler/false_alarms.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr double kGuardedCorrelation = 0.25;
/// Training cells that are more strides apart than this count as independent.
constexpr int kFarthestFellow = 16;
constexpr float kNotSearched = std::numeric_limits<float>::infinity();

using Orders = decltype(TrainingSet::likeness);

int middle_of(const Axis& axis) { return (axis.first + axis.last + 1) / 2; }

/// The cells of a CFAR's window along one axis. The training cells are the range's outer cells at
/// every Doppler cell, and its inner cells at the outer Doppler cells, so every sum over them is
/// made of products of sums along the axes.
struct WindowLine {
  enum Part : std::uint8_t { inner, outer };

  /// `side` is -1 or 1 for only the cells below or above the centre.
  WindowLine(const Axis& axis, int centre, bool wraps, int side = 0) {
    std::vector<std::pair<int, Part>> members;
    for (int offset = -axis.reach(); offset <= axis.reach(); ++offset) {
      int cell = centre + offset * axis.stride;
      if (wraps) cell = wrap_once(cell, axis.size);
      if ((side != 0 && offset * side <= 0) || !axis.searched(cell) || axis.weight[cell] == 0) {
        continue;
      }
      const Part part = std::abs(offset) > axis.guard ? outer : inner;
      members.emplace_back(cell, part);
      cells[part] += 1;
      coupling[part] += std::pow(axis.correlation(centre, cell), 2);
    }
    for (const auto& [a, part_a] : members) {
      for (const auto& [b, part_b] : members) {
        const int apart = wraps ? axis.from_zero(std::abs(a - b)) : std::abs(a - b);
        if (apart > kFarthestFellow * axis.stride) continue;
        const double square = std::pow(axis.correlation(a, b), 2);
        double power = square;
        for (double& sum : pairs[part_a][part_b]) {
          if (power < 1e-9) break;
          sum += power;
          power *= square;
        }
      }
    }
  }

  [[nodiscard]] bool correlated() const {
    return pairs[inner][inner][0] + pairs[outer][outer][0] > 1.1 * (cells[inner] + cells[outer]);
  }

  double cells[2] = {};
  double coupling[2] = {};
  Orders pairs[2][2] = {};
};

TrainingSet set_of(const WindowLine& range, const WindowLine& doppler) {
  constexpr std::array<std::pair<int, int>, 3> kBlocks{{{WindowLine::outer, WindowLine::outer},
                                                        {WindowLine::outer, WindowLine::inner},
                                                        {WindowLine::inner, WindowLine::outer}}};
  TrainingSet set;
  for (const auto& [r, d] : kBlocks) {
    set.cells += range.cells[r] * doppler.cells[d];
    set.coupling += range.coupling[r] * doppler.coupling[d];
    for (const auto& [other_r, other_d] : kBlocks) {
      for (std::size_t m = 0; m < set.likeness.size(); ++m) {
        set.likeness.at(m) += range.pairs[r][other_r].at(m) * doppler.pairs[d][other_d].at(m);
      }
    }
  }
  if (set.cells == 0) return set;
  set.coupling /= set.cells;
  for (double& sum : set.likeness) sum = std::max(sum / set.cells - 1, 0.0);
  return set;
}

/// The multiplier of any cell, for one chance of crossing it.
class Calibration {
 public:
  Calibration(Cfar cfar, const Axis& range, const Axis& doppler, double channels)
      : cfar_(cfar), range_(range), doppler_(doppler), channels_(channels) {}

  [[nodiscard]] Training training_at(int range, int doppler) const {
    const WindowLine across(range_, range, false);
    const WindowLine along(doppler_, doppler, true);
    Training training{set_of(across, along), {}, across.correlated() && along.correlated() ? 2 : 1};
    if (cfar_ == Cfar::go && range_.has_two_sides(range)) {
      training.halves = {set_of(WindowLine(range_, range, false, -1), along),
                         set_of(WindowLine(range_, range, false, 1), along)};
    }
    return training;
  }

  /// Neighbouring cells mostly have much the same training, and then share an answer.
  double multiplier(const Training& training, double log_probability) {
    const auto close = [](double a, double b) { return std::abs(a - b) <= 0.01 * a; };
    const TrainingSet& set = training.whole;
    const std::array<double, 4> key{set.cells, 1 + set.likeness[0], 0.1 + set.coupling,
                                    training.halves[0].cells * training.halves[1].cells};
    for (const auto& [known, multiplier] : known_) {
      if (std::ranges::equal(key, known, close)) return multiplier;
    }
    const FalseAlarms model(cfar_, training, channels_, log_probability);
    return known_.emplace_back(key, model.multiplier_for(log_probability)).second;
  }

 private:
  Cfar cfar_;
  const Axis& range_;
  const Axis& doppler_;
  double channels_;
  std::vector<std::pair<std::array<double, 4>, double>> known_;
};

/// Neighbouring cells that cross the threshold together make one detection, at the one with the
/// most power. This is the chance that a cell that crosses is above its neighbours along one axis.
/// `steepness` is -d ln(probability) / d ln(threshold).
double chance_of_summit(const Axis& axis, int cell, double steepness) {
  // Crossings that are closer than this lie within one main lobe, however rough its top is.
  int lag = 1;
  while (!axis.circular && cell > lag && axis.correlation(cell, cell - lag - 1) > 0.9) ++lag;
  double chance = 1;
  for (const int side : {-lag, lag}) {
    const int other = wrap_once(cell + side, axis.size);
    if (other == cell || axis.weight[other] == 0) continue;
    const double correlation = std::min(axis.correlation(cell, other), 1 - 1e-9);
    const double room = std::sqrt(axis.weight[other] / axis.weight[cell]) - correlation;
    chance -= std::erfc(room * std::sqrt(steepness / (1 - correlation * correlation))) / 2;
  }
  return std::max(chance / lag, 0.0);
}

/// The detections for each cell that would cross its threshold if there were no `notch`.
double share_reported(const Axis& range, const Axis& doppler, const std::vector<float>& notch,
                      double log_probability, double channels) {
  const double snr = snr_for_log_tail(log_probability, channels);
  const double steepness = (log_tail(snr, channels) - log_tail(snr * 1.001, channels)) / 0.001;
  const int bins = std::min(doppler.size, 256);
  double along = 0;
  for (int i = 0; i < bins; ++i) {
    const int bin = (2 * i + 1) * doppler.size / (2 * bins);
    if (notch[bin] == 1) along += chance_of_summit(doppler, bin, steepness);
  }
  return std::max(along / bins, 1.0 / doppler.size) *
         std::max(chance_of_summit(range, middle_of(range), steepness), 1.0 / range.size);
}

/// Weighting the bins undoes an MTI filter's notch along with its colouring of the noise. So within
/// the notch the threshold rises by what the filter takes, and clutter that sways is still removed.
std::vector<float> notch_of(Clutter clutter, const Axis& doppler) {
  const bool mti = differences(clutter) > 0;
  const float edge_weight = doppler.weight[std::min(doppler.size / 16, 4)];
  std::vector<float> factors(doppler.size, 1);
  for (int bin = 0; bin < doppler.size; ++bin) {
    if (mti && edge_weight > 0) factors[bin] = std::max(1.0F, doppler.weight[bin] / edge_weight);
    if (doppler.weight[bin] == 0) factors[bin] = kNotSearched;
  }
  return factors;
}

[[noreturn]] void refuse_training(const RangeDopplerSearch& radar) {
  throw SettingError("train", fmt::format("finds no cells beyond the guard in a frame of {} pulses "
                                          "of {} samples. Use a larger frame or a smaller guard",
                                          radar.pulses, radar.pulse_samples));
}

}  // namespace

void fit_cfar_window(int guard, int train, bool wraps, Axis& axis) {
  const int cell = middle_of(axis);
  const auto shares_noise = [&](int strides) {
    const int other = cell - strides * axis.stride;
    return other >= 0 && axis.correlation(cell, other) > kGuardedCorrelation;
  };
  while (train > 0 && guard < kMaxCfarCells && shares_noise(guard + 1)) ++guard;
  const int room = wraps ? (axis.size - 1) / 2 : (axis.last - axis.first) / axis.stride;
  axis.guard = std::min(guard, room);
  axis.train = std::min(train, room - axis.guard);
}

Thresholds make_thresholds(const Threshold& wanted, const RangeDopplerSearch& radar,
                           const Axis& range, const Axis& doppler, double channels) {
  Thresholds made{.range = std::vector<float>(range.size, kNotSearched),
                  .doppler = notch_of(radar.clutter, doppler),
                  .channels = channels,
                  .usual_level = usual_level(*radar.cfar, channels),
                  .usual_median = snr_for_log_tail(std::log(0.5), channels)};
  const double cells_per_s = (range.last - range.first + 1.0) * doppler.size / radar.frame_s();
  const auto share = [&](double log_probability) {
    return share_reported(range, doppler, made.doppler, log_probability, channels);
  };
  Calibration calibration(*radar.cfar, range, doppler, channels);
  const Training usual = calibration.training_at(middle_of(range), middle_of(doppler));
  if (usual.whole.cells == 0) refuse_training(radar);

  const bool fixed =
      wanted.kind == Threshold::Kind::snr_db || wanted.kind == Threshold::Kind::sigma;
  double crossing = 0;  // The logarithm of the chance that a cell crosses its threshold.
  if (fixed) {
    made.snr = wanted.kind == Threshold::Kind::snr_db
                   ? std::pow(10, wanted.value / 10)
                   : snr_for_log_tail(log_tail_for_sigma(wanted.value), channels);
    made.ideal_snr = made.snr = std::clamp(made.snr, 1e-6, 1e24);
    const FalseAlarms model(*radar.cfar, usual, channels, -100);
    crossing = std::clamp(model.log_probability(made.snr / made.usual_level), -1e6, -1e-3);
  } else {
    const double log_pfa =
        std::log(wanted.value) - (wanted.kind == Threshold::Kind::pfa ? 0 : std::log(cells_per_s));
    crossing = std::min(log_pfa, -1.0);
    for (int round = 0; round < 3; ++round) {
      crossing = std::min(log_pfa - std::log(share(crossing)), -1.0);
    }
    made.snr = calibration.multiplier(usual, crossing) * made.usual_level;
    made.ideal_snr = snr_for_log_tail(crossing, channels);
  }
  made.log_ideal_tail = log_tail(made.ideal_snr, channels);
  made.pfa = std::exp(crossing) * share(crossing);
  made.false_alarms_per_s = made.pfa * cells_per_s;

  const double multiplier = made.snr / made.usual_level;
  std::fill(&made.range[range.first], &made.range[range.last] + 1, static_cast<float>(multiplier));
  const int edge_strides =
      std::min(range.reach() + range.null_reach + 1, (range.last - range.first) / range.stride);
  for (int strides = 0; strides < edge_strides; ++strides) {
    for (const int inwards : {1, -1}) {
      const int edge = (inwards > 0 ? range.first : range.last) + inwards * strides * range.stride;
      const Training training = calibration.training_at(edge, middle_of(doppler));
      if (training.whole.cells == 0) refuse_training(radar);
      if (fixed) continue;
      const auto own = static_cast<float>(calibration.multiplier(training, crossing));
      for (int i = 0; i < range.stride; ++i) made.range[edge + inwards * i] = own;
    }
  }

  // A clutter filter empties some bins, and makes those near them more alike.
  const auto empty = static_cast<int>(std::ranges::count(doppler.weight, 0.0F));
  const int disturbed = empty / 2 + doppler.reach() + kFarthestFellow / 2;
  for (int bin = 0; radar.clutter != Clutter::none && bin < doppler.size; ++bin) {
    if (doppler.from_zero(bin) > disturbed || doppler.weight[bin] == 0) continue;
    const Training training = calibration.training_at(middle_of(range), bin);
    if (training.whole.cells == 0) {
      made.doppler[bin] = kNotSearched;
    } else if (!fixed) {
      made.doppler[bin] *=
          static_cast<float>(calibration.multiplier(training, crossing) / multiplier);
    }
  }
  return made;
}

}  // namespace chirpd::dsp::radar
