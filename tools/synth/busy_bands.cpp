#include "tools/synth/busy_bands.hpp"

#include <cmath>

#include "dsp/cpu/host_transform.hpp"
#include "tools/synth/modulations.hpp"

namespace chirpd::synth {

Signal packet_band(std::int64_t samples, std::mt19937_64& random) {
  Signal band(samples);
  for (double filled = 0; filled < 0.02 * static_cast<double>(samples);) {
    const std::int64_t length = std::llround(uniform(random, 40e3, 200e3));
    const double width = uniform(random, 0.0025, 0.02);
    const std::int64_t symbol = std::llround(1 / width);
    const Signal packet =
        ramped(band_limited(fsk(length, symbol, width / 2, random), 1.5 * width), symbol);
    const auto start = static_cast<std::int64_t>(random() % (samples - length));
    const double power = width * std::pow(10, uniform(random, 2, 4));
    mix_into(band, 1, start, packet, power, uniform(random, -0.45, 0.45));
    filled += width * static_cast<double>(length);
  }
  return band;
}

Signal keyed_carriers(std::int64_t samples, std::mt19937_64& random) {
  constexpr std::int64_t kCarriers = 3000;
  constexpr std::int64_t kApart = kKeyedBins / kCarriers;
  const double level = std::sqrt(1000.0 / kKeyedBins);
  dsp::cpu::HostTransform x(kKeyedBins);
  Signal band(samples);
  for (std::int64_t n = 0; n < samples; ++n) {
    if (n % (4 * kKeyedBins) == 0) {
      x.fill([&](std::int64_t bin) {
        const bool on = bin % kApart == kApart / 2 && bin / kApart < kCarriers && random() % 3 == 0;
        return std::complex<float>(on ? std::polar(level, uniform(random, 0, kTurn)) : 0);
      });
      x.inverse();
    }
    band[n] = x[n % kKeyedBins];
  }
  return band;
}

Signal three_radars(std::int64_t samples, std::mt19937_64& random) {
  struct Radar {
    std::int64_t period;
    std::int64_t width;
    double frequency;
  };
  Signal band(samples);
  for (const Radar& radar : {Radar{20'000, 200, -0.2}, {7'000, 40, 0.1}, {4'999, 100, 0.3}}) {
    const Signal pulse = carrier(radar.width);
    for (auto start = static_cast<std::int64_t>(random() % radar.period);
         start + radar.width <= samples; start += radar.period) {
      mix_into(band, 1, start, pulse, std::pow(10, 2.5), radar.frequency);
    }
  }
  return band;
}

}  // namespace chirpd::synth
