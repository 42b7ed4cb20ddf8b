// The axes that are a windowed Fourier transform: Doppler, and the range of beat signals.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "dsp/core/window.hpp"
#include "dsp/detectors/range_doppler/axis.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr int kLongestLeak = 2048;
/// Allows for a target that moves or fades a little within the frame.
constexpr double kLeakMargin = 1.15;
/// What rounding to single precision spreads along a target's row and column.
constexpr double kRoundingLeak = 1e-6;
/// With less of the noise than this left in it, a bin holds little but rounding.
constexpr double kLeastGain = 1e-10;

/// The amplitude, with its sign, that a tone leaves in a bin some way off. Every window is a sum of
/// four cosines at most, so this is a sum of Dirichlet kernels.
class ToneResponse {
 public:
  /// The window covers `taps` of the transform's `bins` points.
  ToneResponse(Window window, int taps, int bins) : taps_(taps), bins_(bins) {
    for (int m = 0; m <= spread_bins(window); ++m) {
      for (int n = 0; n < 8; ++n) {
        const double time = (n + 0.5) / 8 - 0.5;
        cosines_.at(m) +=
            window_at(window, time) * std::cos(2 * std::numbers::pi * m * time) * (m > 0 ? 2 : 1);
      }
    }
    peak_ = (*this)(0);
  }

  double operator()(double bins_off) const {
    const double cycles = bins_off * taps_ / bins_;
    double sum = 0;
    for (int m = 0; m < 4; ++m) {
      if (cosines_.at(m) != 0) sum += cosines_.at(m) * (kernel(cycles - m) + kernel(cycles + m));
    }
    return sum / peak_;
  }

 private:
  [[nodiscard]] double kernel(double cycles) const {
    const double below = std::sin(std::numbers::pi * cycles / taps_);
    return std::abs(below) > 1e-12 ? std::sin(std::numbers::pi * cycles) / below
                                   : taps_ * std::cos(std::numbers::pi * cycles) /
                                         std::cos(std::numbers::pi * cycles / taps_);
  }

  double taps_;
  double bins_;
  std::array<double, 4> cosines_{};
  double peak_ = 1;
};

/// The covariance of white noise between the bins of a transform, after a clutter filter.
class BinCovariance {
 public:
  BinCovariance(const std::vector<float>& taps, Clutter clutter)
      : bins_(static_cast<int>(taps.size())), removes_mean_(clutter == Clutter::mean) {
    // The autocorrelation of the filter.
    if (clutter == Clutter::mti2) filter_ = {-1, 2, -1};
    if (clutter == Clutter::mti3) filter_ = {1, -4, 6, -4, 1};
    const int half = static_cast<int>(filter_.size()) / 2;
    products_.resize(filter_.size());
    for (int lag = -half; lag <= half; ++lag) {
      products_[lag + half] = spectrum_of(
          [&](int n) { return n >= lag && n - lag < bins_ ? 1.0 * taps[n] * taps[n - lag] : 0; });
    }
    const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
    if (removes_mean_) mean_ = spectrum_of([&](int n) { return taps[n] / sum; });
  }

  std::complex<double> operator()(int k, int l) const {
    if (!removes_mean_) return filtered(k, l);
    const auto of_k = at(mean_, k);
    const auto of_l = std::conj(at(mean_, l));
    return filtered(k, l) - of_k * filtered(0, l) - of_l * filtered(k, 0) +
           of_k * of_l * filtered(0, 0);
  }

 private:
  /// Bins from 0 up. Those further apart than this are as good as independent.
  using LowBins = std::array<std::complex<double>, 17>;

  template <class Real>
  [[nodiscard]] LowBins spectrum_of(Real value) const {
    LowBins bins{};
    for (int n = 0; n < bins_; ++n) {
      const std::complex<double> step = std::polar(1.0, -2 * std::numbers::pi * n / bins_);
      std::complex<double> term = value(n);
      for (auto& bin : bins) {
        bin += term;
        term *= step;
      }
    }
    return bins;
  }

  [[nodiscard]] std::complex<double> at(const LowBins& bins, int bin) const {
    bin = wrap_once(bin, bins_);
    if (bin < std::ssize(bins)) return bins.at(bin);
    return bins_ - bin < std::ssize(bins) ? std::conj(bins.at(bins_ - bin)) : 0;
  }

