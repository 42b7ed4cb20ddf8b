#pragma once

#include <cmath>

namespace chirpd::dsp {

[[nodiscard]] inline double square(double x) { return x * x; }

/// A Kalman filter for something that moves along a line: a position, and its rate of change.
struct LineFilter {
  /// By how much a measurement differs from the state, and the measurement's own variances.
  struct Innovation {
    double position = 0;
    double rate = 0;
    double position_variance = 0;
    double rate_variance = 0;
  };

  double time = 0;
  double position = 0;
  double rate = 0;
  double position_variance = 0;
  double covariance = 0;
  double rate_variance = 0;

  /// Position and rate take random walks, whose variances grow by `wander` and `bend` in unit time.
  [[nodiscard]] LineFilter at(double later, double wander, double bend) const {
    const double dt = later - time;
    const double walked = std::abs(dt);
    return {later,
            position + rate * dt,
            rate,
            position_variance + 2 * dt * covariance + dt * dt * rate_variance +
                walked * (wander + bend * dt * dt / 3),
            covariance + dt * (rate_variance + bend * walked / 2),
            rate_variance + bend * walked};
  }

  /// Minus the logarithm of the measurement's likelihood, in a `cell` of position times rate.
  [[nodiscard]] double cost(const Innovation& z, double cell) const {
    const double p = position_variance + z.position_variance;
    const double r = rate_variance + z.rate_variance;
    const double determinant = p * r - square(covariance);
    const double chi_square =
        (r * square(z.position) - 2 * covariance * z.position * z.rate + p * square(z.rate)) /
        determinant;
    return (chi_square + std::log(determinant / square(cell))) / 2;
  }

  void update(const Innovation& z) {
    const double rate_before = rate;
    const double p = position_variance + z.position_variance;
    position += position_variance / p * z.position;
    rate += covariance / p * z.position;
    rate_variance -= square(covariance) / p;
    covariance *= z.position_variance / p;
    position_variance *= z.position_variance / p;

    const double left = z.rate - (rate - rate_before);
    const double r = rate_variance + z.rate_variance;
    position += covariance / r * left;
    rate += rate_variance / r * left;
    position_variance -= square(covariance) / r;
    covariance *= z.rate_variance / r;
    rate_variance *= z.rate_variance / r;
  }
};

}  // namespace chirpd::dsp
