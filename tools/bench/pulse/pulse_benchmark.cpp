#include "tools/bench/pulse/pulse_benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <utility>

#include "dsp/core/statistics.hpp"
#include "tools/bench/whole_search.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::bench {
namespace {

constexpr double kPfa = 1e-15;
constexpr std::array kWidths{1, 8, 64, 256};

/// In samples' worth of noise. About 6 dB over the threshold at any width.
double energy_of(int width) { return 130 + 30 * std::sqrt(width); }

const dsp::PulseSearch& pulses_of(const dsp::Search& search) {
  return std::get<dsp::PulseSearch>(search.detector);
}

std::vector<double> dms_of(const dsp::Search& search) {
  return std::get<std::vector<double>>(pulses_of(search).dm.value_or(std::vector{0.0}));
}

double log_tail(const PulseMark& mark) {
  return dsp::log_tail(mark.snr, static_cast<double>(mark.samples));
}

Contender detector_contender(const std::shared_ptr<const PulseWorkload>& workload,
                             const WholeSearch& search) {
  return {"chirpd", workload, [workload, search] {
            std::vector<PulseMark> marks;
            for (const dsp::Detection& found : search(workload->samples())) {
              marks.push_back({found.sample, found.samples,
                               std::get<dsp::PulseEstimate>(found.estimate).dm.value_or(0),
                               std::pow(10, found.snr_db / 10)});
            }
            return marks;
          }};
}

}  // namespace

dsp::Search PulseWorkload::envelope_search() {
  dsp::Search search;
  search.input = synth::hydrogen_line(synth::Ci16Recording::kFormat);
  search.threshold = {dsp::Threshold::Kind::pfa, kPfa};
  search.detector = dsp::PulseSearch{};
  return search;
}

dsp::Search PulseWorkload::dm_search(int block_samples) {
  dsp::Search search = envelope_search();
  const double most = 1000.0 * block_samples / 4096 / synth::smear_samples(search.input, 1);
  std::vector<double> dms(kDms);
  for (int trial = 0; trial < kDms; ++trial) dms[trial] = most * trial / (kDms - 1);
  search.detector =
      dsp::PulseSearch{.dm = dms, .max_width = {1 << (kLevels - 1)}, .block_size = block_samples};
  return search;
}

PulseWorkload::PulseWorkload(dsp::Search search, std::int64_t samples, dsp::BackendKind kind)
    : search_(std::move(search)),
      dms_(dms_of(search_)),
      reach_(std::llround(synth::smear_samples(search_.input, dms_.back()) +
                          2 * pulses_of(search_).max_width.value)),
      recording_(samples, kind) {
  std::mt19937_64 random(1);
  const auto length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * reach_));
  const std::int64_t pulses = std::clamp<std::int64_t>(samples >> 20, kWidths.size(), 16);
  for (std::int64_t i = 0; i < pulses; ++i) {
    const int width = kWidths[i % kWidths.size()];
    const double dm = dms_[random() % dms_.size()];
    const auto jitter = static_cast<std::int64_t>(random() % 4096);
    const std::int64_t first = (2 * i + 1) * samples / (2 * pulses) - length / 2 + jitter;
    const synth::Signal signal = synth::dispersed(synth::noise_burst(width, random), search_.input,
                                                  dm, static_cast<double>(length) / 2, length);
    const double amplitude = std::sqrt(energy_of(width));
    for (std::int64_t n = 0; n < length; ++n) {
      recording_.add(first + n, amplitude * std::complex<double>(signal[n]));
    }
    sent_.push_back({first + length / 2, width, dm});
  }
}

std::vector<std::complex<float>> PulseWorkload::filter_table(int bins) const {
  std::vector<std::complex<float>> table;
  table.reserve(dms_.size() * bins);
  for (const double dm : dms_) {
    for (int bin = 0; bin < bins; ++bin) {
      table.emplace_back(synth::plasma_response(search_.input, -dm, bin, bins) /
                         (synth::Ci16Recording::kNoiseCounts * bins));
    }
  }
  return table;
}

float PulseWorkload::threshold(int width) {
  return static_cast<float>(width * dsp::snr_for_log_tail(std::log(kPfa), width));
}

Score PulseWorkload::score(std::span<const PulseMark> marks) const {
  Score score{static_cast<int>(sent_.size()), 0, static_cast<int>(marks.size())};
  for (const PulseMark& pulse : sent_) {
    const PulseMark* best = nullptr;
    for (const PulseMark& mark : marks) {
      if (std::abs(mark.sample - pulse.sample) > reach_) continue;
      --score.strays;
      if (best == nullptr || log_tail(mark) < log_tail(*best)) best = &mark;
    }
    score.found += best != nullptr && matches(*best, pulse) ? 1 : 0;
  }
  return score;
}

/// A pulse tells neither its time nor its smear much more finely than its own width.
bool PulseWorkload::matches(const PulseMark& mark, const PulseMark& pulse) const {
  const auto middle = [](const PulseMark& each) { return each.sample + each.samples / 2; };
  return std::abs(middle(mark) - middle(pulse)) <= pulse.samples + 2 &&
         std::abs(synth::smear_samples(search_.input, mark.dm - pulse.dm)) <=
             static_cast<double>(2 * pulse.samples + 4);
}

Benchmark pulse_benchmark(int block_samples, const dsp::Backend& backend) {
  const dsp::Search search = PulseWorkload::dm_search(block_samples);
  const WholeSearch detector(search, backend);
  const std::int64_t block_cells = std::int64_t{block_samples} * PulseWorkload::kDms;
  const Blocks blocks{
      static_cast<int>(std::max<std::int64_t>(cells_for(backend) / block_cells, 32)), block_samples,
      static_cast<int>(detector.plan().hop_samples)};
  const auto workload = std::make_shared<const PulseWorkload>(
      search, std::int64_t{blocks.count} * blocks.hop, backend.kind);
  Benchmark benchmark{fmt::format("blocks of {} every {}, {} DMs, {} levels", blocks.samples,
                                  blocks.hop, PulseWorkload::kDms, PulseWorkload::kLevels),
                      {{"block_size", blocks.samples},
                       {"hop", blocks.hop},
                       {"dms", PulseWorkload::kDms},
                       {"levels", PulseWorkload::kLevels}},
                      kCells,
                      static_cast<double>(blocks.count * block_cells),
                      {detector_contender(workload, detector)}};
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) {
    for (auto& chain : cufft_contenders(workload, blocks, backend.device)) {
      benchmark.contenders.push_back(chain);
    }
  }
#endif
  return benchmark;
}

Benchmark envelope_benchmark(const dsp::Backend& backend) {
  const dsp::Search search = PulseWorkload::envelope_search();
  const WholeSearch detector(search, backend);
  const std::int64_t samples = backend.kind == dsp::BackendKind::cuda ? 1 << 26 : 1 << 23;
  const auto widest = std::llround(std::get<dsp::PulseSearch>(search.detector).max_width.value);
  return {fmt::format("widths of 1 to {}", widest),
          {{"max_width", widest}},
          kSamples,
          static_cast<double>(samples),
          {detector_contender(std::make_shared<PulseWorkload>(search, samples, backend.kind),
                              detector)}};
}

}  // namespace chirpd::bench
