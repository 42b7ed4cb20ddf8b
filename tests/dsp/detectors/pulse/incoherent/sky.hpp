#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <span>
#include <vector>

#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {

/// Power spectra of 256 MHz round 1.4 GHz, every millisecond, where a DM of 1 sweeps over about 0.8
/// of them. The noise has a mean of 100 and a deviation of 10.
struct Sky {
  /// With `terms`, the noise is the mean of so many powers, and has their deviation.
  Sky(int its_channels, int its_spectra, unsigned seed, int terms = 0)
      : channels(its_channels),
        spectra(its_spectra),
        powers(static_cast<std::size_t>(channels) * spectra),
        random(seed_in_this_round(seed)) {
    // The standard library's distributions would take a third of these tests' time.
    const auto uniform = [&] { return (static_cast<float>(random() >> 9) + 0.5F) * 0x1p-23F; };
    for (float& power : powers) {
      for (int i = 0; i < terms; ++i)
        power -= 100 * std::log(uniform()) / static_cast<float>(terms);
      if (terms > 0) continue;
      const float radius = std::sqrt(-2 * std::log(uniform()));  // Box and Muller.
      power = 100 + 10 * radius * std::cos(2 * std::numbers::pi_v<float> * uniform());
    }
  }

  [[nodiscard]] float& at(std::int64_t time, int channel) {
    return powers[time * channels + channel];
  }

  /// In spectra, after the middle of the band.
  [[nodiscard]] double delay(double dm, double channel) const {
    const double mhz = 1400 + (channel - (channels - 1) / 2.0) * 256 / channels;
    return 4.148808e6 * dm * (1 / (mhz * mhz) - 1 / (1400.0 * 1400));
  }

  /// A boxcar with this S/N over the whole band, in the channels from `first` to `end`.
  void add_burst(double start, double width, double dm, double snr, int first = 0, int end = 0) {
    if (end == 0) end = channels;
    const double height = 10 * snr * std::sqrt(channels / width) / (end - first);
    for (int channel = first; channel < end; ++channel) {
      const double from = start + delay(dm, channel);
      for (auto t = std::max(0, static_cast<int>(from));
           t < std::min<double>(from + width, spectra); ++t) {
        const double share = std::min<double>(t + 1, from + width) - std::max<double>(t, from);
        at(t, channel) += static_cast<float>(height * share);
      }
    }
  }

  [[nodiscard]] Search search(const Bank& dms, double max_width = 32) const {
    Search search;
    search.input = {.format = {.complex = false},
                    .sample_rate_hz = 1000,
                    .center_freq_hz = 1400e6,
                    .channels = channels,
                    .channel_hz = 256e6 / channels};
    search.threshold.value = 1e-5;
    search.detector = PulseSearch{.dm = dms, .max_width{max_width}};
    return search;
  }

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return std::as_bytes(std::span(powers));
  }

  [[nodiscard]] std::vector<Detection> scan(const Search& search, const Backend& backend) const {
    const auto detector = make_detector(search, backend);
    Findings findings;
    detector->push(bytes(), findings);
    detector->finish(findings);
    return pulses_in(findings);
  }

  int channels;
  int spectra;
  std::vector<float> powers;
  std::mt19937 random;
};

[[nodiscard]] inline double dm_of(const Detection& found) {
  return pulse_estimate(found).dm.value();
}

[[nodiscard]] inline std::vector<Detection> dispersed_among(std::vector<Detection> all) {
  std::erase_if(all, [](const Detection& found) { return dm_of(found) == 0; });
  return all;
}

}  // namespace chirpd::dsp::test
