#include "daemon/check/busy_samples.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <random>
#include <vector>

#include "daemon/check/busy_signals.hpp"

namespace chirpd::daemon {
namespace {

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
