#include "dsp/detectors/pulse/thresholds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kLags = kNoiseBands / 2;
constexpr int kStretchLevel = 7;

/// For each level up to `top`. `values` has at least twice as many points as there are lags that
/// those levels span.
std::array<Correlation, kLevels> correlations_of(std::span<const std::complex<float>> lags, int top,
                                                 cpu::HostTransform& values) {
  std::array<Correlation, kLevels> levels;
  for (int level = 1; level < kLevels; ++level) {
    const std::int64_t width = width_of(level);
    levels[level] = levels[level - 1];
    if (level > top || width > 16 * std::ssize(lags) || lags.size() == 1) continue;
    // The largest eigenvalue is close to the peak of the spectrum as this window resolves it.
    values.fill([](std::int64_t lag) { return lag == 0 ? 1.0F : 0.0F; });
    double cluster = 1;
    for (std::int64_t lag = 1; lag < std::min(width, std::ssize(lags)); ++lag) {
      const float weight = 2 * (1 - static_cast<float>(lag) / static_cast<float>(width));
      cluster += weight * std::norm(lags[lag]);
      values.set(lag, weight * lags[lag]);
    }
    values.forward();
    float peak = 0;
    for (std::int64_t bin = 0; bin < values.size(); ++bin)
      peak = std::max(peak, values[bin].real());
    levels[level] = {cluster, std::max<double>(peak, cluster)};
  }
  return levels;
}

/// The measured variance of a window over what the spectrum predicts, at four widths.
class ScatterRatios {
 public:
  ScatterRatios(const PulseDesign& design, const NoiseState& state,
                const std::array<Correlation, kLevels>& model) {
    const TileNoise& noise = state.character;
    const int slice_level = std::ilogb(static_cast<double>(design.slice_samples()));
    // A ratio stands only where it differs from the last by more than chance, and then errs
    // upwards.
    const auto take = [&](int index, int level, double cluster, double windows) {
      const double before = index > 0 ? points_[index - 1].ratio : 1;
      points_[index] = {level, before};
      if (windows < 16) return;
      const double terms = std::max(1.0, width_of(level) / model[level].cluster);
      const double error = std::sqrt((2 + 6 / terms) / windows *
                                     std::max(1.0, model[kStretchLevel].cluster / width_of(level)));
      const double ratio =
          std::max(cluster / model[level].cluster, 0.02 * (1 / model[level].cluster));
      const double bounded_error = std::min(error, 0.1);
      if (std::abs(std::log(ratio / before)) > 3.5 * bounded_error)
        points_[index].ratio = ratio * (1 + bounded_error);
    };
    take(0, 0, noise.square - 1, design.filtered() ? 0 : noise.samples);
    take(1, 4, kSegment * (noise.segment_square - 1),
         design.filtered() ? 0 : noise.samples / kSegment);
    take(2, kStretchLevel, width_of(kStretchLevel) * (noise.stretch_square - 1),
         design.filtered() ? 0 : noise.stretch_samples / width_of(kStretchLevel));
    take(3, std::min(slice_level, kLevels - 1), state.slice_cluster, state.cluster_slices);

    const double variance = noise.square - 1;
    if (points_[0].ratio != 1 && variance > 0.02) {
      const double third = noise.cube - 3 * noise.square + 2;
      skew_ = std::clamp(third / (2 * variance * variance) + 0.1, 0.25, 4.0);
    }
    // Noise of a few levels may hardly scatter, but its rare moves are a whole step. So its tail
    // falls no faster than that of Gaussian noise of one step, or of its own power if that is less.
    // A carrier that fades scatters no more than white noise of its power.
    const double least = std::min(state.step_power, 1.0);
    for (Point& point : points_)
      point.ratio =
          std::max({point.ratio, least, (state.drifts ? 1 : 0) / model[point.level].cluster});
    skew_ = std::max(skew_, (state.drifts ? 1 : least) / points_[0].ratio);
  }

  [[nodiscard]] double at(int level) const {
    for (std::size_t i = 1; i < points_.size(); ++i) {
      const Point& low = points_[i - 1];
      const Point& high = points_[i];
      if (level > high.level) continue;
      return low.ratio *
             std::pow(high.ratio / low.ratio, 1.0 * (level - low.level) / (high.level - low.level));
    }
    return points_.back().ratio;
  }
  /// One sample's skewness over that of a gamma variable with its variance.
  [[nodiscard]] double skew() const { return skew_; }

