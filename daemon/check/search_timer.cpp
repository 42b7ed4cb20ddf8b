#include "daemon/check/search_timer.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <random>
#include <vector>

#include "dsp/detector.hpp"

namespace chirpd::daemon {
namespace {

/// One component of a sample, in the low bytes. `value` is in units of full scale.
std::uint64_t encode_component(double value, dsp::SampleFormat format) {
  using Kind = dsp::SampleFormat::Kind;
  if (format.kind == Kind::floating) {
    return format.bits == 64 ? std::bit_cast<std::uint64_t>(value)
                             : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  const double offset = format.kind == Kind::unsigned_integer ? 1 : 0;
  return static_cast<std::uint64_t>(std::llround(std::ldexp(value + offset, format.bits - 1)));
}

/// Values are drawn from a table, which is many times quicker than making each one.
void fill_with_noise(std::span<std::byte> bytes, dsp::SampleFormat format) {
  constexpr std::size_t kValues = 4096;
  const std::size_t size = format.bits / 8U;
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal(0, 0.1);
  std::vector<std::byte> table(kValues * size);
  for (std::size_t value = 0; value < kValues; ++value) {
    const std::uint64_t bits = encode_component(normal(random), format);
    for (std::size_t i = 0; i < size; ++i) {
      table[value * size + (format.big_endian ? size - 1 - i : i)] =
          static_cast<std::byte>(bits >> (8 * i));
    }
  }
  for (std::size_t at = 0; at + size <= bytes.size();) {
    std::uint64_t picks = random();
    for (int i = 0; i < 5 && at + size <= bytes.size(); ++i, at += size, picks /= kValues) {
      std::memcpy(&bytes[at], &table[picks % kValues * size], size);
    }
  }
}

/// Longer than a frame where that is cheap, and never in step with frames: or it would be a signal.
std::size_t noise_bytes(const dsp::Input& input, const dsp::Plan& plan) {
  const std::size_t bytes = std::clamp<std::size_t>(2 * plan.frame_samples * input.sample_bytes(),
                                                    std::size_t{2} << 20, std::size_t{32} << 20);
  return (bytes / input.sample_bytes() + 4099) * input.sample_bytes();
}

}  // namespace

SearchCost time_search(const dsp::Search& search, const dsp::Backend& backend, double seconds,
                       const std::function<void(double)>& on_call) {
  const auto began = std::chrono::steady_clock::now();
  const auto now_s = [began] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  };
  on_call(0);
  const auto detector = dsp::make_detector(search, backend);
  const dsp::Plan& plan = detector->plan();
  const dsp::SampleMemory noise(noise_bytes(search.input, plan), backend.kind);
  fill_with_noise(noise.bytes(), search.input.format);
  const double samples_per_s =
      plan.cadence ? plan.cadence->samples_per_s() : search.input.sample_rate_hz;
  dsp::Findings findings;
  std::size_t at = 0;
  double took_s = 0;
  const auto run = [&](std::int64_t samples) {
    const double signal_s = static_cast<double>(samples) / samples_per_s;
    on_call(signal_s);
    const double start_s = now_s();
    const std::clock_t start_ticks = std::clock();
    for (std::size_t left = samples * search.input.sample_bytes(); left > 0;) {
      const std::size_t part = std::min(left, noise.bytes().size() - at);
      detector->push(noise.bytes().subspan(at, part), findings);
      findings.clear();
      at = (at + part) % noise.bytes().size();
      left -= part;
    }
    detector->drain(findings);
    took_s = now_s() - start_s;
    const double cpu_s = static_cast<double>(std::clock() - start_ticks) / CLOCKS_PER_SEC;
    return SearchCost{took_s / signal_s, cpu_s / signal_s};
  };

  // A search may look ahead, and then its work starts only after the latency.
  const double lead_s = plan.warm_up_s + plan.latency_s;
  const std::int64_t lead = std::llround(lead_s * samples_per_s) + plan.frame_samples;
  run(lead);

  // Whole hops, and enough of them to hold an update of the noise floor.
  const double end_s = now_s() + seconds;
  std::int64_t samples = plan.hop_samples * std::max<std::int64_t>(lead / plan.hop_samples, 1);
  SearchCost cost = run(samples);
  while (now_s() + took_s < end_s) {
    const bool grow = took_s < seconds / 8;
    if (grow) samples *= 2;
    const SearchCost next = run(samples);
    if (grow || next.wall_s < cost.wall_s) cost = next;
  }

  return cost;
}

}  // namespace chirpd::daemon
