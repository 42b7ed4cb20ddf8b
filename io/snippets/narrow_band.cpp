#include "io/snippets/narrow_band.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <numeric>

#include "dsp/core/window.hpp"
#include "dsp/front/decode.hpp"
#include "dsp/sideband.hpp"

namespace chirpd::io {
namespace {

// In output samples, and as shares of their rate. The filter stops 90 dB from 0.53 on.
constexpr int kFilterSpan = 24;
constexpr double kPassBand = 0.2;
constexpr double kCutOff = 0.36;

/// Decoders such as rtl_433 expect a rate of this order, however narrow a signal is.
constexpr double kUsualRateHz = 250e3;
constexpr double kUsualDecimation = 16;
constexpr double kMostDecimation = 65536;

constexpr int kTapLanes = 8;

/// A windowed sinc, padded with zeros to whole lanes.
std::vector<float> low_pass(int decimation, float gain) {
  const int half = kFilterSpan / 2 * decimation;
  std::vector<float> taps(dsp::round_up(2 * half + 1, kTapLanes));
  for (int i = -half; i <= half; ++i) {
    const double angle = 2 * std::numbers::pi * kCutOff * i / decimation;
    const double sinc = i == 0 ? 1 : decimation == 1 ? 0 : std::sin(angle) / angle;
    taps[i + half] =
        static_cast<float>(sinc * dsp::window_at(dsp::Window::blackman_harris, 0.5 * i / half));
  }
  const float sum = std::accumulate(taps.begin(), taps.end(), 0.0F);
  for (float& tap : taps) tap *= gain / sum;
  return taps;
}

float filtered(std::span<const float> taps, const float* values) {
  std::array<float, kTapLanes> sums{};
  for (std::size_t i = 0; i < taps.size(); i += kTapLanes) {
    for (std::size_t lane = 0; lane < kTapLanes; ++lane)
      sums[lane] += taps[i + lane] * values[i + lane];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

}  // namespace

NarrowBand narrow_band_for(double offset_hz, double reach_hz, double sample_rate_hz) {
  const double most = std::clamp(sample_rate_hz / kUsualRateHz, kUsualDecimation, kMostDecimation);
  return {offset_hz,
          static_cast<int>(std::clamp(kPassBand * sample_rate_hz / reach_hz, 1.0, most))};
}

dsp::Input narrowed(const dsp::Input& input, NarrowBand band) {
  return {.format = {},
          .sample_rate_hz = input.sample_rate_hz / band.decimation,
          .center_freq_hz = input.center_freq_hz + band.offset_hz,
          .channels = input.channels};
}

std::vector<std::byte> narrowed(std::span<const std::byte> samples, const dsp::Input& input,
                                NarrowBand band) {
  // Half of a real signal's amplitude is at its negative frequency.
  const std::vector<float> taps = low_pass(band.decimation, input.format.complex ? 1 : 2);
  const std::int64_t step = band.decimation;
  const auto count = static_cast<std::int64_t>(samples.size() / input.sample_bytes());
  const std::int64_t outputs = dsp::divide_up(count, step);
  const double turn = -2 * std::numbers::pi * band.offset_hz / input.sample_rate_hz;
  std::vector<std::byte> out(outputs * input.channels * sizeof(std::complex<float>));

  const std::int64_t block = std::max<std::int64_t>(65536 / step, 8L * kFilterSpan);
  std::vector<float> re(block * step + taps.size());
  std::vector<float> im(re.size());
  for (std::int64_t first = 0; first < outputs; first += block) {
    const std::int64_t start = (first - kFilterSpan / 2) * step;
    for (int channel = 0; channel < input.channels; ++channel) {
      const std::complex<double> rotation = std::polar(1.0, turn);
      std::complex<double> phasor = std::polar(1.0, turn * static_cast<double>(start));
      for (std::int64_t i = 0; i < std::ssize(re); ++i, phasor *= rotation) {
        dsp::Sample x;
        if (start + i >= 0 && start + i < count)
          x = dsp::decode(&samples[((start + i) * input.channels + channel) * input.format.bytes()],
                          input.format)
                  .or_zero();
        if (dsp::exchanges_iq(input)) x = {x.im, x.re};
        re[i] = static_cast<float>(x.re * phasor.real() - x.im * phasor.imag());
        im[i] = static_cast<float>(x.re * phasor.imag() + x.im * phasor.real());
      }
      for (std::int64_t n = first; n < std::min(first + block, outputs); ++n) {
        const std::int64_t at = (n - first) * step;
        const std::complex<float> value(filtered(taps, &re[at]), filtered(taps, &im[at]));
        std::memcpy(&out[(n * input.channels + channel) * sizeof value], &value, sizeof value);
      }
    }
  }
  return out;
}

}  // namespace chirpd::io
