#include "dsp/detectors/range_doppler/false_alarms.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include <boost/math/special_functions/gamma.hpp>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr double kLowestLevel = 1e-14;

/// ln P(level < z). It is asked for falling z.
using LogDistribution = std::function<double(double z)>;

double log_sum(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNever ? a : a + std::log1p(std::exp(b - a));
}

/// Barndorff-Nielsen's form, from the signed root of the deviance and the standardised saddle
/// point.
double sigma_at(double root, double saddle, double skewness) {
  return root + (std::abs(root) < 1e-3 ? skewness / 6 : std::log(saddle / root) / root);
}

double log_below(double root, double saddle, double skewness) {
  return log_tail_for_sigma(-sigma_at(root, saddle, skewness));
}

/// Where `is_below` stops being true.
template <class Predicate>
double bisect(double low, double high, Predicate is_below) {
  for (int round = 0; round < 20; ++round) {
    const double middle = (low + high) / 2;
    (is_below(middle) ? low : high) = middle;
  }
  return (low + high) / 2;
}

/// The mean of correlated cells is a sum of independent gamma terms, weighted by the eigenvalues of
/// their correlation matrix. Those follow the noise's spectrum, which is bell-shaped along each
/// correlated axis: in order of size they fall as exp(-decay · rank^(2 / axes)). The decay is the
/// one that gives the mean its exact variance.
class MeanOfCells {
 public:
  MeanOfCells(const TrainingSet& set, int axes, double channels)
      : weights_(static_cast<std::size_t>(std::min(set.cells, 48.0))),
        terms_(channels * set.cells / static_cast<double>(weights_.size())) {
    const auto groups = static_cast<double>(weights_.size());
    double low = 0;
    double high = 256;
    for (int round = 0; round < 20; ++round) {
      const double decay = (low + high) / 2;
      double sum = 0;
      double squares = 0;
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        const double rank = (static_cast<double>(i) + 0.5) / groups;
        weights_[i] = std::exp(-decay * (axes == 2 ? rank : rank * rank));
        sum += weights_[i];
        squares += weights_[i] * weights_[i];
      }
      for (double& weight : weights_) weight /= sum * terms_;
      (groups * squares / (sum * sum) < 1 + set.likeness[0] ? low : high) = decay;
    }
    saddle_ = 0.999 / weights_[0];
  }

  double operator()(double z) {
    // The tilted mean is convex in the saddle point, so Newton's steps fall on it from above.
    std::array<double, 3> cumulants{};
    for (int round = 0; round < 200; ++round) {
      cumulants = {};
      for (const double weight : weights_) {
        const double tilted = weight / (1 - saddle_ * weight);
        cumulants[0] += terms_ * tilted;
        cumulants[1] += terms_ * tilted * tilted;
        cumulants[2] += 2 * terms_ * tilted * tilted * tilted;
      }
      if (cumulants[0] < z * (1 + 1e-11)) break;
      saddle_ -= (cumulants[0] - z) / cumulants[1];
    }
    double deviance = saddle_ * z;
    for (const double weight : weights_) deviance += terms_ * std::log1p(-saddle_ * weight);
    return log_below(std::copysign(std::sqrt(2 * std::max(deviance, 0.0)), saddle_),
                     saddle_ * std::sqrt(cumulants[1]), cumulants[2] / std::pow(cumulants[1], 1.5));
  }

 private:
  std::vector<double> weights_;
  double terms_;  ///< For each weight.
  double saddle_;
};

/// An ordered statistic is below z if enough cells are. Correlation widens the spread of their
/// count as if there were fewer cells. The covariance of two cells' being below z is Kibble's
/// series in Laguerre polynomials.
double log_ordered_below(const TrainingSet& set, double channels, double z) {
  const double x = channels * z;
  const double below = boost::math::gamma_p(channels, x);
  if (below < 1e-300) return kNever;
  if (below > 1 - 1e-12) return 0;
  const double density = x * boost::math::gamma_p_derivative(channels, x);
  double widening = 1;
  double laguerre = 1;
  double previous = 0;
  double norm = 1;
  for (int m = 1; m <= std::ssize(set.likeness); ++m) {
    norm *= m / (channels + m - 1);
    const double term = density * laguerre / m;
    widening += set.likeness.at(m - 1) * norm * term * (term / below) / (1 - below);
    const double next = ((2 * m - 1 + channels - x) * laguerre - (m - 1 + channels) * previous) / m;
    previous = laguerre;
    laguerre = next;
  }
  // The rank's place among uniform values is a beta variable.
  const double middle = std::ceil(kOrderedShare * set.cells) / (set.cells + 1);
  const double size = set.cells / widening + 1;
  const double deviance = size * (middle * std::log(middle / below) +
                                  (1 - middle) * std::log((1 - middle) / (1 - below)));
  const double spread = std::sqrt(middle * (1 - middle) / size);
  return log_below(std::copysign(std::sqrt(2 * std::max(deviance, 0.0)), below - middle),
                   (below - middle) / spread, 2 * (1 - 2 * middle) / (size * spread));
}

