#include "daemon/check/busy_signals.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/cpu/host_transform.hpp"

namespace chirpd::daemon {
namespace {

using Signal = std::vector<std::complex<float>>;

std::complex<double> any_phase(std::mt19937_64& random) {
  return std::polar(1.0, std::uniform_real_distribution(0.0, 2 * std::numbers::pi)(random));
}

/// One channel of 4 bins in every 50, each on for a quarter of the time. Blocks of random symbols
/// overlap by half under a sine window, which keeps the power steady.
void add_packets(Signal& band, std::int64_t frame_samples, std::mt19937_64& random) {
  constexpr std::int64_t kApart = 50;
  constexpr std::int64_t kWidth = 4;
  constexpr double kPower = 316;  // In each bin.
  const auto size = static_cast<std::int64_t>(
      std::bit_floor(std::clamp<std::size_t>(frame_samples, 16, 1 << 16)));
  const std::int64_t blocks = 2 * std::ssize(band) / size - 1;
  const std::int64_t channels = std::max<std::int64_t>(size / kApart, 1);
  std::vector<float> window(size);
  for (std::int64_t n = 0; n < size; ++n) {
    const double angle = std::numbers::pi * static_cast<double>(n) / static_cast<double>(size);
    window[n] = static_cast<float>(std::sin(angle) * std::sqrt(kPower / static_cast<double>(size)));
  }
  dsp::cpu::HostTransform x(size);
  for (std::int64_t block = 0; block < blocks; ++block) {
    x.fill([](std::int64_t /*bin*/) { return std::complex<float>(); });
    bool any = false;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      // Steps of the golden ratio spread the starts evenly.
      const double place = static_cast<double>(block) / static_cast<double>(blocks) +
                           static_cast<double>(channel + 1) * std::numbers::phi;
      if (place - std::floor(place) >= 0.25) continue;
      any = true;
      for (std::int64_t bin = 0; bin < kWidth; ++bin)
        x.set(channel * kApart + 2 * kWidth + bin, std::complex<float>(any_phase(random)));
    }
    if (!any) continue;
    x.inverse();
    for (std::int64_t n = 0; n < size; ++n) band[block * size / 2 + n] += window[n] * x[n];
  }
}

Signal tone(std::int64_t samples, std::complex<double> step) {
  Signal signal(samples);
  std::complex<double> value = 1 / std::sqrt(static_cast<double>(samples));
  for (auto& sample : signal) sample = value *= step;
  return signal;
}

/// Adds `shape`, of energy 1, every `period` samples. Its phase turns by `step` each time.
void add_train(Signal& band, const Signal& shape, double energy, std::int64_t first,
               std::int64_t period, std::complex<double> step) {
  std::complex<double> gain = std::sqrt(energy);
  for (std::int64_t start = first; start < std::ssize(band); start += period, gain *= step) {
    const std::int64_t length = std::min(std::ssize(shape), std::ssize(band) - start);
    for (std::int64_t n = 0; n < length; ++n)
      band[start + n] += std::complex<float>(gain) * shape[n];
  }
}

}  // namespace

Signal busy_signals(const dsp::Search& search, const dsp::Plan& plan, std::int64_t samples) {
  constexpr double kEnergy = 1000;
  std::mt19937_64 random(1);
  Signal band(samples);
  const Signal echo = std::visit(
      [&](const auto& own) {
        if constexpr (requires { own.waveform; }) {
          if (own.waveform)
            return dsp::waveform_samples(*own.waveform, search.input.sample_rate_hz);
        }
        return Signal();
      },
      search.detector);
  if (plan.cadence) {
    const std::int64_t period = plan.cadence->pulse_samples;
    for (int target = 0; target < 16; ++target) {
      const auto delay = static_cast<std::int64_t>(echo.empty() ? 0 : random() % period);
      const Signal shape = echo.empty() ? tone(period, any_phase(random)) : echo;
      add_train(band, shape, kEnergy / plan.cadence->pulses, delay, period, any_phase(random));
    }
  } else if (plan.pulses) {
    // A co-add of W samples needs an energy that grows as the root of W.
    const std::int64_t width = std::max<std::int64_t>(plan.pulses->min_width, 64);
    const Signal shape = echo.empty() ? tone(std::min(width, samples), any_phase(random)) : echo;
    add_train(band, shape, kEnergy * std::sqrt(static_cast<double>(width) / 64),
              std::min(plan.frame_samples, samples / 2), 4 * plan.frame_samples + 1, 1);
  } else {
    add_packets(band, plan.frame_samples, random);
  }
  return band;
}

std::string_view describe_busy_signals(const dsp::Plan& plan) {
  if (plan.cadence) return "16 targets of 30 dB in each frame";
  return plan.pulses ? "a strong pulse in every 4 frames" : "packets of 25 dB in 2% of the band";
}

}  // namespace chirpd::daemon