 private:
  struct Point {
    int level = 0;
    double ratio = 1;
  };
  std::array<Point, 4> points_;
  double skew_ = 1;
};

/// Over the channels, for windows with `cluster` in time, where a segment has `segment_cluster`. If
/// it is narrow noise that they share, they share as much of a window's variance as that noise
/// makes.
Correlation across_channels(const NoiseState& state, double cluster, double segment_cluster) {
  const Correlation instant = state.sharing.instant;
  if (state.sharing.segment_cluster == 0 || segment_cluster < 1.01) return instant;
  const double others = state.channels - 1;
  const double more = (state.sharing.segment_cluster - instant.cluster) * (1 - 1 / cluster) /
                      (1 - 1 / segment_cluster);
  const double scatter = std::min(instant.cluster - 1 + more, others);
  return {1 + scatter, 1 + std::sqrt(others * scatter)};
}

const char* name_of(Threshold::Kind kind) {
  return kind == Threshold::Kind::pfa     ? "pfa"
         : kind == Threshold::Kind::sigma ? "threshold-sigma"
                                          : "threshold-db";
}

}  // namespace

double sigma_given_by(const Threshold& wanted, double terms) {
  const double given = wanted.kind == Threshold::Kind::snr_db
                           ? CoaddNoise(1, terms, {}).sigma(std::pow(10, wanted.value / 10))
                       : wanted.kind == Threshold::Kind::pfa
                           ? sigma_for_log_tail(std::log(wanted.value))
                           : wanted.value;
  if (given >= kLeastSigma) return given;
  throw SettingError(name_of(wanted.kind),
                     fmt::format("{:g} is a sigma of {:.2f}, and a pulse search needs at least {}",
                                 wanted.value, given, kLeastSigma));
}

void Thresholds::raise_to(const Thresholds& other) {
  const Thresholds lower = other.severity > severity ? std::exchange(*this, other) : other;
  carriers |= lower.carriers;
  for (int level = min_level; level <= max_level; ++level) {
    if (lower.gate.least[level] <= gate.least[level]) continue;
    gate.least[level] = lower.gate.least[level];
    noise[level] = lower.noise[level];
  }
}

double Thresholds::margin(double energy, double width) const {
  const double widest = width_of(max_level);
  if (width > widest) energy *= widest / width;
  const double level = std::clamp<double>(std::log2(width), min_level, max_level);
  const auto excess = [&](int at) { return gate.least[at] - noise[at].mean(); };
  const int below = static_cast<int>(level);
  const double share = level - below;
  return energy / ((1 - share) * excess(below) + share * excess(std::min(below + 1, max_level)));
}

ThresholdModel::ThresholdModel(const PulseDesign& design, const ResponseTraits& response,
                               Threshold wanted)
    : design_(design),
      wanted_(wanted),
      transform_(kNoiseBands),
      bands_(response_bands(response, kNoiseBands)) {
  const int top =
      std::max(design.cells.max_level, std::ilogb(static_cast<double>(response.lobe)) + 3);
  const auto spanned =
      std::min<std::size_t>(response.correlation.size(), std::size_t{1} << std::min(top, kLevels));
  cpu::HostTransform fine(
      static_cast<std::int64_t>(std::bit_ceil(std::max<std::size_t>(2 * spanned, kTile))));
  exact_ = correlations_of(response.correlation, top, fine);
  lags_.assign(1, 1.0F);
  double mean = 1;
  coarse_ = through_response(mean);

  std::map<long, double> steps;  // By 1/16 octave, so that a long list stays quick.
  for (int trial = 1; trial < design.trials(); ++trial) {
    steps[std::lround(
        16 * std::log2(std::max(design.smear(design.dms[trial] - design.dms[trial - 1]), 1e-9)))] +=
        1;
  }
  for (const auto& [key, count] : steps)
    steps_.push_back({std::exp2(static_cast<double>(key) / 16), count});

  if (wanted.kind != Threshold::Kind::false_alarm_rate)
    wanted_ = {Threshold::Kind::sigma, sigma_given_by(wanted, design.input.channels)};
}