LogDistribution distribution_of(Cfar cfar, const Training& training, double channels) {
  if (cfar == Cfar::os) {
    return [&, channels](double z) { return log_ordered_below(training.whole, channels, z); };
  }
  const auto mean_of = [&](const TrainingSet& set) {
    return MeanOfCells(set, training.correlated_axes, channels);
  };
  if (training.halves[0].cells == 0) return mean_of(training.whole);
  return [nearer = mean_of(training.halves[0]), farther = mean_of(training.halves[1])](
             double z) mutable { return nearer(z) + farther(z); };
}

}  // namespace

double usual_level(Cfar cfar, double channels) {
  return cfar == Cfar::os ? snr_for_log_tail(std::log(1 - kOrderedShare), channels) : 1;
}

SharedNoise::SharedNoise(EigenMoments moments, int channels) {
  const double count = channels;
  const double variance = std::clamp<double>(moments.second, 0, count - 1);
  // The sums of the eigenvalues' squares and cubes, when their own sum is 1.
  const double squares = (1 + variance) / count;
  const double cubes = std::max(
      std::min((1 + 3 * variance + moments.third) / (count * count), std::pow(squares, 1.5)),
      squares * squares);
  // Those that are left are equal, or 0, where Cauchy's inequality is an equality.
  large_ = bisect(squares, std::cbrt(cubes), [&](double large) {
    const double left = squares - large * large;
    return (1 - large) * (cubes - large * large * large) > left * left;
  });
  rest_ = std::max(1 - large_, 1e-9);
  small_ = std::clamp((squares - large_ * large_) / rest_, 1e-9, large_);
}

double SharedNoise::log_tail(double snr) const {
  if (snr < 1.01) return dsp::log_tail(snr, terms());
  // The tilted mean, large / (1 - s · large) + rest / (1 - s · small), is snr at the saddle point.
  const double linear = snr * (large_ + small_) - large_ * (small_ + rest_);
  const double discriminant = linear * linear - 4 * snr * large_ * small_ * (snr - 1);
  const double saddle = 2 * (snr - 1) / (linear + std::sqrt(std::max(discriminant, 0.0)));
  const double of_large = std::max(1 - saddle * large_, large_ / snr);
  const double of_small = std::max(1 - saddle * small_, rest_ / snr);
  const double deviance = saddle * snr + std::log(of_large) + rest_ / small_ * std::log(of_small);
  const double spread = std::hypot(large_ / of_large, std::sqrt(rest_ * small_) / of_small);
  return log_tail_for_sigma(sigma_at(std::sqrt(2 * std::max(deviance, 0.0)), saddle * spread, 0));
}

double SharedNoise::snr_for_log_tail(double log_probability) const {
  // No tail is longer than that of one channel.
  return bisect(0, 2 - log_probability,
                [&](double snr) { return log_tail(snr) > log_probability; });
}

double SharedNoise::usual_level(Cfar cfar) const {
  return cfar == Cfar::os ? snr_for_log_tail(std::log(1 - kOrderedShare)) : 1;
}

FalseAlarms::FalseAlarms(Cfar cfar, const Training& training, double channels,
                         double least_log_probability)
    : channels_(channels), whole_(training.whole) {
  const LogDistribution distribution = distribution_of(cfar, training, channels);
  const double spread = std::sqrt((1 + whole_.likeness[0]) / (whole_.cells * channels));
  const double step = std::exp(-std::min(spread, 0.5) / 8);
  double z = usual_level(cfar, channels) * (1 + 7 * spread);
  for (double above = 0; above > least_log_probability - 8 && z > kLowestLevel; z *= step) {
    const double below = distribution(z * step);
    if (!(below < above)) continue;
    slices_.push_back({z * std::sqrt(step), above + std::log1p(-std::exp(below - above))});
    above = below;
  }
}

double FalseAlarms::log_probability(double multiplier) const {
  double sum = kNever;
  for (const Slice& slice : slices_) {
    if (slice.log_probability < sum - 16) continue;
    sum = log_sum(sum, slice.log_probability + log_tail(multiplier * slice.level, channels_));
  }
  return sum;
}

double FalseAlarms::multiplier_for(double wanted) const {
  // Secant steps within a bracket, on logarithms, where the curve is nearly straight.
  const auto excess = [&](double x) {
    return std::log(std::min(log_probability(std::exp(x)), -1e-9) / wanted);
  };
  double low = std::log(1e-3);
  double high = -std::log(kLowestLevel);
  double x = std::log(snr_for_log_tail(wanted, channels_));
  double last_x = x - 0.01;
  double last = excess(last_x);
  for (int round = 0; round < 60; ++round) {
    const double now = excess(x);
    if (std::abs(now) < 1e-5) break;
    (now < 0 ? low : high) = x;
    const double secant = x - now * (x - last_x) / (now - last);
    last_x = x;
    last = now;
    x = secant > low && secant < high ? secant : (low + high) / 2;
  }
  // A high cell lifts the training cells that it is correlated with. It does so by less in a false
  // alarm, where their own noise tends to have cancelled it.
  const double alone = std::exp(x);
  const double lift =
      whole_.coupling / (1 + std::max(alone - 1, 0.0) * (1 + whole_.likeness[0]) / whole_.cells);
  return alone / (1 + (alone - 1) * lift);
}

}  // namespace chirpd::dsp::radar
