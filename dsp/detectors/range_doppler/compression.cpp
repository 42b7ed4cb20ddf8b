// The range axis of a pulsed radar: a correlation with its waveform.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsp/core/errors.hpp"
#include "dsp/core/fft_lengths.hpp"
#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/range_doppler/axis.hpp"

namespace chirpd::dsp::radar {
namespace {

using Samples = std::vector<std::complex<float>>;

constexpr double kPi = std::numbers::pi;
constexpr int kLongestSidelobes = 4096;  ///< In strides.
constexpr int kLeadStrides = 32;
/// An echo's edges fall between samples, and a receiver shapes them in ways that are not known.
constexpr float kSidelobeMargin = 1.5F;
constexpr float kRoundingSidelobe = 2e-6F;
/// Cells whose noise is more alike than this count as one for the CFAR's guard and training.
constexpr float kStrideCorrelation = 0.7F;

/// Transforms of one length, on values that are padded with zeros.
class Transform {
 public:
  explicit Transform(std::int64_t length) : length_(length), values_(length) {}

  [[nodiscard]] Samples operator()(Samples x) const {
    x.resize(length_);
    values_.fill([&](std::int64_t n) { return x[n]; });
    values_.forward();
    for (std::int64_t n = 0; n < length_; ++n) x[n] = values_[n];
    return x;
  }

  /// The magnitude, at each lag, of the correlation of an echo that is `delay` samples late with a
  /// filter. Both are spectra, and negative lags are at the end.
  [[nodiscard]] std::vector<float> response(Samples echo, const Samples& filter,
                                            double delay) const {
    const auto length = static_cast<double>(length_);
    for (std::int64_t k = 0; k < length_; ++k) {
      echo[k] = std::conj(echo[k]) * filter[k] *
                std::polar(1.0F, static_cast<float>(2 * kPi * values_.frequency(k) * delay));
    }
    std::vector<float> magnitudes;
    magnitudes.reserve(length_);
    for (const auto value : (*this)(std::move(echo))) {
      magnitudes.push_back(static_cast<float>(std::sqrt(std::norm(value)) / length));
    }
    return magnitudes;
  }

