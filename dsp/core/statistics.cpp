#include "dsp/core/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>

namespace chirpd::dsp {
namespace {

using Fast = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

/// Below this a double is about to underflow, and the asymptotic forms are exact enough.
constexpr double kSmallestLog = -600;

/// ln Q(sigma) + sigma²/2, for a large sigma.
double gaussian_remainder(double sigma) {
  return -std::log(sigma * std::sqrt(2 * std::numbers::pi)) - 1 / (sigma * sigma);
}

/// The covariance has one large eigenvalue and channels - 1 equal ones, so the sum is an
/// exponential value plus a gamma one.
double shared_log_tail(double snr, int channels, double correlation) {
  const double rest = channels - 1;
  const double large = 1 + rest * correlation;
  const double small = std::max(1 - correlation, 1e-9);
  const double x = snr * channels;
  const double rest_alone = log_tail(x / small / rest, rest);
  const double rest_below = boost::math::gamma_p(rest, x / small - x / large, Fast());
  const double with_large =
      -x / large + rest * std::log(large / (large - small)) + std::log(rest_below);
  const auto [low, high] = std::minmax(rest_alone, with_large);
  return high + std::log1p(std::exp(low - high));
}

template <class LogTail>
double invert(LogTail log_tail_at, double log_probability) {
  double low = 0;
  double high = 1;
  while (log_tail_at(high) > log_probability) high *= 2;
  for (int i = 0; i < 60; ++i) {
    const double middle = (low + high) / 2;
    (log_tail_at(middle) > log_probability ? low : high) = middle;
  }
  return high;
}

}  // namespace

double log_tail(double snr, double terms) {
  if (snr <= 0) return 0;
  if (terms == 1) return -snr;
  const double x = snr * terms;
  if (snr > 1) {
    const double asymptotic =
        terms * std::log(x) - x - boost::math::lgamma(terms, Fast()) - std::log(x - terms + 1);
    if (asymptotic < kSmallestLog) return asymptotic;
  }
  return std::log(boost::math::gamma_q(terms, x, Fast()));
}

double snr_for_log_tail(double log_probability, double terms) {
  return invert([&](double snr) { return log_tail(snr, terms); }, log_probability);
}

double snr_for_shared_tail(double log_probability, int channels, double correlation) {
  if (channels == 1 || correlation == 0) return snr_for_log_tail(log_probability, channels);
  return invert([&](double snr) { return shared_log_tail(snr, channels, correlation); },
                log_probability);
}

double sigma_for_log_tail(double log_probability) {
  if (log_probability > kSmallestLog) {
    const double probability = std::min(std::exp(log_probability), 1 - 1e-15);
    return std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, Fast());
  }
  double sigma = std::sqrt(-2 * log_probability);
  for (int i = 0; i < 3; ++i) sigma = std::sqrt(2 * (gaussian_remainder(sigma) - log_probability));
  return sigma;
}

double log_tail_for_sigma(double sigma) {
  if (sigma > 30) return gaussian_remainder(sigma) - sigma * sigma / 2;
  return std::log(std::erfc(sigma / std::numbers::sqrt2) / 2);
}

}  // namespace chirpd::dsp
