#include "daemon/check/busy_samples.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <random>
#include <vector>

#include "dsp/cpu/host_transform.hpp"

namespace chirpd::daemon {
namespace {

using Signal = std::vector<std::complex<float>>;

std::complex<double> any_phase(std::mt19937_64& random) {
  return std::polar(1.0, std::uniform_real_distribution(0.0, 2 * std::numbers::pi)(random));
}

/// One channel of 4 bins in every 50, each on for a quarter of the time. Blocks of random symbols
/// overlap by half under a sine window, which keeps the power steady.
void add_packets(Signal& band, std::int64_t bins, std::mt19937_64& random) {
  constexpr std::int64_t kApart = 50;
  constexpr std::int64_t kWidth = 4;
  constexpr double kPower = 316;  // In each bin.
  const auto size =
      static_cast<std::int64_t>(std::bit_floor(std::clamp<std::size_t>(bins, 16, 1 << 16)));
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

/// A modest load of the signals that a search is for, against noise of power 1.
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
    add_packets(band, std::llround(search.input.sample_rate_hz / plan.resolution_hz), random);
  }
  return band;
}

constexpr double kNoiseRms = 0.04;  ///< Of full scale: some steps of 8 bits, and room for signals.

/// Stores one component of a sample. `value` is in units of full scale.
void store_component(double value, dsp::SampleFormat format, std::byte* out) {
  using Kind = dsp::SampleFormat::Kind;
  std::uint64_t bits = 0;
  if (format.kind == Kind::floating) {
    bits = format.bits == 64 ? std::bit_cast<std::uint64_t>(value)
                             : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  } else {
    const double level =
        std::clamp(value, -0.99, 0.99) + (format.kind == Kind::unsigned_integer ? 1 : 0);
    const auto full = static_cast<double>(std::uint64_t{1} << (format.bits - 1U));
    bits = static_cast<std::uint64_t>(std::llrint(level * full));
  }
  const std::size_t size = format.bits / 8U;
  for (std::size_t i = 0; i < size; ++i)
    out[format.big_endian ? size - 1 - i : i] = static_cast<std::byte>(bits >> (8 * i));
}

/// A radar's frame; else as many frames as are cheap, and never in step with frames, or the noise
/// would be a signal.
std::int64_t tile_samples(const dsp::Input& input, const dsp::Plan& plan) {
  const auto most = static_cast<std::int64_t>((std::size_t{32} << 20) / input.sample_bytes());
  const std::int64_t frame = plan.frame_samples;
  if (plan.cadence && frame <= most) return frame;
  const std::int64_t cheap = std::min<std::int64_t>(48 * frame, (1 << 21) / input.channels);
  return std::min(std::max(cheap, 2 * frame), most) + 4099;
}

/// How many samples of one channel are stored together.
std::int64_t run_samples(const dsp::Search& search) {
  const auto* radar = std::get_if<dsp::RangeDopplerSearch>(&search.detector);
  const bool planar = radar != nullptr && (radar->layout == dsp::PulseLayout::planar ||
                                           radar->layout == dsp::PulseLayout::dca1000_two_lane);
  return planar ? radar->pulse_samples : 1;
}

}  // namespace

std::string_view describe_busy_signals(const dsp::Plan& plan) {
  if (plan.cadence) return "16 targets of 30 dB in each frame";
  return plan.pulses ? "a strong pulse in every 4 frames" : "packets of 25 dB in 2% of the band";
}

dsp::SampleMemory busy_samples(const dsp::Search& search, const dsp::Plan& plan,
                               dsp::BackendKind kind) {
  const dsp::Input& input = search.input;
  const std::int64_t run = run_samples(search);
  const std::int64_t samples = (tile_samples(input, plan) + run - 1) / run * run;
  const auto signals = busy_signals(search, plan, samples);

  // Noise is drawn from a table, which is many times quicker than making each value.
  constexpr std::size_t kValues = 4096;
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal(0, 1 / std::numbers::sqrt2);
  std::vector<double> table(kValues);
  for (double& value : table) value = normal(random);

  // Short pushes are slow on a GPU, so a small tile is there several times.
  const std::size_t tile_bytes = samples * input.sample_bytes();
  dsp::SampleMemory memory(((std::size_t{2} << 20) / tile_bytes + 1) * tile_bytes, kind);
  std::byte* const first = memory.bytes().data();
  std::byte* out = first;
  std::uint64_t picks = 0;
  int picked = 0;
  const auto put = [&](double signal) {
    picked = (picked + 1) % 5;
    picks = picked == 1 ? random() : picks / kValues;
    store_component(kNoiseRms * (signal + table[picks % kValues]), input.format, out);
    out += input.format.bits / 8U;
  };
  for (std::int64_t start = 0; start < samples; start += run) {
    for (int channel = 0; channel < input.channels; ++channel) {
      for (std::int64_t n = start; n < start + run; ++n) {
        put(signals[n].real());
        if (input.format.complex) put(signals[n].imag());
      }
    }
  }
  for (; out != first + memory.bytes().size(); out += tile_bytes)
    std::memcpy(out, first, tile_bytes);
  return memory;
}

}  // namespace chirpd::daemon
