#include "tools/synth/dispersion.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/cpu/host_transform.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::synth {
namespace {

/// The stretch of samples that one transform covers, with the smeared pulse in its middle.
struct Stretch {
  std::int64_t first = 0;
  std::int64_t size = 0;
};

Stretch stretch_of(const DispersedPulse& pulse, const dsp::Input& input) {
  const Smear smear = smear_of(pulse.dm, input);
  const double length = smear.latest - smear.earliest + static_cast<double>(pulse.samples);
  // A sweep's ends ring for about the root of its length.
  const double padded = length + 1024 + 32 * std::sqrt(length);
  const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(padded)));
  return {pulse.sample + std::llround(smear.earliest + length / 2) - size / 2, size};
}

}  // namespace

Smear smear_of(double dm, const dsp::Input& input) {
  const double edge_hz = input.sample_rate_hz / 2;
  const double top = plasma_delay_samples(input, dm, edge_hz);
  const double bottom = input.format.complex ? plasma_delay_samples(input, dm, -edge_hz) : 0;
  return {std::min(top, bottom), std::max(top, bottom)};
}

std::int64_t first_sample(const DispersedPulse& pulse, const dsp::Input& input) {
  return stretch_of(pulse, input).first;
}

std::vector<std::complex<float>> disperse(const DispersedPulse& pulse, const dsp::Input& input) {
  const auto [first, size] = stretch_of(pulse, input);
  dsp::cpu::HostTransform x(size);

  // Random phases fill the band, whatever the width.
  std::mt19937_64 random(static_cast<std::uint64_t>(pulse.sample));
  for (std::int64_t n = 0; n < pulse.samples; ++n) {
    const double turns = std::ldexp(static_cast<double>(random() >> 11U), -53);
    x.set(pulse.sample - first + n, std::complex<float>(std::polar(1.0, kTurn * turns)));
  }
  x.forward();
  const double gain = std::pow(10, pulse.snr_db / 20) / static_cast<double>(size) *
                      (input.format.complex ? 1 : std::numbers::sqrt2);
  x.fill([&](std::int64_t k) {
    const double f = x.frequency(k) * input.sample_rate_hz;
    if (f < 0 && !input.format.complex) return std::complex<float>();
    return std::complex<float>(std::complex<double>(x[k]) *
                               std::polar(gain, kTurn * plasma_turns(input, pulse.dm, f)));
  });
  x.inverse();

  Signal samples(size);
  for (std::int64_t n = 0; n < size; ++n) samples[n] = x[n];
  return samples;
}

}  // namespace chirpd::synth