/// Keeps the lags of the measured correlation that are more than chance. Returns whether any is.
bool ThresholdModel::find_lags(const TileNoise& character) {
  lags_.assign(1, 1.0F);
  if (character.samples == 0) return false;
  transform_.fill([&](std::int64_t band) { return character.spectrum[band]; });
  transform_.inverse();
  const float power = transform_[0].real();
  float cluster = 0;
  for (const float band : character.spectrum) cluster += band * band;
  cluster *= kNoiseBands / (power * power);  // The sum of the lags' squares, by Parseval.
  const float chance = 12 * std::min(cluster, 4.0F) * power * power / character.samples;
  for (int lag = 1; lag < kLags; ++lag) {
    if (std::norm(transform_[lag]) < chance) continue;
    const std::complex<float> value = transform_[lag] / power;
    lags_.resize(lag + 1);
    // A finite transform holds fewer products of far lags.
    const std::complex<float> unbiased = value / (1 - static_cast<float>(lag) / kNoiseBands);
    lags_[lag] = unbiased / std::max(1.0F, std::abs(unbiased));
  }
  return lags_.size() > 1;
}

/// Replaces the lags by those behind the response, and gives the power there.
ThresholdModel::Correlations ThresholdModel::through_response(double& mean) {
  transform_.fill([&](std::int64_t lag) {
    return lag < std::ssize(lags_) ? lags_[lag] * (lag == 0 ? 1.0F : 2.0F) : 0.0F;
  });
  transform_.forward();
  transform_.fill([&](std::int64_t band) { return transform_[band].real() * bands_[band]; });
  transform_.inverse();
  mean = std::max(transform_[0].real() / kNoiseBands, 1e-3F);
  lags_.resize(kLags);
  for (int lag = 0; lag < kLags; ++lag) {
    const std::complex<float> value = transform_[lag] / static_cast<float>(mean * kNoiseBands);
    lags_[lag] = value / std::max(1.0F, std::abs(value));
  }
  return correlations_of(lags_, kLevels, transform_);
}

/// Cells a second that fire on their own. A cell over the threshold often has a neighbour that is
/// too, before it in time, at the level below or in the trial before, and they make one detection.
double ThresholdModel::independent_cells(const Thresholds& thresholds,
                                         const Correlations& correlations, double sigma) const {
  // The chance that a cell is over the threshold and its neighbour is not, from the correlation of
  // their amplitudes.
  const auto fresh = [sigma](double power_correlation) {
    const double correlation = std::sqrt(std::clamp(power_correlation, 0.0, 1.0));
    return std::erf(sigma * std::sqrt((1 - correlation) / (1 + correlation) / 2));
  };
  const auto variance = [&](int level) { return width_of(level) * correlations[level].cluster; };
  double cells = 0;
  for (int level = thresholds.min_level; level <= thresholds.max_level; ++level) {
    const int half = step_shift(level);
    const double halves = variance(half + 1) / (2 * variance(half)) - 1;  // Their correlation.
    const double shifted = level == 0 ? halves : (1 + halves) / 2;
    double trials = 1;
    for (const TrialSteps& some : steps_) {
      const double smear = some.smear / (width_of(level) + correlations[level].cluster / 2);
      trials +=
          some.count *
          fresh(1 / (1 + 0.25 * smear * std::min(1.0, some.smear / 3) + 0.02 * smear * smear));
    }
    // A window also fires through its halves and the levels under them. The factor is measured.
    const double own =
        level > thresholds.min_level ? 0.65 * std::pow(fresh((1 + halves) / 2), 2) : 1;
    cells += trials * fresh(shifted) * own / (1 << half);
  }
  // Where neighbours are so alike that the measured correlation cannot tell them apart, the noise
  // still renews itself once in each cluster.
  const double narrowest = width_of(thresholds.min_level);
  const double least =
      std::min(1 / narrowest, sigma / (1.5 * correlations.back().cluster + 3 * narrowest));
  return std::max(cells, least) * design_.input.sample_rate_hz;
}

void ThresholdModel::set_sigma(Thresholds& result, const Correlations& correlations) const {
  result.sigma = wanted_.kind == Threshold::Kind::sigma ? wanted_.value : 6;
  for (int round = 0; round < 3 && wanted_.kind != Threshold::Kind::sigma; ++round) {
    const double log_pfa =
        std::log(wanted_.value) - std::log(independent_cells(result, correlations, result.sigma));
    result.sigma = std::max(kLeastSigma, sigma_for_log_tail(std::min(log_pfa, -1.0)));
  }
  result.false_alarms_per_s = std::exp(log_tail_for_sigma(result.sigma)) *
                              independent_cells(result, correlations, result.sigma);
}

