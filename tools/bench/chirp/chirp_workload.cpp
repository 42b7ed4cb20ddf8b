#include "tools/bench/chirp/chirp_workload.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/core/window.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detector.hpp"

namespace chirpd::bench {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr double kThresholdDb = 15.5;  ///< One false alarm in 2e15 cells.
constexpr double kSignalDb = 26;
constexpr int kSignalFrames = 2;

/// The automatic step, or a finer one that keeps a short frame's sweeps within half of the band.
std::vector<double> bank_of(int bins, int trials) {
  const double step =
      std::min(dsp::rate_step_for_loss(dsp::Window::hann, 0.5), 1.0 * bins / trials);
  const int zero = trials / 2;
  std::vector<double> rate_units(trials);
  for (int trial = 0; trial < trials; ++trial) rate_units[trial] = (trial - zero) * step;
  return rate_units;
}

/// At one frame a second, a hertz is a bin and a hertz a second is a rate unit.
dsp::Search search_of(int bins, const std::vector<double>& rate_units) {
  dsp::Search search;
  search.input.format = synth::Ci16Recording::kFormat;
  search.input.sample_rate_hz = bins;
  search.threshold = {dsp::Threshold::Kind::snr_db, kThresholdDb};
  search.reporting.interval_s = 1000;
  search.detector = dsp::ChirpSearch{bins, 0, dsp::Window::hann, rate_units};
  return search;
}

std::int64_t frames_for(const dsp::Search& search, const dsp::Backend& backend,
                        std::int64_t samples) {
  const dsp::Plan plan = dsp::plan_search(search, backend);
  if (samples == 0) samples = std::min(cells_for(backend) / plan.trials, std::int64_t{1} << 26);
  return std::max<std::int64_t>(samples / plan.frame_samples, 32);
}

}  // namespace

ChirpWorkload::ChirpWorkload(int bins, int trials, const dsp::Backend& backend,
                             std::int64_t samples)
    : bins_(bins),
      rate_units_(bank_of(bins, trials)),
      search_(search_of(bins, rate_units_)),
      frames_(frames_for(search_, backend, samples)),
      recording_(frames_ * bins, backend.kind) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform;
  const std::int64_t signals = std::clamp<std::int64_t>(frames_ / 256, 4, 64);
  for (std::int64_t i = 0; i < signals; ++i) {
    const double rate =
        rate_units_.front() + uniform(random) * (rate_units_.back() - rate_units_.front());
    sent_.push_back(
        {(2 * i + 1) * frames_ / (2 * signals), (0.1 + 0.8 * uniform(random)) * bins, rate});
  }
  add_signals();
}

void ChirpWorkload::add_signals() {
  const double amplitude = std::sqrt(std::pow(10, kSignalDb / 10) / bins_);
  for (const Mark& signal : sent_) {
    for (int n = 0; n < kSignalFrames * bins_; ++n) {
      const double time = 1.0 * n / bins_ - 0.5;
      const double phase = kPi * time * (2 * signal.bin + signal.rate_units * time);
      recording_.add(signal.frame * bins_ + n, std::polar(amplitude, phase));
    }
  }
}

std::vector<std::complex<float>> ChirpWorkload::dechirp_table() const {
  const std::vector<float> taps = dsp::window_taps(dsp::Window::hann, bins_);
  double noise_power = 0;
  for (const float tap : taps) noise_power += std::pow(tap * synth::Ci16Recording::kNoiseCounts, 2);
  std::vector<std::complex<float>> table(rate_units_.size() * bins_);
  dsp::cpu::ThreadPool pool(dsp::choose_backend({.kind = dsp::BackendKind::cpu}).threads);
  pool.run(trials(), [&](std::int64_t trial, int /*worker*/) {
    for (int n = 0; n < bins_; ++n) {
      const double time = 1.0 * n / bins_ - 0.5;
      const double phase = -kPi * rate_units_[trial] * time * time;
      table[trial * bins_ + n] = std::polar(taps[n] / std::sqrt(noise_power), phase);
    }
  });
  return table;
}

float ChirpWorkload::threshold() { return static_cast<float>(std::pow(10, kThresholdDb / 10)); }

Score ChirpWorkload::score(std::span<const Mark> marks) const {
  Score score{static_cast<int>(sent_.size()), 0, static_cast<int>(marks.size())};
  for (const Mark& signal : sent_) {
    const Mark* best = nullptr;
    for (const Mark& mark : marks) {
      if (mark.frame < signal.frame || mark.frame >= signal.frame + kSignalFrames) continue;
      --score.strays;
      if (best == nullptr || mark.power > best->power) best = &mark;
    }
    if (best == nullptr) continue;
    const double bin =
        signal.bin + signal.rate_units * static_cast<double>(best->frame - signal.frame);
    const bool right = std::abs(std::remainder(best->bin - bin, bins_)) < 1.5 &&
                       std::abs(best->rate_units - signal.rate_units) < 6;
    score.found += right ? 1 : 0;
  }
  return score;
}

}  // namespace chirpd::bench
