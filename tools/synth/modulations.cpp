#include "tools/synth/modulations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/cpu/host_transform.hpp"

namespace chirpd::synth {
namespace {

/// Constant amplitude, at `frequency(n)` for each sample in turn.
template <class Frequency>
Signal frequency_modulated(std::int64_t samples, Frequency frequency) {
  Signal signal(samples);
  double turns = 0;
  for (std::int64_t n = 0; n < samples; ++n) {
    signal[n] = std::polar(1.0F, static_cast<float>(kTurn * turns));
    turns += frequency(n);
    turns -= std::floor(turns);
  }
  return signal;
}

double share(std::int64_t n, std::int64_t of) {
  return (static_cast<double>(n) + 0.5) / static_cast<double>(of);
}

/// From 0 at 0 to 1 at 1.
double raised_cosine(double x) {
  if (x <= 0 || x >= 1) return x <= 0 ? 0 : 1;
  return (1 - std::cos(kTurn * x / 2)) / 2;
}

}  // namespace

double uniform(std::mt19937_64& random, double low, double high) {
  return std::lerp(low, high, std::ldexp(static_cast<double>(random() >> 11U), -53));
}

std::int64_t log_uniform(std::mt19937_64& random, double low, double high) {
  return std::llround(std::exp(uniform(random, std::log(low), std::log(high))));
}

Signal carrier(std::int64_t samples, double span) { return repeated_chirps(1, samples, span); }

Signal drifting_carrier(std::int64_t samples, double span, std::mt19937_64& random) {
  const double cycles = uniform(random, 0.25, 1);
  const double phase = uniform(random, 0, 1);
  return frequency_modulated(samples, [&](std::int64_t n) {
    return span / 2 * std::sin(kTurn * (phase + cycles * share(n, samples)));
  });
}

Signal fsk(std::int64_t samples, std::int64_t symbol, double shift, std::mt19937_64& random) {
  bool high = false;
  return frequency_modulated(samples, [&](std::int64_t n) {
    if (n % symbol == 0) high = random() % 2 == 0;
    return high ? shift / 2 : -shift / 2;
  });
}

Signal ook(std::int64_t samples, std::int64_t symbol, std::mt19937_64& random) {
  Signal signal(samples);
  bool on = false;
  for (std::int64_t n = 0; n < samples; ++n) {
    if (n % symbol == 0) on = n / symbol % 2 == 1 ? !on : n == 0 || random() % 2 == 0;
    signal[n] = on || n >= (samples / symbol - 1) * symbol ? 1 : 0;
  }
  return signal;
}

Signal psk(std::int64_t samples, std::int64_t symbol, int phases, std::mt19937_64& random) {
  Signal signal(samples);
  std::complex<float> value;
  for (std::int64_t n = 0; n < samples; ++n) {
    if (n % symbol == 0)
      value = std::polar(1.0, kTurn * std::floor(uniform(random, 0, phases)) / phases);
    signal[n] = value;
  }
  return signal;
}

Signal flat_noise(std::int64_t samples, double bandwidth, std::mt19937_64& random) {
  return band_limited(noise(samples, random), bandwidth);
}

Signal repeated_chirps(int chirps, std::int64_t symbol, double span) {
  return frequency_modulated(
      chirps * symbol, [&](std::int64_t n) { return span * (share(n % symbol, symbol) - 0.5); });
}

Signal low_passed(Signal signal, double pass, double stop, double rest) {
  const std::int64_t samples = std::ssize(signal);
  dsp::cpu::HostTransform x(dsp::fast_length_at_least(std::max<std::int64_t>(samples, 16)));
  x.fill([&](std::int64_t n) { return n < samples ? signal[n] : 0; });
  x.forward();
  x.fill([&](std::int64_t bin) {
    const double inside = raised_cosine((stop - std::abs(x.frequency(bin))) / (stop - pass));
    return x[bin] *
           static_cast<float>((rest + (1 - rest) * inside) / static_cast<double>(x.size()));
  });
  x.inverse();
  for (std::int64_t n = 0; n < samples; ++n) signal[n] = x[n];
  return signal;
}

Signal band_limited(Signal signal, double bandwidth) {
  signal = low_passed(std::move(signal), 0.4 * bandwidth, 0.5 * bandwidth);
  double energy = 0;
  for (const auto value : signal) energy += std::norm(value);
  const auto gain = static_cast<float>(std::sqrt(static_cast<double>(signal.size()) / energy));
  for (auto& value : signal) value *= gain;
  return signal;
}

Signal ramped(Signal signal, std::int64_t ramp) {
  for (std::int64_t n = 0; n < ramp; ++n) {
    const auto gain = static_cast<float>(raised_cosine(share(n, ramp)));
    signal[n] *= gain;
    signal[std::ssize(signal) - 1 - n] *= gain;
  }
  return signal;
}

void mix_into(Signal& samples, int channels, std::int64_t start, const Signal& signal, double power,
              double frequency) {
  const std::complex<double> step = std::polar(1.0, kTurn * frequency);
  std::complex<double> gain = std::sqrt(power);
  std::int64_t at = start * channels;
  for (const auto value : signal) {
    for (int channel = 0; channel < channels; ++channel)
      samples[at++] += value * std::complex<float>(gain);
    gain *= step;
  }
}

}  // namespace chirpd::synth
