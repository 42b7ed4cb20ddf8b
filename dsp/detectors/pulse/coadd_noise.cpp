#include "dsp/detectors/pulse/coadd_noise.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::pulse {

CoaddNoise::CoaddNoise(double mean, double terms, Correlation correlation) : mean_(mean) {
  const double unit = mean / terms;
  const double scatter = correlation.cluster - 1;  // The variance of the eigenvalues.
  if (scatter < 1e-6 || terms <= 1) {
    strong_ = {terms, unit};
    return;
  }
  // At least one eigenvalue has the largest value, and none is negative.
  const double rise =
      std::max(std::min(correlation.peak - 1, std::sqrt((terms - 1) * scatter)), scatter);
  const double share = scatter / (scatter + rise * rise);
  strong_ = {terms * share, unit * (1 + rise)};
  weak_ = {terms * (1 - share), unit * (1 - scatter / rise)};
}

void CoaddNoise::amplify(double factor) {
  mean_ *= factor;
  for (Gamma* part : {&strong_, &weak_}) part->scale *= factor;
}

void CoaddNoise::widen(double factor) {
  for (Gamma* part : {&strong_, &weak_}) *part = {part->shape / factor, part->scale * factor};
}

void CoaddNoise::skew(double factor) {
  for (Gamma* part : {&strong_, &weak_})
    *part = {part->shape / (factor * factor), part->scale * factor};
}

double CoaddNoise::variance() const {
  return strong_.shape * strong_.scale * strong_.scale + weak_.shape * weak_.scale * weak_.scale;
}

double CoaddNoise::sigma(double sum) const {
  const double deviations = (sum - mean_) / std::sqrt(variance());
  if (deviations < 0.1) return deviations;
  // In units of the strong scale, the saddlepoint is 1 - u, where u solves a quadratic.
  const double ratio = weak_.scale / strong_.scale;
  const double x = (sum - mean_) / strong_.scale + strong_.shape + weak_.shape * ratio;
  const double linear = x * (1 - ratio) - (strong_.shape + weak_.shape) * ratio;
  const double constant = strong_.shape * (1 - ratio);
  const double root = std::sqrt(linear * linear + 4 * x * ratio * constant);
  const double u = linear > 0 ? 2 * constant / (linear + root) : (root - linear) / (2 * x * ratio);
  const double weak_u = 1 - ratio * (1 - u);
  const double w =
      std::sqrt(2 * ((1 - u) * x + strong_.shape * std::log(u) + weak_.shape * std::log(weak_u)));
  const double curvature =
      strong_.shape / (u * u) + weak_.shape * ratio * ratio / (weak_u * weak_u);
  return w + std::log((1 - u) * std::sqrt(curvature) / w) / w;
}

double CoaddNoise::sum_at(double wanted) const {
  // Secant steps on the logarithm of the excess, in which sigma is smooth and convex.
  const auto miss = [&](double log_excess) { return sigma(mean_ + std::exp(log_excess)) - wanted; };
  double at = std::log(wanted * std::sqrt(variance()) + strong_.scale * wanted * wanted / 2);
  double before = at + 0.1;
  double miss_before = miss(before);
  for (int round = 0; round < 30 && std::abs(at - before) > 1e-7; ++round) {
    const double now = miss(at);
    if (now == miss_before) break;
    const double step = std::clamp(now * (at - before) / (now - miss_before), -1.0, 1.0);
    before = at;
    miss_before = now;
    at -= step;
  }
  return mean_ + std::exp(at);
}

}  // namespace chirpd::dsp::pulse
