#include "dsp/detectors/chirp/drift/thresholds.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/chirp/drift/spectra.hpp"

namespace chirpd::dsp::drift {
namespace {

/// The false detections of one block, over the chance that one path passes `snr`. Neighbouring
/// paths and blocks are correlated, and when they pass together they make one detection.
double independent_paths(const DriftDesign& design, const SumNoise& sum, double snr) {
  const double hazard = (sum.log_tail(snr) - sum.log_tail(snr + 0.01)) / 0.01;
  const double level = 1 + snr / std::sqrt(sum.terms());
  // The chance that a sum over the threshold has a neighbour before it that is not.
  const auto fresh = [&](double decorrelation) {
    return std::erf(hazard * std::sqrt(level * std::min(decorrelation, 1.0)) / 2);
  };
  // Of cells side by side. Every other cell of a spectrum lies between two channels.
  const double beside = design.spectra()
                            ? 1 - std::sqrt(0.5)
                            : 1 - std::pow(noise_correlation(design.window, {.bins = 0.5}), 2);
  double paths = 0;
  double before = -HUGE_VAL;
  for (const double rate : design.rates) {
    const double own = beside / (design.spectra() ? std::max(std::abs(rate) / 2, 1.0) : 1);
    // Two paths that cross in the middle and part by `gap` cells. Whole cells add to the distance.
    const double gap = (rate - before) * (design.sum_frames - 1);
    paths += fresh(own) * fresh(own * (gap * gap + 2 * std::min(gap, 1.0)) / 12);
    before = rate;
  }
  return paths * design.layout.cells * fresh(1.0 * design.step_frames / design.sum_frames);
}

/// The floor of a spectrum is the median of a few channels. It follows the noise of a path that
/// runs through several of them, which makes up for its error, but not that of one channel alone.
double floor_variance(const DriftDesign& design) {
  if (!design.spectra()) return 0;
  double share = 0;
  for (const double rate : design.rates)
    share += 1 / std::max(std::abs(rate) * design.sum_frames / 4, 1.0);
  return 1.57 / kFloorChannels * share / static_cast<double>(design.rates.size());
}

}  // namespace

SumNoise SumNoise::of(const DriftDesign& design, int frames, double cell_skewness) {
  // The traces of the square and the cube of the frames' correlation matrix.
  const int lags = std::min(static_cast<int>(design.frame_correlation.size()), frames);
  const auto at = [&](int lag) {
    return std::abs(lag) < lags ? design.frame_correlation[std::abs(lag)] : 0;
  };
  double squares = 0;
  double cubes = 0;
  for (int a = 1 - lags; a < lags; ++a) {
    squares += at(a) * at(a) * (frames - std::abs(a));
    for (int b = 1 - lags; b < lags; ++b) {
      const int spread = std::max({a, b, 0}) - std::min({a, b, 0});
      cubes += at(a) * at(b) * at(a - b) * (frames - spread);
    }
  }
  return {std::sqrt(squares * (1 + design.floor_variance)),
          cell_skewness * cubes / std::pow(squares, 1.5)};
}

double SumNoise::terms() const { return 4 / std::pow(std::clamp(skewness, 0.006, 4.0), 2); }

double SumNoise::log_tail(double snr) const {
  return dsp::log_tail(1 + snr / std::sqrt(terms()), terms());
}

double SumNoise::snr_at(double log_probability) const {
  return (snr_for_log_tail(log_probability, terms()) - 1) * std::sqrt(terms());
}

void set_threshold(const Threshold& wanted, DriftDesign& design) {
  design.floor_variance = floor_variance(design);
  // Each block has noise of its own. This is that of independent channels, or of a radiometer.
  const double terms = design.spectra() ? std::max(design.input.channel_hz * design.frame_s(), 1.0)
                                        : design.input.channels;
  const SumNoise sum = SumNoise::of(design, design.sum_frames, 2 / std::sqrt(terms));
  const auto per_second = [&](double snr) {
    return independent_paths(design, sum, snr) / (design.step_frames * design.frame_s());
  };
  switch (wanted.kind) {
    case Threshold::Kind::snr_db:
      design.least_snr = std::clamp(std::pow(10, wanted.value / 10), 1e-3, 1e12);
      design.log_pfa = sum.log_tail(design.least_snr);
      break;
    case Threshold::Kind::sigma:
      design.log_pfa = log_tail_for_sigma(wanted.value);
      break;
    case Threshold::Kind::pfa:
      design.log_pfa = std::log(wanted.value);
      break;
    case Threshold::Kind::false_alarm_rate:
      design.log_pfa = -20;
      for (int round = 0; round < 4; ++round) {
        design.log_pfa =
            std::min(std::log(wanted.value / per_second(sum.snr_at(design.log_pfa))), -2.0);
      }
      break;
  }
  // A sum must at least lie above its mean.
  design.log_pfa = std::min(design.log_pfa, -2.0);
  const double snr = design.least_snr > 0 ? design.least_snr : sum.snr_at(design.log_pfa);
  Plan& plan = design.plan;
  plan.threshold_db = 10 * std::log10(snr);
  plan.threshold_sigma = sigma_for_log_tail(design.log_pfa);
  plan.pfa = std::exp(design.log_pfa);
  plan.false_alarms_per_s = plan.pfa * per_second(snr);
}

}  // namespace chirpd::dsp::drift
