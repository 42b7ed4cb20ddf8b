#pragma once

namespace chirpd::dsp::pulse {

/// How the powers within one window hang together, in multiples of one sample's power. The sum is a
/// mix of independent exponentials, weighted by the eigenvalues of the samples' correlation.
struct Correlation {
  double cluster = 1;  ///< The sum's variance over that of independent samples.
  double peak = 1;     ///< The largest eigenvalue, which decides the far tail.

  bool operator==(const Correlation&) const = default;
};

/// The distribution of a window's sum in noise: a constant and two gamma variables, with the
/// variance and the largest eigenvalue of the true mix. It is exact for white noise, for a flat
/// band and for a narrow line on white noise, and errs upwards between them.
class CoaddNoise {
 public:
  CoaddNoise() = default;
  /// For `terms` powers with a sum of `mean`.
  CoaddNoise(double mean, double terms, Correlation correlation);

  /// Multiplies every sum.
  void amplify(double factor);
  /// Multiplies the variance, and keeps the mean and the family.
  void widen(double factor);
  /// Multiplies the skewness, and keeps the mean and the variance.
  void skew(double factor);

  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double variance() const;

  /// The Gaussian equivalent of the tail beyond `sum`, by the saddlepoint.
  [[nodiscard]] double sigma(double sum) const;
  /// The inverse, for a sigma of 1 or more.
  [[nodiscard]] double sum_at(double wanted) const;

  bool operator==(const CoaddNoise&) const = default;

 private:
  struct Gamma {
    double shape = 0;
    double scale = 0;
    bool operator==(const Gamma&) const = default;
  };
  double mean_ = 1;
  Gamma strong_{1, 1};
  Gamma weak_;
};

}  // namespace chirpd::dsp::pulse
