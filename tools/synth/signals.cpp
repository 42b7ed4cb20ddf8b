#include "tools/synth/signals.hpp"

#include <cmath>
#include <numbers>

#include "dsp/cpu/host_transform.hpp"

namespace chirpd::synth {
namespace {

constexpr double kDelayPerDm = 4.148808e15;  ///< Seconds times Hz², for 1 pc/cm³.

/// In cycles a sample, from -0.5 up to 0.5.
double frequency_of(std::int64_t bin, std::int64_t bins) {
  return static_cast<double>(2 * bin < bins ? bin : bin - bins) / static_cast<double>(bins);
}

}  // namespace

dsp::Input hydrogen_line(dsp::SampleFormat format) {
  return {.format = format, .sample_rate_hz = 2.5e6, .center_freq_hz = 1420e6};
}

double plasma_delay_samples(const dsp::Input& input, double dm, double offset_hz) {
  const double center_hz = input.center_freq_hz;
  return kDelayPerDm * dm * (std::pow(center_hz + offset_hz, -2) - std::pow(center_hz, -2)) *
         input.sample_rate_hz;
}

double plasma_turns(const dsp::Input& input, double dm, double offset_hz) {
  const double relative = offset_hz / input.center_freq_hz;
  const double turns = kDelayPerDm * dm * relative * relative / (input.center_freq_hz + offset_hz);
  return turns - std::floor(turns);
}

double smear_samples(const dsp::Input& input, double dm) {
  return plasma_delay_samples(input, dm, -input.sample_rate_hz / 2) -
         plasma_delay_samples(input, dm, input.sample_rate_hz / 2);
}

std::complex<double> plasma_response(const dsp::Input& input, double dm, std::int64_t bin,
                                     std::int64_t bins) {
  return std::polar(
      1.0, kTurn * plasma_turns(input, dm, frequency_of(bin, bins) * input.sample_rate_hz));
}

Signal dispersed(const Signal& pulse, const dsp::Input& input, double dm, double delay,
                 std::int64_t length) {
  dsp::cpu::HostTransform x(length);
  for (std::int64_t n = 0; n < std::ssize(pulse); ++n) x.set(n, pulse[n]);
  x.forward();
  x.fill([&](std::int64_t bin) {
    const auto shift =
        std::polar(1 / static_cast<double>(length), -kTurn * x.frequency(bin) * delay);
    return x[bin] * std::complex<float>(plasma_response(input, dm, bin, length) * shift);
  });
  x.inverse();
  Signal signal(length);
  for (std::int64_t n = 0; n < length; ++n) signal[n] = x[n];
  return signal;
}

Signal noise(std::int64_t samples, std::mt19937_64& random) {
  std::normal_distribution<float> part(0, 1 / std::numbers::sqrt2_v<float>);
  Signal signal(samples);
  for (auto& value : signal) value = {part(random), part(random)};
  return signal;
}

Signal noise_burst(std::int64_t samples, std::mt19937_64& random) {
  Signal signal = noise(samples, random);
  float energy = 0;
  for (const auto value : signal) energy += std::norm(value);
  for (auto& value : signal) value /= std::sqrt(energy);
  return signal;
}

Signal sweep(std::int64_t samples, double middle, double span, double early) {
  const auto length = static_cast<double>(samples);
  Signal signal(samples);
  for (std::int64_t n = 0; n < samples; ++n) {
    const double time = static_cast<double>(n) + early - length / 2;
    signal[n] =
        std::polar(1 / std::sqrt(length), kTurn * time * (middle + span * time / length / 2));
  }
  return signal;
}

}  // namespace chirpd::synth