 private:
  std::int64_t length_;
  mutable cpu::HostTransform values_;  ///< Scratch.
};

Samples tapered(Samples waveform, Window taper) {
  const std::vector<float> taps = centred_taps(taper, static_cast<int>(waveform.size()));
  double energy = 0;
  for (std::size_t n = 0; n < taps.size(); ++n) energy += std::norm(waveform[n] *= taps[n]);
  for (auto& sample : waveform) sample /= static_cast<float>(std::sqrt(energy));
  return waveform;
}

/// The sidelobes of any echo: between samples, and with Doppler of up to `cycles` over its length.
std::vector<float> leak_of(const Transform& transform, const Samples& waveform,
                           const Samples& filter, double cycles, int reach) {
  std::vector<float> leak(reach + 1);
  float beyond = kRoundingSidelobe;
  for (const double shift : {-cycles, 0.0, cycles}) {
    Samples echo = waveform;
    for (std::size_t n = 0; n < echo.size(); ++n) {
      const double turns = shift * static_cast<double>(n) / static_cast<double>(echo.size());
      echo[n] *= std::polar(1.0F, static_cast<float>(2 * kPi * turns));
    }
    echo = transform(std::move(echo));
    for (const double delay : {-0.5, -0.25, 0.0, 0.25, 0.5}) {
      const std::vector<float> response = transform.response(echo, filter, delay);
      const auto peak = std::ranges::max_element(response);
      for (auto at = response.begin(); at != response.end(); ++at) {
        const std::ptrdiff_t apart = std::abs(at - peak);
        const std::ptrdiff_t away = std::min(apart, std::ssize(response) - apart);
        float& most = away <= reach ? leak[away] : beyond;
        most = std::max(most, *at / *peak);
      }
    }
  }
  for (int away = reach; away >= 0; --away) {
    beyond = std::max(beyond, leak[away]);
    leak[away] = kSidelobeMargin * beyond;
  }
  return leak;
}

void set_lean(const Transform& transform, const Samples& echo, const Samples& filter, Axis& axis) {
  for (int i = 0; i <= Lean::kSteps; ++i) {
    const double delay = 0.5 * i / Lean::kSteps;
    const std::vector<float> response = transform.response(echo, filter, delay);
    axis.lean.steps[i] = (response[1] - response.back()) / response[0];
  }
}

/// Near either end of the pulse, only a part of the filter lies on samples. An echo is searched
/// for as long as that part holds half of the filter's energy.
void set_ends(const Samples& waveform, int samples, Compression& made) {
  Axis& axis = made.axis;
  const int length = static_cast<int>(waveform.size());
  std::vector<double> energy(length + 1);
  std::vector<double> match(length + 1);
  double highest_tap = 0;
  for (int n = 0; n < length; ++n) {
    energy[n + 1] = energy[n] + std::norm(made.filter[n]);
    match[n + 1] = match[n] + std::abs(made.filter[n] * waveform[n]);
    if (waveform[n] != 0.0F) {
      highest_tap = std::max<double>(highest_tap, std::abs(made.filter[n] / waveform[n]));
    }
  }
  axis.target_gain = match.back() * match.back() * length;
  axis.weight.resize(axis.size);
  axis.cut_scale.resize(axis.size);
  axis.first = made.lead - axis.stride / 2;
  for (int cell = 0; cell < axis.size; ++cell) {
    const int from = std::clamp(made.lead - cell, 0, length);
    const int to = std::min(length, samples + made.lead - cell);
    const double kept = energy[to] - energy[from];
    axis.weight[cell] = static_cast<float>(1 / std::max(kept, 0.25));
    if (kept > 0.499) axis.last = cell;
    // A cut edge is as sharp as one without a taper, and the peak is lower than a whole echo's.
    if (to - from < length) {
      axis.cut_scale[cell] =
          static_cast<float>(highest_tap / std::max(match[to] - match[from], 1e-9));
    }
  }
}

}  // namespace

Compression compression_of(const RangeDopplerSearch& radar, const Input& input) {
  const Samples waveform = waveform_samples(*radar.waveform, input.sample_rate_hz);
  const int length = static_cast<int>(waveform.size());
  if (length > radar.pulse_samples) {
    throw SettingError("waveform", fmt::format("is {} samples long, and must fit into the {} of "
                                               "pulse-samples",
                                               length, radar.pulse_samples));
  }
  Compression made{.axis = {}, .filter = tapered(waveform, radar.taper)};
  const Transform transform(fast_length_at_least(2 * length + 64));
  const Samples echo = transform(waveform);
  const Samples filter = transform(made.filter);

  Axis& axis = made.axis;
  std::vector<float> correlation = transform.response(filter, filter, 0);
  correlation.resize(length);
  while (axis.stride < length && correlation[axis.stride] > kStrideCorrelation) ++axis.stride;
  axis.correlation = [correlation = std::move(correlation)](int k, int l) {
    const std::size_t lag = std::abs(k - l);
    return lag < correlation.size() ? std::min<double>(correlation[lag], 1) : 0;
  };

  // The cells before range 0 show what a target there, or an echo just out of sight, looks like.
  made.lead = std::clamp(kLeadStrides * axis.stride, 1, length);
  axis.size = made.lead + radar.pulse_samples;
  axis.circular = false;
  axis.taps.assign(radar.pulse_samples, 1);
  set_ends(waveform, radar.pulse_samples, made);
  set_lean(transform, echo, filter, axis);

  const std::int64_t longest = std::int64_t{kLongestSidelobes} * axis.stride;
  axis.leak_reach = static_cast<int>(std::min<std::int64_t>(length + 16, longest));
  axis.exposed_below = length > longest ? axis.size : made.lead + length;
  const double cycles = std::min(0.5, length / input.sample_rate_hz / (2 * radar.pulse_period_s));
  axis.leak = leak_of(transform, waveform, filter, cycles, axis.leak_reach);
  axis.cut_leak = radar.taper == Window::rect
                      ? axis.leak
                      : leak_of(transform, waveform, echo, cycles, axis.leak_reach);

  // The area under the response's power: the sample rate over the bandwidth, for a plain sweep.
  const std::vector<float> response = transform.response(echo, filter, 0);
  axis.resolution_cells = 0;
  for (const float value : response) axis.resolution_cells += std::pow(value / response[0], 2);
  return made;
}

Samples filter_spectrum(const Samples& filter, int length, int lead) {
  Samples moved(length);
  for (int n = 0; n < std::ssize(filter); ++n) {
    moved[wrap_once(n - lead, length)] = filter[n] / static_cast<float>(length);
  }
  return Transform(length)(std::move(moved));
}

}  // namespace chirpd::dsp::radar
