#include "tools/bench/drift/drift_benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <set>
#include <utility>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/drift/cpu/kernels.hpp"
#include "dsp/detectors/chirp/drift/planes.hpp"
#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

using dsp::drift::Key;
using dsp::drift::Layout;

/// What both trees need on the CPU.
struct CpuTrees {
  CpuTrees(std::shared_ptr<const DriftWorkload> its_workload, int threads)
      : workload(std::move(its_workload)), pool(threads) {}

  std::span<const Key> tiled() {
    std::ranges::fill(best, 0);
    const dsp::drift::TreeSearch search{
        layout,      workload->plane.data(), workload->wanted.data(), workload->threshold,
        best.data(), reached.data()};
    pool.run(layout.tiles(), [&](std::int64_t tile, int worker) {
      for (int tree = 0; tree < workload->trees; ++tree) {
        dsp::cpu::sum_tile(search, tree, workload->shear(tree), static_cast<int>(tile),
                           &scratch[worker * dsp::cpu::tree_scratch_floats(layout)]);
      }
    });
    return best;
  }

  /// Joins the halves of each group of `size` rows.
  void stage(const float* in, float* out, int size, int shear) {
    pool.run(layout.rows, [&](std::int64_t row, int /*worker*/) {
      const auto drift = static_cast<int>(row % size);
      const std::int64_t early = row - drift + drift / 2;
      const std::int64_t late = early + size / 2;
      int a = layout.wrap(shear * early);
      int b = layout.wrap(shear * late + (drift + 1) / 2);
      for (int cell = 0; cell < layout.cells;) {
        const int count = layout.cells - std::max({cell, a, b});
        const float* first = in + early * layout.pitch() + a;
        std::transform(first, first + count, in + late * layout.pitch() + b,
                       out + row * layout.pitch() + cell, std::plus());
        cell += count;
        a = (a + count) % layout.cells;
        b = (b + count) % layout.cells;
      }
    });
  }

  std::span<const Key> plain() {
    std::ranges::fill(best, 0);
    for (int tree = 0; tree < workload->trees; ++tree) {
      const float* in = workload->plane.data();
      for (int size = 2, turn = 0; size <= layout.rows; size *= 2, turn = 1 - turn) {
        float* out = &stages[turn * layout.floats()];
        stage(in, out, size, size == 2 ? workload->shear(tree) : 0);
        in = out;
      }
      pool.run(layout.tiles(), [&](std::int64_t tile, int /*worker*/) {
        const std::int64_t first = tile * layout.tile_cells();
        const std::int64_t end = std::min<std::int64_t>(first + layout.tile_cells(), layout.cells);
        const float threshold = workload->threshold;
        for (int drift = 0; drift + 1 < layout.rows; ++drift) {
          const float* sums = in + drift * layout.pitch();
          for (std::int64_t cell = first; cell < end; ++cell) {
            if (sums[cell] < threshold) continue;
            best[cell] =
                std::max(best[cell], dsp::drift::key_of(sums[cell], tree * layout.rows + drift));
          }
        }
      });
    }
    return best;
  }

  std::shared_ptr<const DriftWorkload> workload;
  Layout layout = workload->layout;
  dsp::cpu::ThreadPool pool;
  std::vector<Key> best = std::vector<Key>(layout.cells);
  std::vector<std::uint8_t> reached = std::vector<std::uint8_t>(layout.tiles());
  std::vector<float> scratch =
      std::vector<float>(pool.workers() * dsp::cpu::tree_scratch_floats(layout));
  std::vector<float> stages = std::vector<float>(2 * layout.floats());
};

std::vector<Contender> tree_contenders(const std::shared_ptr<const DriftWorkload>& workload,
                                       const dsp::Backend& backend) {
  if constexpr (dsp::cuda::kBuilt) {
    if (backend.kind == dsp::BackendKind::cuda) return gpu_trees(workload, backend.device);
  }
  const auto trees = std::make_shared<CpuTrees>(workload, backend.threads);
  return {Contender("chirpd", workload, [trees] { return trees->tiled(); }),
          Contender("plain tree", workload, [trees] { return trees->plain(); })};
}

/// 16 spectra at turboSETI's usual resolution. With `crowded`, there is a carrier of 20 to 50 dB in
/// the middle of every kSpacing channels.
struct DriftSpectra {
  static constexpr int kFrames = 16;
  static constexpr int kSpacing = 1024;

  DriftSpectra(int channels, bool crowded, dsp::BackendKind kind)
      : carriers(crowded ? channels / kSpacing : 0),
        memory(sizeof(float) * kFrames * channels, kind) {
    search.input = {.format = {.complex = false},
                    .sample_rate_hz = 1 / 18.25,
                    .center_freq_hz = 8400e6,
                    .channels = channels,
                    .channel_hz = 2.79};
    search.threshold = {dsp::Threshold::Kind::snr_db, 10};
    search.reporting.max_events_per_s = 1e9;
    search.detector =
        dsp::ChirpSearch{.rates_hz_s = dsp::BankRange{-4, 4, {}}, .sum_frames = kFrames};
    const std::span powers(reinterpret_cast<float*>(memory.bytes().data()),
                           std::size_t{kFrames} * channels);
    std::mt19937_64 random(1);
    std::normal_distribution<float> noise(10, 1);
    std::ranges::generate(powers, [&] { return noise(random); });
    std::uniform_real_distribution<float> share;
    for (int carrier = 0; carrier < carriers; ++carrier) {
      const float rate = 2 * share(random) - 1;
      const float power = std::pow(10.0F, 2 + 3 * share(random));
      for (int frame = 0; frame < kFrames; ++frame) {
        powers[frame * channels + carrier * kSpacing + kSpacing / 2 +
               std::lround(rate * (static_cast<float>(frame) - 7.5F))] += power;
      }
    }
  }

