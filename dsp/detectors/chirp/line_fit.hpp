#pragma once

namespace chirpd::dsp::chirp {

/// The line through time and frequency that best fits measurements of both frequency and rate, by
/// weighted least squares. One frame gives its own rate; the slope between frames soon outweighs
/// it.
class LineFit {
 public:
  void add(double time, double bin, double rate, double weight) {
    if (weight_ == 0) first_ = {time, bin, rate};
    // Relative to the first measurement's line, so that the sums stay small.
    const double t = time - first_.time;
    const double f = bin - first_.bin - first_.rate * t;
    weight_ += weight;
    t_ += weight * t;
    f_ += weight * f;
    tt_ += weight * (t * t + kRateWeight);
    tf_ += weight * (t * f + kRateWeight * (rate - first_.rate));
  }

  [[nodiscard]] double rate() const { return first_.rate + slope(); }

  [[nodiscard]] double bin_at(double time) const {
    const double t = time - first_.time;
    return first_.bin + first_.rate * t + (f_ + slope() * (t * weight_ - t_)) / weight_;
  }

  [[nodiscard]] double mean_bin() const { return bin_at(first_.time + t_ / weight_); }

 private:
  /// One frame measures its rate, in bins a frame, about ten times worse than its frequency.
  static constexpr double kRateWeight = 0.01;

  [[nodiscard]] double slope() const {
    return (tf_ - t_ * f_ / weight_) / (tt_ - t_ * t_ / weight_);
  }

  struct {
    double time, bin, rate;
  } first_{};
  double weight_ = 0;
  double t_ = 0;
  double f_ = 0;
  double tt_ = 0;
  double tf_ = 0;
};

}  // namespace chirpd::dsp::chirp
