#include "dsp/core/window.hpp"

#include <cmath>
#include <complex>
#include <numbers>

namespace chirpd::dsp {
namespace {

constexpr double kPi = std::numbers::pi;

/// |∫ shape(t) exp(jπ(2·bins·t + rate·t²)) dt| over one frame.
template <class Shape>
double response(Shape shape, double bins, double rate_units) {
  constexpr int kPoints = 256;
  std::complex<double> sum;
  for (int i = 0; i < kPoints; ++i) {
    const double time = (i + 0.5) / kPoints - 0.5;
    sum += shape(time) * std::polar(1.0, kPi * time * (2 * bins + rate_units * time));
  }
  return std::abs(sum) / kPoints;
}

}  // namespace

double window_at(Window window, double time) {
  if (std::abs(time) > 0.5) return 0;
  const double angle = 2 * kPi * time;
  switch (window) {
    case Window::hann:
      return 0.5 + 0.5 * std::cos(angle);
    case Window::blackman_harris:
      return 0.35875 + 0.48829 * std::cos(angle) + 0.14128 * std::cos(2 * angle) +
             0.01168 * std::cos(3 * angle);
    case Window::rect:
      break;
  }
  return 1;
}

std::vector<float> window_taps(Window window, std::int64_t size) {
  const auto length = static_cast<double>(size);
  const double sum = length * response([&](double t) { return window_at(window, t); }, 0, 0);
  std::vector<float> taps(size);
  for (std::int64_t n = 0; n < size; ++n) {
    taps[n] = static_cast<float>(window_at(window, static_cast<double>(n) / length - 0.5) / sum);
  }
  return taps;
}

double noise_correlation(Window window, CellOffset offset) {
  // Beyond this the quadrature would alias, and the cells are as good as independent.
  if (std::abs(offset.rate_units) > 100) return 0;
  const auto product = [window](double shift) {
    return [=](double t) { return window_at(window, t) * window_at(window, t - shift); };
  };
  return response(product(offset.frames), offset.bins, offset.rate_units) /
         response(product(0), 0, 0);
}

double mismatch_gain(Window window, double rate_units) {
  const auto shape = [window](double t) { return window_at(window, t); };
  return std::pow(response(shape, 0, rate_units) / response(shape, 0, 0), 2);
}

double rate_step_for_loss(Window window, double loss_db) {
  const double gain = std::pow(10, -loss_db / 10);
  double low = 0;
  double high = 8;
  for (int i = 0; i < 24; ++i) {
    const double middle = (low + high) / 2;
    (mismatch_gain(window, middle) > gain ? low : high) = middle;
  }
  return 2 * low;
}

double noise_bins(Window window) {
  constexpr int kTaps = 16;  // Enough for a sum of four cosines.
  double bins = 0;
  for (const float tap : window_taps(window, kTaps)) bins += kTaps * tap * tap;
  return bins;
}

}  // namespace chirpd::dsp