Thresholds ThresholdModel::operator()(const NoiseState& state) {
  Thresholds result{.min_level = design_.cells.min_level,
                    .max_level = design_.cells.max_level,
                    .channels = state.channels / state.sharing.instant.cluster};
  Correlations measured;  // Before the response.
  Correlations searched = exact_;
  if (find_lags(state.character)) {
    searched = measured = correlations_of(lags_, kLevels, transform_);
    if (design_.filtered()) {
      searched = through_response(result.mean);
      for (int level = 0; level < kLevels; ++level) {
        const auto refined = [&](double Correlation::*part) {
          return std::clamp<double>(
              searched[level].*part * exact_[level].*part / coarse_[level].*part, 1,
              width_of(level));
        };
        // The bands are too coarse to say how much narrower a narrow response has become.
        const double most = (width_of(level) + exact_[level].cluster) / 2;
        searched[level] = {std::min(refined(&Correlation::cluster), most),
                           refined(&Correlation::peak)};
      }
    }
  }
  // A line that is strong enough to be a track, or the band of a steady envelope.
  const auto& spectrum = state.character.spectrum;
  for (int band = 0; band < kNoiseBands; ++band) {
    const int next = (band + 1) % kNoiseBands;
    if (spectrum[band] + spectrum[next] > (state.character.steady() ? 4.0F : kNoiseBands / 6.0F))
      result.carriers.set(band).set(next);
  }
  const ScatterRatios ratios(design_, state, measured);
  // A filter makes noise Gaussian. Of the scatter before it, only a wandering gain is left.
  const auto ratio_at = [&](int level) {
    if (!design_.filtered()) return ratios.at(level);
    return width_of(level) < design_.slice_samples() ? 1 : std::max(ratios.at(level), 1.0);
  };
  const double widest_cluster = searched.back().cluster * ratio_at(kLevels - 1);
  result.cluster = std::max(1.0, design_.filtered() ? searched.back().cluster
                                                    : searched[kStretchLevel].cluster *
                                                          std::min(1.0, ratio_at(kStretchLevel)));

  Correlations effective = searched;
  for (int level = 0; level < kLevels; ++level)
    effective[level].cluster =
        std::max(1.0, searched[level].cluster * std::min(1.0, ratio_at(level)));
  if (latest_.sigma > 0 && effective == latest_effective_) {
    result.sigma = latest_.sigma;
    result.false_alarms_per_s = latest_.false_alarms_per_s;
  } else {
    set_sigma(result, latest_effective_ = effective);
  }

  std::ranges::fill(result.gate.least, std::numeric_limits<float>::infinity());
  for (int level = result.min_level; level <= result.max_level; ++level) {
    const double width = width_of(level);
    const double ratio = ratio_at(level);
    // A line that scatters less than noise would is a carrier, and has no long tail.
    Correlation correlation = searched[level];
    correlation.peak =
        correlation.cluster + (correlation.peak - correlation.cluster) * std::min(1.0, ratio);
    const Correlation sharing =
        across_channels(state, searched[level].cluster, searched[4].cluster);
    // The eigenvalues over time and channels are the products of those over each.
    CoaddNoise& noise = result.noise[level] =
        CoaddNoise(width * result.mean, width * state.channels,
                   {correlation.cluster * sharing.cluster, correlation.peak * sharing.peak});
    // The floor is a measurement too, and its error adds to every window's.
    const double terms = width / (correlation.cluster * ratio);
    const double sigma = std::min(result.sigma, 10.0);
    noise.widen(ratio * (1 + widest_cluster / state.floor_samples *
                                 (terms + sigma * sigma / (4 * result.channels))));
    noise.skew(ratios.skew());
    result.gate.least[level] = result.sigma == latest_.sigma && noise == latest_.noise[level]
                                   ? latest_.gate.least[level]
                                   : static_cast<float>(std::min(noise.sum_at(result.sigma), 1e37));
    result.severity += std::log(result.gate.least[level]);
  }
  latest_ = result;
  return result;
}

}  // namespace chirpd::dsp::pulse
