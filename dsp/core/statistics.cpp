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
  double low = 0;
  double high = 1;
  while (log_tail(high, terms) > log_probability) high *= 2;
  for (int i = 0; i < 60; ++i) {
    const double middle = (low + high) / 2;
    (log_tail(middle, terms) > log_probability ? low : high) = middle;
  }
  return high;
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
