#include "tools/bench/system/bursts.hpp"

#include <cmath>
#include <numbers>
#include <random>

#include "tools/bench/chirp/chirp_benchmark.hpp"

namespace chirpd::bench {
namespace {

constexpr int kBurstSamples = 2 * Bursts::kBins;
constexpr double kToneDb = 26;

}  // namespace

Bursts::Bursts(Shape shape, dsp::BackendKind kind) : shape_(shape), recording_(samples(), kind) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const double amplitude = std::sqrt(std::pow(10, kToneDb / 10) / kBins);
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  for (std::int64_t frame = 0; frame < shape.frames; frame += shape.period_frames) {
    std::vector<std::complex<double>> burst(kBurstSamples);
    for (int tone = 0; tone < shape.tones; ++tone) {
      // Each has a part of the band, and moves about in it so as not to join the noise floor.
      const auto step = std::polar(1.0, kTurn * (tone + 0.2 + 0.6 * uniform(random)) / shape.tones);
      auto value = std::polar(amplitude, kTurn * uniform(random));
      for (auto& sample : burst) sample += value *= step;
    }
    for (int n = 0; n < kBurstSamples; ++n) recording_.add(frame * kBins + n, burst[n]);
  }
}

dsp::Search Bursts::search(int trials, double sample_rate_hz) {
  dsp::Search search = ChirpWorkload::bank_search(kBins, trials, sample_rate_hz);
  search.reporting.max_events_per_s = 1e9;
  return search;
}

Score Bursts::score(const Found& found) const {
  Score score{static_cast<int>(found.plays * tones()), 0, 0};
  const std::int64_t period = std::int64_t{shape_.period_frames} * kBins;
  for (const std::int64_t sample : found.samples) {
    const bool wanted = sample % period < kBurstSamples && score.found < score.sent;
    ++(wanted ? score.found : score.strays);
  }
  return score;
}

}  // namespace chirpd::bench