  [[nodiscard]] std::complex<double> filtered(int k, int l) const {
    const int half = static_cast<int>(filter_.size()) / 2;
    std::complex<double> sum;
    for (int lag = -half; lag <= half; ++lag) {
      const std::complex<double> product = at(products_[lag + half], k - l);
      if (product == 0.0) continue;
      sum +=
          filter_[lag + half] * product * std::polar(1.0, -2 * std::numbers::pi * l * lag / bins_);
    }
    return sum;
  }

  int bins_;
  bool removes_mean_;
  std::vector<double> filter_{1};
  std::vector<LowBins> products_;  ///< Of the taps with themselves, at each lag of the filter.
  LowBins mean_{};
};

void set_response(const ToneResponse& response, Axis& axis) {
  for (int i = 0; i <= Lean::kSteps; ++i) {
    const double offset = 0.5 * i / Lean::kSteps;
    axis.lean.steps[i] = static_cast<float>(
        (std::abs(response(1 - offset)) - std::abs(response(1 + offset))) / response(offset));
  }
  axis.leak_reach = std::min(axis.size / 2, kLongestLeak);
  axis.exposed_below = axis.size / 2 > kLongestLeak ? axis.size : 0;
  axis.leak.resize(axis.leak_reach + 1);
  double most = kRoundingLeak;
  for (int away = axis.leak_reach; away >= 0; --away) {
    for (const double offset : {-0.5, -0.25, 0.0, 0.25, 0.5}) {
      most = std::max(most, std::abs(response(away - offset) / response(offset)));
    }
    axis.leak[away] = static_cast<float>(kLeakMargin * most);
  }
}

Axis fourier_axis(Window window, int bins, Clutter clutter) {
  const int taps = bins - differences(clutter);
  Axis axis;
  axis.size = bins;
  axis.last = bins - 1;
  axis.taps = centred_taps(window, taps);
  axis.taps.resize(bins);
  axis.target_gain = std::pow(std::accumulate(axis.taps.begin(), axis.taps.end(), 0.0), 2);

  const ToneResponse response(window, taps, bins);
  set_response(response, axis);
  axis.near_null = [response](int cell, double position) {
    return std::abs(response(cell - position) - response(position) * response(cell));
  };

  const BinCovariance covariance(axis.taps, clutter);
  axis.weight.assign(bins, 1);
  for (int bin = 0; clutter != Clutter::none && bin < bins; ++bin) {
    const double gain = covariance(bin, bin).real();
    axis.weight[bin] = gain > kLeastGain ? static_cast<float>(1 / gain) : 0;
  }
  axis.correlation = [covariance, weight = axis.weight](int k, int l) {
    return std::min(1.0, std::abs(covariance(k, l)) * std::sqrt(1.0 * weight[k] * weight[l]));
  };
  return axis;
}

}  // namespace

std::vector<float> centred_taps(Window window, int size) {
  const auto at = [&](int n) { return window_at(window, (n + 0.5) / size - 0.5); };
  double energy = 0;
  for (int n = 0; n < size; ++n) energy += at(n) * at(n);
  std::vector<float> taps(size);
  for (int n = 0; n < size; ++n) taps[n] = static_cast<float>(at(n) / std::sqrt(energy));
  return taps;
}

int spread_bins(Window window) {
  return window == Window::rect ? 0 : window == Window::hann ? 1 : 3;
}

Axis beat_axis(const RangeDopplerSearch& radar, const Input& input) {
  Axis axis = fourier_axis(radar.window, radar.pulse_samples, Clutter::none);
  if (input.remove_dc && radar.clutter == Clutter::none)
    axis.null_reach = spread_bins(radar.window);
  if (!input.format.complex) {
    // The upper half mirrors the lower. It stays in the map, since its sidelobes do.
    axis.last = axis.size / 2;
    axis.target_gain /= 4;
  }
  return axis;
}

Axis doppler_axis(const RangeDopplerSearch& radar) {
  Axis axis = fourier_axis(radar.window, radar.pulses, radar.clutter);
  if (radar.clutter == Clutter::mean) axis.null_reach = spread_bins(radar.window);
  return axis;
}

}  // namespace chirpd::dsp::radar
