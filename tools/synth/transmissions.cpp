#include "tools/synth/transmissions.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/synth/modulations.hpp"

namespace chirpd::synth {

std::vector<Transmission> mixed_band(const dsp::Input& input, std::int64_t samples,
                                     std::int64_t count, std::uint64_t seed) {
  constexpr std::array kKinds{"fsk", "ook", "qpsk", "noise-like", "lora"};
  constexpr std::int64_t kLongest = 120'000;
  constexpr std::int64_t kApart = 20'000;
  const double rate_hz = input.sample_rate_hz;
  const double scale = input.format.complex ? 1 : 0.5;
  std::mt19937_64 random(seed);
  std::vector<Transmission> band;
  for (std::int64_t i = 0; i < count; ++i) {
    Transmission sent{kKinds[i % kKinds.size()]};
    sent.sample = kApart + (samples - kLongest - 2 * kApart) / count * i +
                  log_uniform(random, 1, 0.5 * kApart);
    sent.snr_db = uniform(random, 12, 35);
    sent.seed = random();
    const auto meets = [&](const Transmission& other) {
      return other.sample + other.samples + kApart > sent.sample &&
             std::abs(other.offset_hz - sent.offset_hz) <
                 other.bandwidth_hz + sent.bandwidth_hz + 0.02 * scale * rate_hz;
    };
    // So few are on at once that they cannot fill the band.
    do {
      sent.samples = log_uniform(random, 20'000, kLongest);
      sent.bandwidth_hz = scale * rate_hz / static_cast<double>(log_uniform(random, 25, 150));
      sent.offset_hz = rate_hz * uniform(random, input.format.complex ? -0.45 : 0.03, 0.45);
    } while (std::any_of(band.end() - std::min<std::int64_t>(i, 16), band.end(), meets));
    band.push_back(sent);
  }
  return band;
}

Signal transmit(const Transmission& sent, const dsp::Input& input) {
  std::mt19937_64 random(sent.seed);
  const double width = sent.bandwidth_hz / input.sample_rate_hz;
  const std::int64_t symbol = std::llround(2 / width);
  const auto modulated = [&] {
    if (sent.kind == "fsk") return fsk(sent.samples, symbol, 0.4 * width, random);
    if (sent.kind == "ook") return ook(sent.samples, symbol, random);
    if (sent.kind == "qpsk") return psk(sent.samples, 2 * symbol / 3, 4, random);
    if (sent.kind == "lora") return repeated_chirps(10, sent.samples / 10, width);
    return noise(sent.samples, random);
  };
  // The real part of a signal has the noise of twice its band.
  const double power = std::pow(10, sent.snr_db / 10) * width * (input.format.complex ? 1 : 2);
  Signal signal(sent.samples);
  mix_into(signal, 1, 0, ramped(band_limited(modulated(), width), symbol / 2), power,
           sent.offset_hz / input.sample_rate_hz);
  return signal;
}

}  // namespace chirpd::synth
