#pragma once

#include <cmath>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::incoherent {

/// Sums beyond so many deviations are signals, and are left out of the noise.
inline constexpr double kTrim = 3.5;
inline constexpr double kTrimmedShare = 0.9939;  ///< Of a Gaussian's variance, within kTrim.
/// A variance that comes out so many times that of its trim is measured again.
inline constexpr double kBadTrim = 1.3;

/// The variance of a boxcar for each of its pixels. Neighbouring channels and spectra are seldom
/// independent, so it is measured.
class Variance {
 public:
  /// With a block more: the sum of its squares, what that would be for a variance of 1, and the
  /// count of independent values that it is worth.
  [[nodiscard]] CHIRPD_HOST_DEVICE Variance with(double squares, double expected,
                                                 double independent) const {
    constexpr double kEnough = 40'000;  // That leaves a threshold 0.02 sigma out.
    if (!(expected > 0 && squares > 0)) return *this;
    const double kept = bounded(1 - independent / kEnough, 0.0, 63.0 / 64);
    Variance next = *this;
    next.squares_ = kept * squares_ + squares / kTrimmedShare;
    next.expected_ = kept * expected_ + expected;
    next.independent_ = kept * independent_ + independent;
    return next;
  }

  /// `prior`, that of a like boxcar, holds as far as the measurements allow it.
  void settle(double prior, double ceiling = HUGE_VAL) {
    value_ = prior > 0 ? prior : 1;
    if (!measured()) return;
    value_ = smaller(prior > 0 ? bounded(prior, least(2), most(2)) : own(), ceiling);
  }

  /// The most that it can well be.
  [[nodiscard]] double ceiling() const { return measured() ? 1.05 * most(3) : HUGE_VAL; }
  /// The least, unless the measurements are more than so many `errors` out.
  [[nodiscard]] CHIRPD_HOST_DEVICE double least(double errors) const {
    return measured() ? own() / (1 + errors * error()) : 0;
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE bool measured() const { return expected_ > 0; }
  [[nodiscard]] double value() const { return value_; }

 private:
  [[nodiscard]] CHIRPD_HOST_DEVICE double own() const { return squares_ / expected_; }
  [[nodiscard]] CHIRPD_HOST_DEVICE double error() const { return sqrt(2 / independent_); }
  /// By the chi-squared law, under which a few values may be far too small.
  [[nodiscard]] double most(double errors) const {
    const double root = 1 - error() * (error() / 3 + errors) / 3;
    return root > 0 ? own() / (root * root * root) : HUGE_VAL;
  }

  double squares_ = 0;
  double expected_ = 0;
  double independent_ = 0;
  double value_ = 1;
};

/// What noise does in a sum of pixels. That follows a gamma law, whose cube root is Gaussian
/// (Wilson and Hilferty).
struct SumNoise {
  CHIRPD_HOST_DEVICE SumNoise(double variance, double pixels, double pixel_skew)
      : deviation(sqrt(variance * pixels)),
        skew(bounded(pixel_skew * deviation / pixels, 1e-5, 2.0)) {}

  /// The Gaussian equivalent of a sum.
  [[nodiscard]] double sigma(double sum) const {
    return 6 / skew * (std::cbrt(1 + sum / deviation * skew / 2) - 1 + skew * skew / 36);
  }
  /// The inverse.
  [[nodiscard]] CHIRPD_HOST_DEVICE double sum_at(double wanted) const {
    const double root = 1 - skew * skew / 36 + wanted * skew / 6;
    return deviation * 2 / skew * (root * root * root - 1);
  }

  double deviation;
  double skew;
};

/// The count of values that sums of `width` are worth, in `rows` whose sweeps span `sweep`.
CHIRPD_HOST_DEVICE double independent_among(double sums, double width, int rows, double sweep) {
  const double alike = 1 + (rows - 1) * (sweep > 3 * width ? 3 * width / sweep : 1.0);
  return sums / larger(width / 1.5, 1.0) / alike;
}

}  // namespace chirpd::dsp::incoherent