  [[nodiscard]] Score score(const std::vector<dsp::Detection>& detections) const {
    std::set<int> found;
    for (const dsp::Detection& detection : detections) {
      const double channel = (std::get<dsp::ChirpEstimate>(detection.estimate).offset_hz -
                              search.input.channel_offset_hz(0)) /
                             search.input.channel_hz;
      if (carriers > 0 && std::abs(std::fmod(channel, kSpacing) - kSpacing / 2.0) < 2)
        found.insert(static_cast<int>(channel) / kSpacing);
    }
    return {carriers, static_cast<int>(found.size()),
            static_cast<int>(detections.size() - found.size())};
  }

  int carriers;
  dsp::SampleMemory memory;
  dsp::Search search;
};

Benchmark whole_search_benchmark(const Trial& trial) {
  const int channels = trial.on_gpu() ? 1 << 20 : 1 << 17;
  Benchmark benchmark{"the whole search, interference",
                      {{"whole_search", 1}, {"channels", channels}},
                      kCells,
                      0,
                      {}};
  for (const bool crowded : {true, false}) {
    const auto spectra = std::make_shared<DriftSpectra>(channels, crowded, trial.backend.kind);
    const WholeSearch detector(spectra->search, trial.backend);
    benchmark.work = 2.0 * channels * static_cast<double>(detector.plan().trials);
    benchmark.contenders.emplace_back(crowded ? "busy" : "noise", spectra,
                                      [=] { return detector(spectra->memory.bytes()); });
  }
  return benchmark;
}

}  // namespace

DriftWorkload::DriftWorkload(const Layout& its_layout, int its_trees, bool crowded)
    : layout(its_layout),
      trees(its_trees),
      threshold(8 * std::sqrt(static_cast<float>(layout.rows))),
      plane(layout.floats()),
      wanted(static_cast<std::size_t>(trees) * layout.rows, 1) {
  // A tree's last drift is the next one's first.
  for (int tree = 1; tree <= trees; ++tree) wanted[tree * layout.rows - 1] = 0;
  std::mt19937_64 random(1);
  std::normal_distribution<float> normal;
  std::ranges::generate(plane, [&] { return normal(random); });
  const int signals = crowded ? layout.cells / 512 : 8;
  for (int i = 0; i < signals; ++i) {
    // Interference hardly drifts.
    const int tree = crowded ? trees / 2 : static_cast<int>(random() % trees);
    const dsp::drift::Path path{i * (layout.cells / signals), shear(tree),
                                static_cast<int>(random() % (layout.rows - 1))};
    for (int row = 0; row < layout.rows; ++row) {
      plane[row * layout.pitch() + layout.wrap(path.cell(layout.rows, row))] = dsp::drift::compress(
          crowded ? 1e4F : 4, 9 + 2 * threshold / static_cast<float>(layout.rows));
    }
    sent.push_back({0, path.start, tree * layout.rows + path.drift});
  }
}

Score DriftWorkload::score(std::span<const Key> best) const {
  Score score{.sent = static_cast<int>(sent.size())};
  for (const dsp::drift::Hit& signal : sent)
    score.found +=
        best[signal.cell] != 0 && static_cast<int>(best[signal.cell] & 0xFFFFFFFF) == signal.path
            ? 1
            : 0;
  // No path from further away can cross a signal.
  const int spacing = layout.cells / score.sent;
  for (int cell = 0; cell < layout.cells; ++cell) {
    const int apart = std::min(cell % spacing, spacing - cell % spacing);
    score.strays += best[cell] != 0 && apart > trees * layout.rows ? 1 : 0;
  }
  return score;
}

void measure_drift(const Trial& trial) {
  const int plane_cells = trial.on_gpu() ? 1 << 25 : 1 << 22;
  for (const int rows : {16, 256}) {
    for (const bool crowded : {false, true}) {
      const int trees = (trial.on_gpu() ? 4096 : 1024) / rows;
      const auto workload =
          std::make_shared<const DriftWorkload>(Layout{plane_cells / rows, rows}, trees, crowded);
      trial.time({fmt::format("{} frames, {}", rows, crowded ? "interference" : "noise"),
                  {{"frames", rows},
                   {"carriers", std::ssize(workload->sent)},
                   {"crowded", crowded ? 1 : 0}},
                  kCells,
                  1.0 * plane_cells * trees,
                  tree_contenders(workload, trial.backend)});
    }
  }
  trial.time(whole_search_benchmark(trial));
}

}  // namespace chirpd::bench
