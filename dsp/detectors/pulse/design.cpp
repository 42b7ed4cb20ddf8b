#include "dsp/detectors/pulse/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "dsp/core/bank.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/detectors/pulse/cpu/engine.hpp"
#include "dsp/detectors/pulse/cuda/engine.hpp"
#include "dsp/detectors/pulse/gain_drift.hpp"
#include "dsp/detectors/pulse/latency.hpp"
#include "dsp/detectors/pulse/series.hpp"
#include "dsp/detectors/pulse/shared_noise.hpp"

namespace chirpd::dsp::pulse {
namespace {

std::int64_t power_of_two_at_least(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

std::int64_t samples_of(const char* setting, Width width, double sample_rate_hz) {
  const double samples = width.in_seconds ? width.value * sample_rate_hz : width.value;
  if (!(samples > 0 && samples <= kMaxPulseWidth)) {
    throw SettingError(setting, fmt::format("is {:.9g} samples, and must be above 0 and at most {}",
                                            samples, kMaxPulseWidth));
  }
  return std::max<std::int64_t>(1, std::llround(samples));
}

/// The levels cover the widths asked for. Returns max-width in samples.
std::int64_t set_levels(const PulseSearch& search, PulseDesign& design) {
  const auto [least, most] = widths_of(search, design.input.sample_rate_hz);
  design.least_gap = least / 2;
  design.cells.min_level = std::ilogb(static_cast<double>(least));
  design.cells.max_level = std::ilogb(static_cast<double>(power_of_two_at_least(most)));
  return most;
}

/// The samples that a filter reads before and after its output.
struct Support {
  double before = 0;
  double after = 0;
  double length = 0;  ///< Of the longest smear, or the waveform.
};

Support set_dms(const Bank& bank, PulseDesign& design) {
  const Input& input = design.input;
  const double first_hz =
      input.center_freq_hz - (input.format.complex ? input.sample_rate_hz / 2 : 0);
  const double last_hz = input.center_freq_hz + input.sample_rate_hz / 2;
  // A lower sideband comes with its frequencies negated, which leaves each delay as it is.
  const double low_hz = input.lower_sideband ? -last_hz : first_hz;
  if (!(low_hz > 0)) {
    throw SettingError("center-freq",
                       fmt::format("puts the band's lower edge at {:g} Hz. A dm search needs the "
                                   "whole band above 0 Hz",
                                   low_hz));
  }
  const auto delay = [&](double freq_hz) {
    return kDispersion * input.sample_rate_hz *
           (1 / (freq_hz * freq_hz) - 1 / (input.center_freq_hz * input.center_freq_hz));
  };
  design.dispersed = true;
  design.low_delay = delay(low_hz);
  design.high_delay = delay(input.lower_sideband ? -first_hz : last_hz);

  // Midway between two trials, half a step of smear is left. An impulse loses 0.5 dB to 1.44 of its
  // own lengths, and a wide pulse to 0.43 of them.
  const double impulse = input.format.complex ? 1 : 2;
  const double step = 2 * std::max(1.44 * impulse, 0.43 * width_of(design.cells.min_level));
  design.dms = expand_bank(bank, std::min(step / design.smear(1), kMaxDm), "dm");
  const double lowest = design.dms.front();
  const double highest = design.dms.back();
  const double farthest = std::max(-lowest, highest);
  if (farthest > kMaxDm) {
    throw SettingError(
        "dm", fmt::format("reaches {:g}, and the limit is {:g} either way", farthest, kMaxDm));
  }
  design.searched_trials = static_cast<int>(design.dms.size());
  design.zero_trial = static_cast<int>(std::ranges::find(design.dms, 0.0) - design.dms.begin());
  if (design.zero_trial == design.searched_trials) design.dms.push_back(0);
  const auto [earliest, latest] =
      std::minmax({lowest * design.low_delay, lowest * design.high_delay,
                   highest * design.low_delay, highest * design.high_delay});
  return {kTaperReach - earliest, kTaperReach + latest, design.smear(farthest)};
}

const char* cause_of_size(const PulseDesign& design, double filter_samples) {
  if (design.max_width() >= filter_samples) return "max-width";
  return design.dispersed ? "dm" : "waveform";
}

/// The cheapest block that still answers promptly. Longer ones waste less on overlap, and cost more
/// for each point.
std::int64_t choose_block(std::int64_t overlap, std::int64_t grain, std::int64_t frame) {
  const auto cost = [&](std::int64_t block) {
    const double passes = block <= 8192 ? 1 : block <= 65536 ? 1.5 : 2;
    const std::int64_t hop = (block - overlap) / grain * grain;
    return passes * static_cast<double>(block) / static_cast<double>(hop);
  };
  std::int64_t best = power_of_two_at_least(std::max(kMinBlockSize, overlap + grain));
  for (std::int64_t block = 2 * best; block <= std::min(4 * frame, kMaxBlockSize); block *= 2) {
    if (cost(block) < cost(best)) best = block;
  }
  return best;
}

void set_blocks(const PulseSearch& search, Support support, PulseDesign& design) {
  const std::int64_t frame = design.plan.frame_samples;
  const std::int64_t half_window = design.max_width() / 2;
  const std::int64_t grain = std::max<std::int64_t>(half_window, 256);
  const auto before = static_cast<std::int64_t>(std::ceil(support.before));
  const auto after = static_cast<std::int64_t>(std::ceil(support.after));
  const std::int64_t overlap = before + after + half_window;
  std::int64_t block = power_of_two_at_least(frame) + half_window;
  if (design.filtered()) {
    block = search.block_size.value_or(choose_block(overlap, grain, frame));
    if (block < overlap + grain || block < kMinBlockSize || block > kMaxBlockSize ||
        !std::has_single_bit(static_cast<std::uint64_t>(block))) {
      throw SettingError(
          "block-size",
          fmt::format(
              "is {}, and must be a power of two from {} to {} to hold this search's filter "
              "and widest co-add",
              block, power_of_two_at_least(std::max(kMinBlockSize, overlap + grain)),
              kMaxBlockSize));
    }
  } else if (search.block_size) {
    throw SettingError("block-size", "applies only to a dm or waveform search");
  }
  design.block = static_cast<int>(block);
  design.lead = static_cast<int>(before);
  design.first_start = static_cast<int>(round_up(after, grain));
  Cells& cells = design.cells;
  cells.hop = static_cast<int>((block - overlap) / grain * grain);
  for (int level = 0; level < kLevels; ++level) {
    const bool searched = level >= cells.min_level && level <= cells.max_level;
    cells.first_slot[level + 1] =
        cells.first_slot[level] + (searched ? divide_up(cells.hop, 1 << group_shift(level)) : 0);
  }
}

/// What the blocks and the merging leave of the latency goes to telling a pulse from a new floor.
void set_timing(Support support, PulseDesign& design) {
  const std::int64_t frame = design.plan.frame_samples;
  const std::int64_t slice = power_of_two_at_least(frame + 1) / 8;
  const std::int64_t widest = design.max_width();
  const auto [lowest, highest] = std::ranges::minmax(design.dms);
  const double spread = (highest - lowest) * std::max(design.low_delay, -design.high_delay);
  design.slice_tiles = static_cast<int>(slice / kTile);
  design.ghost_reach = std::llround(spread) + std::ssize(design.waveform) +
                       (design.dispersed ? kTaperReach : 0) + (design.shaped ? kTile / 2 : 0);
  design.hold_back = design.ghost_reach + std::max<std::int64_t>(widest, 256);
  design.longest_piece = std::max<std::int64_t>(2 * widest, kLeastFrame);
  design.history_blocks = static_cast<int>(
      divide_up<std::int64_t>(design.hold_back + design.longest_piece + 2 * widest + 5 * slice,
                              design.cells.hop) +
      2);

  const std::int64_t fixed = design.hold_back + design.block - design.lead -
                             std::llround(support.after) + (1 + design.blanking_slices()) * slice +
                             (design.shaped ? kWhiteningHop + kTile : 0);
  const std::int64_t longest_pulse =
      divide_up<std::int64_t>(widest + std::llround(support.length), slice) + 3;
  const std::int64_t least_ahead = std::max<std::int64_t>(longest_pulse, 8);
  const std::int64_t spare = (kLatencyFrames * frame - fixed) / slice - least_ahead;
  // It takes three probes to tell a carrier from a sweep, and five show most of a modulation.
  if (design.filtered() && spare >= 2)
    design.carrier_slices = static_cast<int>(std::min<std::int64_t>(spare + 1, 5));
  design.ahead_slices = static_cast<int>(std::min<std::int64_t>(
      least_ahead + std::max<std::int64_t>(spare - design.carrier_delay(), 0), 24));
  // Long slices hold so many samples that few of them give a sure floor.
  design.warm_slices = design.slice_tiles <= 64 ? 120 : kSpectrumSlices;
  const double sample_rate_hz = design.input.sample_rate_hz;
  design.plan.latency_s =
      static_cast<double>(fixed + (design.ahead_slices + design.carrier_delay()) * slice) /
      sample_rate_hz;
  design.plan.warm_up_s =
      static_cast<double>((design.warm_slices + design.carrier_delay()) * slice +
                          (design.shaped ? kTile : 0)) /
      sample_rate_hz;
}

/// Batches are as large as keeps the hardware busy.
void set_batches(const Backend& backend, PulseDesign& design) {
  const bool gpu = backend.kind == BackendKind::cuda;
  const std::int64_t channels = design.input.channels;
  const std::int64_t hop = design.cells.hop;
  const std::int64_t batch_values = gpu ? 1 << 22 : std::min(backend.threads, 8) << 16;
  const std::int64_t batch_cells = std::int64_t{1} << (gpu ? 32 : 28);
  const std::int64_t samples = round_up<std::int64_t>(
      std::max<std::int64_t>(
          std::min(batch_values / channels, batch_cells / (channels * design.trials())), 1),
      kWhiteningSize);
  design.batch_tiles = static_cast<int>(samples / kTile);
  design.batch_choices = static_cast<int>(std::min<std::int64_t>(
      channels * (samples / (kSpectrumSlices * design.slice_samples()) + 1), 256));
  design.batch_probes =
      static_cast<int>(gpu ? std::max<std::int64_t>(512 / channels, kLeastProbes) : kLeastProbes);
  design.batch_blocks = static_cast<int>(divide_up(samples, hop));
  design.batch_chunks = static_cast<int>(std::max<std::int64_t>(64 / channels, 1));
  design.depth = gpu ? 2 : 1;
  design.overlapped = gpu || backend.threads > 2;
  design.staging_samples = samples + kTile;
  design.ring_blocks = design.depth * design.batch_blocks + design.history_blocks;
  // The envelope is read back from the ring, and a filter's outputs from the blocks' spectra.
  const std::int64_t searched =
      design.block +
      hop * (design.filtered() ? (design.depth - 1) * design.batch_blocks : design.ring_blocks);
  const std::int64_t waiting =
      (design.ahead_slices + design.blanking_slices() + 2) * design.slice_samples() + searched +
      (design.overlapped ? 2 * samples : 0);
  design.ring_samples = round_up<std::int64_t>(
      std::max(waiting, (design.warm_slices + 1) * design.slice_samples()) +
          design.doubt_tiles() * kTile + design.carrier_slices * design.slice_samples() + samples +
          2L * kWhiteningSize,
      kWhiteningSize);
  design.unscaled_tiles =
      std::int64_t{design.warm_slices + design.carrier_slices + 1} * design.slice_tiles +
      design.doubt_tiles() + ((design.overlapped ? 3 : 1) * samples + 2L * kWhiteningSize) / kTile;
}

/// Long blocks leave a batch too few to share out, and have one endless section.
void set_sections(const Backend& backend, PulseDesign& design) {
  const bool shared = design.cells.hop <= 1 << 16;
  const std::int64_t lead_in =
      design.hold_back + design.longest_piece + 2 * (design.max_width() + design.ghost_reach);
  design.lead_in_blocks =
      shared ? static_cast<int>(divide_up<std::int64_t>(lead_in, design.cells.hop)) + 1 : 0;
  design.section_blocks = shared ? std::int64_t{12} * design.lead_in_blocks : kMaxSampleIndex;
  const auto affordable =
      static_cast<int>((std::size_t{128} << 20) / Series::bytes(design, Series::Of::outputs));
  const auto useful =
      static_cast<int>(divide_up<std::int64_t>(design.batch_blocks, design.section_blocks)) + 1;
  design.lanes =
      shared ? std::clamp(std::min({backend.threads, affordable, useful}), 2, kMostHostThreads) : 1;
  design.fitting_threads = std::min(design.lanes, backend.threads);
}

void set_plan(Support support, PulseDesign& design) {
  Plan& plan = design.plan;
  plan.hop_samples = design.cells.hop;
  plan.filler_step = kTile;
  const std::int64_t slice = design.slice_samples();
  plan.grid_samples =
      std::lcm(plan.hop_samples, std::lcm(GainDrift::kGridSlices, kSpectrumSlices) * slice);
  // Four times the floor's mean. The whitening takes fewer tiles from a busy band.
  plan.memory_samples = (design.shaped ? 2048 : 1024) * slice;
  plan.tuned = design.dispersed;
  plan.trials = design.trials();
  plan.trial_min = design.dms.front();
  plan.trial_max = design.dms[design.trials() - 1];
  plan.resolution_hz = design.input.sample_rate_hz / design.block;
  plan.cells_per_s = 1.0 * design.block * design.trials() * design.input.channels *
                     design.input.sample_rate_hz / design.cells.hop;
  plan.batch_bytes = design.input.sample_bytes() * design.batch_tiles * kTile;
  if (design.overlapped) plan.held_batches = design.depth + 2;
  plan.pulses = Plan::Pulses{.block_samples = design.block,
                             .filter_samples = std::llround(support.length),
                             .min_width = width_of(design.cells.min_level),
                             .max_width = design.max_width()};
}

}  // namespace

std::pair<std::int64_t, std::int64_t> widths_of(const PulseSearch& search, double sample_rate_hz) {
  const std::int64_t least = samples_of("min-width", search.min_width, sample_rate_hz);
  const std::int64_t most = samples_of("max-width", search.max_width, sample_rate_hz);
  if (least > most) {
    throw SettingError("min-width",
                       fmt::format("is {} samples, more than the {} of max-width", least, most));
  }
  return {least, most};
}

PulseDesign make_design(const Search& search, const Backend& backend) {
  const auto& pulse = std::get<PulseSearch>(search.detector);
  if (pulse.dm && pulse.waveform) throw SettingError("dm", "and waveform cannot both be searched");
  PulseDesign design;
  design.input = search.input;
  const std::int64_t max_width = set_levels(pulse, design);
  Support support;
  if (pulse.dm) support = set_dms(*pulse.dm, design);
  if (pulse.waveform) {
    design.waveform = waveform_samples(*pulse.waveform, search.input.sample_rate_hz);
    const auto length = static_cast<double>(design.waveform.size());
    support = {0, length - 1, length};
  }
  if (!(support.before + support.after + 256 + design.max_width() <= kMaxBlockSize)) {
    throw SettingError("dm",
                       fmt::format("smears a pulse over {:.4g} samples, and a block holds at most "
                                   "{}. Use a smaller dm or a narrower band",
                                   support.length, kMaxBlockSize));
  }
  design.shaped = design.filtered() || !search.ignore.empty() || !search.input.format.complex;
  design.plan.frame_samples =
      std::max<std::int64_t>({kLeastFrame, max_width, std::llround(support.length)});
  set_blocks(pulse, support, design);
  set_timing(support, design);
  set_batches(backend, design);
  set_sections(backend, design);
  set_plan(support, design);
  return design;
}

PulseDesign with_memory_checked(PulseDesign design, const Backend& backend) {
  MemoryNeed need = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda) return cuda::pulse_memory(design, backend.device);
    }
    return cpu::pulse_memory(design, backend.threads);
  }();
  // Beside the back end: each slice that waits for its floor, and the tables of a waveform.
  need.host_bytes +=
      design.lanes * Series::bytes(design, Series::Of::outputs) +
      design.blanking_threads() * Series::bytes(design, Series::Of::samples) +
      SharedNoise::bytes(design.input.channels) +
      sizeof(TileNoise) * design.input.channels * (design.warm_slices + design.slice_tiles) +
      (design.waveform.empty() ? 0 : 24 * design.block + 128 * design.waveform.size());
  if (const auto shortage = plan_memory(need, backend, design.plan)) {
    const Plan::Pulses& sizes = *design.plan.pulses;
    const bool block_was_set = design.filtered() && design.block > 8 * design.plan.frame_samples;
    throw SettingError(
        block_was_set ? "block-size"
                      : cause_of_size(design, static_cast<double>(sizes.filter_samples)),
        fmt::format("makes frames of {} samples and blocks of {}, and the search {}.\n  Use a "
                    "shorter filter, a smaller max-width or fewer channels.",
                    design.plan.frame_samples, design.block, *shortage));
  }
  return design;
}

}  // namespace chirpd::dsp::pulse
