#include "dsp/detectors/burst/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "dsp/core/memory.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/detectors/burst/engine.hpp"
#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Batches are as large as keeps the hardware busy.
void set_batches(const Backend& backend, BurstDesign& design) {
  const bool gpu = backend.kind == BackendKind::cuda;
  const int values = gpu ? 1 << 22 : std::min(backend.threads, 16) << 17;
  design.warm_frames = noise::warm_up_frames(design.bins);
  design.batch_frames =
      round_up(std::max(values / design.bins / design.input.channels, 1), kEpochFrames);
  design.most_epochs = (design.batch_frames + kWarmFrames) / kEpochFrames + 1;
  design.depth = gpu ? 2 : 1;
  design.staging_samples = design.span(design.batch_frames) + design.hop;
  design.grid = noise::make_grid(design.input, design.window, design.bins, design.hop,
                                 design.most_epochs * kEpochFrames);
  design.grid.frame_ring = design.grid.batch_frames + 2 * kEpochFrames;
}

void set_plan(const Search& search, BurstDesign& design) {
  const double frame_s = design.hop / design.input.sample_rate_hz;
  const Thresholds thresholds(design, search.threshold);
  Plan& plan = design.plan;
  plan.frame_samples = 2L * kEpochFrames * design.hop;
  plan.least_samples = design.bins;
  plan.hop_samples = plan.filler_step = design.hop;
  plan.trials = 1;
  plan.resolution_hz = design.bin_hz();
  plan.cells_per_s = design.columns * design.input.channels / frame_s;
  plan.pfa = std::exp(thresholds.log_pfa());
  plan.threshold_sigma = sigma_for_log_tail(thresholds.log_pfa());
  plan.threshold_db =
      10 * std::log10(snr_for_log_tail(thresholds.log_pfa(), design.input.channels));
  plan.false_alarms_per_s = plan.pfa * thresholds.chances_per_s(thresholds.log_pfa());
  plan.warm_up_s = kWarmFrames * frame_s;
  plan.latency_s = (kLongestBox + 2 * kEpochFrames + kAheadFrames) * frame_s +
                   std::get<BurstSearch>(search.detector).max_gap_s.value_or(0);
  if (const auto interval_s = std::get<BurstSearch>(search.detector).occupancy_interval_s) {
    const double epochs = *interval_s * design.input.sample_rate_hz / (design.hop * kEpochFrames);
    design.occupancy_frames = kEpochFrames * std::llround(std::max(epochs, 1.0));
  }
  plan.grid_samples =
      std::lcm(kSettlingFrames, std::max<std::int64_t>(design.occupancy_frames, 1)) * design.hop;
  plan.memory_samples = (4L * kWarmFrames + design.occupancy_frames) * design.hop;
  plan.batch_bytes = design.input.sample_bytes() * design.batch_frames * design.hop;
}

void check_memory(const Backend& backend, BurstDesign& design) {
  MemoryNeed need = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda) return cuda::burst_memory(design, backend.device);
    }
    return cpu::burst_memory(design, backend.threads);
  }();
  // Beside the back end: the floors of a search, and those and the means of the history.
  need.host_bytes += sizeof(float) * design.bins * design.ring_frames() / kEpochFrames *
                     (2 + design.input.channels);
  if (const auto shortage = plan_memory(need, backend, design.plan)) {
    throw SettingError(
        "fft-size", fmt::format("{} {}.\n  Use a shorter transform or fewer channels.", design.bins,
                                *shortage));
  }
}

}  // namespace

Rows BurstDesign::take_rows(Arena& arena) const {
  const std::int64_t cells = std::int64_t{ring_frames()} * columns;
  return {ring_frames(),
          columns,
          arena.take<float>(cells),
          arena.take<std::uint32_t>(cells),
          arena.take<RowFacts>(ring_frames()),
          arena.take<Slot>(cells / kTileFrames / kTileColumns)};
}

BurstDesign make_design(const Search& search, const Backend& backend) {
  const std::int64_t size = std::get<BurstSearch>(search.detector).fft_size;
  if (!std::has_single_bit(static_cast<std::uint64_t>(size))) {
    throw SettingError("fft-size",
                       fmt::format("is {}, and the burst detector takes a power of two", size));
  }
  BurstDesign design;
  design.input = search.input;
  design.bins = static_cast<int>(size);
  design.hop = design.bins / 2;
  design.columns = search.input.format.complex ? design.bins : design.bins / 2;
  design.first_bin = search.input.format.complex ? design.bins / 2 : 0;
  const double terms = independent_cells(1, 1.0 * design.columns / kLevelSectors);
  design.level_rule = {static_cast<float>(1 / snr_for_log_tail(std::log(0.75), terms)),
                       static_cast<float>(snr_for_log_tail(std::log(0.002), terms)),
                       static_cast<float>(2 / std::sqrt(independent_cells(1, design.columns)))};
  set_batches(backend, design);
  set_plan(search, design);
  check_memory(backend, design);
  return design;
}

}  // namespace chirpd::dsp::burst
