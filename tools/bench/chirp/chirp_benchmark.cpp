#include "tools/bench/chirp/chirp_benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/core/statistics.hpp"
#include "dsp/core/window.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detector.hpp"
#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr double kThresholdDb = 15.5;  ///< One false alarm in 2e15 cells.
constexpr double kSignalDb = 26;
constexpr int kSignalFrames = 2;

std::int64_t frames_for(const dsp::Search& search, const dsp::Backend& backend,
                        std::int64_t samples) {
  const dsp::Plan plan = dsp::plan_search(search, backend);
  if (samples == 0) samples = std::min(cells_for(backend) / plan.trials, std::int64_t{1} << 26);
  return std::max<std::int64_t>(samples / plan.frame_samples, 32);
}

}  // namespace

dsp::Search ChirpWorkload::bank_search(int bins, int trials, double sample_rate_hz) {
  // The automatic step, or a finer one that keeps a short frame's sweeps within half of the band.
  const double step_hz_s =
      std::min(dsp::rate_step_for_loss(dsp::Window::hann, 0.5), 1.0 * bins / trials) *
      std::pow(sample_rate_hz / bins, 2);
  const int zero = trials / 2;
  std::vector<double> rates_hz_s(trials);
  for (int trial = 0; trial < trials; ++trial) rates_hz_s[trial] = (trial - zero) * step_hz_s;
  dsp::Search search;
  search.input = {synth::Ci16Recording::kFormat, sample_rate_hz};
  search.threshold = {dsp::Threshold::Kind::snr_db, kThresholdDb};
  search.detector = dsp::ChirpSearch{bins, 0, dsp::Window::hann, rates_hz_s};
  return search;
}

ChirpWorkload::ChirpWorkload(int bins, int trials, const dsp::Backend& backend,
                             std::int64_t samples, int channels)
    : bins_(bins),
      search_(bank_search(bins, trials, bins)),
      rate_units_(
          std::get<std::vector<double>>(std::get<dsp::ChirpSearch>(search_.detector).rates_hz_s)),
      frames_(frames_for(search_, backend, samples) / channels),
      recording_(frames_ * bins * channels, backend.kind) {
  search_.input.channels = channels;
  search_.threshold.value = 10 * std::log10(dsp::snr_for_log_tail(-threshold(), channels));
  search_.reporting.interval_s = 1000;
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
  const int channels = search_.input.channels;
  const double amplitude = std::sqrt(std::pow(10, kSignalDb / 10) / bins_ / channels);
  for (const Mark& signal : sent_) {
    for (int n = 0; n < kSignalFrames * bins_; ++n) {
      const double time = 1.0 * n / bins_ - 0.5;
      const double phase = kPi * time * (2 * signal.bin + signal.rate_units * time);
      for (int channel = 0; channel < channels; ++channel)
        recording_.add((signal.frame * bins_ + n) * channels + channel,
                       std::polar(amplitude, phase));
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

Benchmark detector_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                             const dsp::Backend& backend) {
  const auto pass = [workload, search = WholeSearch(workload->search(), backend)] {
    std::vector<Mark> marks;
    for (const dsp::Detection& found : search(workload->samples())) {
      const auto& chirp = std::get<dsp::ChirpEstimate>(found.estimate);
      const double frames = static_cast<double>(found.samples) / workload->bins();
      marks.push_back({found.sample / workload->bins(),
                       chirp.offset_hz - chirp.rate_hz_s * (frames - 1) / 2, chirp.rate_hz_s,
                       found.snr_db});
    }
    return marks;
  };
  return {fmt::format("{} points, {} rates", workload->bins(), workload->trials()),
          {{"fft_size", workload->bins()}, {"rates", workload->trials()}},
          kCells,
          workload->cells(),
          {Contender("chirpd", workload, pass)}};
}

Benchmark channels_benchmark(int channels, const dsp::Backend& backend) {
  const std::int64_t values = backend.kind == dsp::BackendKind::cuda ? 1 << 26 : 1 << 21;
  const auto with = [&](int count) {
    return detector_benchmark(
        std::make_shared<const ChirpWorkload>(4096, 256, backend, values, count), backend);
  };
  Benchmark benchmark = with(channels);
  benchmark.shape += fmt::format(", {} channels", channels);
  benchmark.sizes.emplace_back("channels", channels);
  benchmark.contenders.push_back(with(1).contenders.front());
  benchmark.contenders.back().name = "one channel";
  return benchmark;
}

Benchmark chirp_benchmark(const Options& options, const dsp::Backend& backend) {
  const auto workload =
      std::make_shared<const ChirpWorkload>(options.bins, options.trials, backend, options.samples);
  Benchmark benchmark = detector_benchmark(workload, backend);
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) {
    for (auto& chain : cufft_contenders(workload, backend.device))
      benchmark.contenders.push_back(chain);
  }
#endif
  return benchmark;
}

}  // namespace chirpd::bench
