#include "dsp/pulse/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "dsp/bank.hpp"
#include "dsp/cpu/pulse_engine.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/memory.hpp"
#include "dsp/pulse/series.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr std::int64_t kLeastFrame = 4096;
constexpr int kLatencyFrames = 8;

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
std::int64_t set_levels(const PulseSearch& search, Layout& layout) {
  const std::int64_t least = samples_of("min-width", search.min_width, layout.input.sample_rate_hz);
  const std::int64_t most = samples_of("max-width", search.max_width, layout.input.sample_rate_hz);
  if (least > most) {
    throw SettingError("min-width",
                       fmt::format("is {} samples, more than the {} of max-width", least, most));
  }
  layout.cells.min_level = std::ilogb(static_cast<double>(least));
  layout.cells.max_level = std::ilogb(static_cast<double>(power_of_two_at_least(most)));
  return most;
}

/// The samples that a filter reads before and after its output.
struct Support {
  double before = 0;
  double after = 0;
  double length = 0;  ///< Of the longest smear, or the waveform.
};

Support set_dms(const Bank& bank, Layout& layout) {
  const Input& input = layout.input;
  const double low_hz =
      input.center_freq_hz - (input.format.complex ? input.sample_rate_hz / 2 : 0);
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
  layout.dispersed = true;
  layout.low_delay = delay(low_hz);
  layout.high_delay = delay(input.center_freq_hz + input.sample_rate_hz / 2);

  // Midway between two trials, half a step of smear is left. An impulse loses 0.5 dB to 1.44 of its
  // own lengths, and a wide pulse to 0.43 of them.
  const double impulse = input.format.complex ? 1 : 2;
  const double step = 2 * std::max(1.44 * impulse, 0.43 * width_of(layout.cells.min_level));
  layout.dms = expand_bank(bank, std::min(step / layout.smear(1), kMaxDm), "dm");
  const double lowest = layout.dms.front();
  const double highest = layout.dms.back();
  const double farthest = std::max(-lowest, highest);
  if (farthest > kMaxDm) {
    throw SettingError(
        "dm", fmt::format("reaches {:g}, and the limit is {:g} either way", farthest, kMaxDm));
  }
  const auto [earliest, latest] =
      std::minmax({lowest * layout.low_delay, lowest * layout.high_delay,
                   highest * layout.low_delay, highest * layout.high_delay});
  return {kTaperReach - earliest, kTaperReach + latest, layout.smear(farthest)};
}

const char* cause_of_size(const Layout& layout, double filter_samples) {
  if (layout.max_width() >= filter_samples) return "max-width";
  return layout.dispersed ? "dm" : "waveform";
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

void set_blocks(const PulseSearch& search, Support support, Layout& layout) {
  const std::int64_t frame = layout.plan.frame_samples;
  const std::int64_t half_window = layout.max_width() / 2;
  const std::int64_t grain = std::max<std::int64_t>(half_window, 256);
  const auto before = static_cast<std::int64_t>(std::ceil(support.before));
  const auto after = static_cast<std::int64_t>(std::ceil(support.after));
  const std::int64_t overlap = before + after + half_window;
  std::int64_t block = power_of_two_at_least(frame) + half_window;
  if (layout.filtered()) {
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
  layout.block = static_cast<int>(block);
  layout.lead = static_cast<int>(before);
  layout.first_start = static_cast<int>(round_up(after, grain));
  Cells& cells = layout.cells;
  cells.hop = static_cast<int>((block - overlap) / grain * grain);
  for (int level = 0; level < kLevels; ++level) {
    const bool searched = level >= cells.min_level && level <= cells.max_level;
    cells.first_slot[level + 1] =
        cells.first_slot[level] + (searched ? divide_up(cells.hop, 1 << group_shift(level)) : 0);
  }
}

/// What the blocks and the merging leave of the latency goes to telling a pulse from a new floor.
void set_timing(Support support, Layout& layout) {
  const std::int64_t frame = layout.plan.frame_samples;
  const std::int64_t slice = power_of_two_at_least(frame + 1) / 8;
  const std::int64_t widest = layout.max_width();
  const double spread =
      (layout.dms.back() - layout.dms.front()) * std::max(layout.low_delay, -layout.high_delay);
  layout.slice_tiles = static_cast<int>(slice / kTile);
  layout.ghost_reach = std::llround(spread) + std::ssize(layout.waveform) +
                       (layout.dispersed ? kTaperReach : 0) + (layout.shaped ? kTile / 2 : 0);
  layout.hold_back = layout.ghost_reach + std::max<std::int64_t>(widest, 256);
  layout.longest_piece = std::max<std::int64_t>(2 * widest, kLeastFrame);
  layout.history_blocks =
      static_cast<int>(divide_up<std::int64_t>(layout.hold_back + layout.longest_piece + 2 * widest,
                                               layout.cells.hop) +
                       2);

  const std::int64_t fixed = layout.hold_back + layout.block - layout.lead -
                             std::llround(support.after) + slice +
                             (layout.shaped ? kWhiteningHop + kTile : 0);
  const std::int64_t longest_pulse =
      divide_up<std::int64_t>(widest + std::llround(support.length), slice) + 3;
  layout.ahead_slices = static_cast<int>(std::clamp<std::int64_t>(
      (kLatencyFrames * frame - fixed) / slice, std::max<std::int64_t>(longest_pulse, 8), 24));
  // Long slices hold so many samples that few of them give a sure floor.
  layout.warm_slices = layout.slice_tiles <= 64 ? 120 : kSpectrumSlices;
  const double sample_rate_hz = layout.input.sample_rate_hz;
  layout.plan.latency_s = static_cast<double>(fixed + layout.ahead_slices * slice) / sample_rate_hz;
  layout.plan.warm_up_s =
      static_cast<double>(layout.warm_slices * slice + (layout.shaped ? kTile : 0)) /
      sample_rate_hz;
}

/// Batches are as large as keeps the hardware busy.
void set_batches(const Backend& backend, Layout& layout) {
  const bool gpu = backend.kind == BackendKind::cuda;
  const std::int64_t channels = layout.input.channels;
  const std::int64_t hop = layout.cells.hop;
  const std::int64_t batch_values = gpu ? 1 << 22 : std::min(backend.threads, 8) << 16;
  const std::int64_t batch_cells = std::int64_t{1} << (gpu ? 32 : 28);
  const std::int64_t samples = round_up<std::int64_t>(
      std::max<std::int64_t>(
          std::min(batch_values / channels, batch_cells / (channels * layout.trials())), 1),
      kWhiteningSize);
  layout.batch_tiles = static_cast<int>(samples / kTile);
  layout.batch_choices = static_cast<int>(std::min<std::int64_t>(
      channels * (samples / (kSpectrumSlices * layout.slice_samples()) + 1), 256));
  layout.batch_blocks = static_cast<int>(divide_up(samples, hop));
  layout.depth = gpu ? 2 : 1;
  layout.staging_samples = samples + kTile;
  layout.ring_blocks = layout.depth * layout.batch_blocks + layout.history_blocks;
  // The envelope is read back from the ring, and a filter's outputs from the blocks' spectra.
  const std::int64_t searched =
      layout.block +
      hop * (layout.filtered() ? (layout.depth - 1) * layout.batch_blocks : layout.ring_blocks);
  const std::int64_t waiting = (layout.ahead_slices + 2) * layout.slice_samples() + searched;
  layout.ring_samples =
      round_up<std::int64_t>(std::max(waiting, (layout.warm_slices + 1) * layout.slice_samples()) +
                                 samples + 2L * kWhiteningSize,
                             kWhiteningSize);
}

void set_plan(Support support, Layout& layout) {
  Plan& plan = layout.plan;
  plan.hop_samples = layout.cells.hop;
  plan.tuned = layout.dispersed;
  plan.trials = layout.trials();
  plan.trial_min = layout.dms.front();
  plan.trial_max = layout.dms.back();
  plan.resolution_hz = layout.input.sample_rate_hz / layout.block;
  plan.cells_per_s = 1.0 * layout.block * layout.trials() * layout.input.channels *
                     layout.input.sample_rate_hz / layout.cells.hop;
  plan.batch_bytes = layout.input.sample_bytes() * layout.batch_tiles * kTile;
  plan.pulses = Plan::Pulses{.block_samples = layout.block,
                             .filter_samples = std::llround(support.length),
                             .min_width = width_of(layout.cells.min_level),
                             .max_width = layout.max_width()};
}

}  // namespace

Layout make_layout(const Search& search, const Backend& backend) {
  const auto& pulse = std::get<PulseSearch>(search.detector);
  if (pulse.dm && pulse.waveform) throw SettingError("dm", "and waveform cannot both be searched");
  Layout layout;
  layout.input = search.input;
  const std::int64_t max_width = set_levels(pulse, layout);
  Support support;
  if (pulse.dm) support = set_dms(*pulse.dm, layout);
  if (pulse.waveform) {
    layout.waveform = waveform_samples(*pulse.waveform, search.input.sample_rate_hz);
    const auto length = static_cast<double>(layout.waveform.size());
    support = {0, length - 1, length};
  }
  if (!(support.before + support.after + 256 + layout.max_width() <= kMaxBlockSize)) {
    throw SettingError("dm",
                       fmt::format("smears a pulse over {:.4g} samples, and a block holds at most "
                                   "{}. Use a smaller dm or a narrower band",
                                   support.length, kMaxBlockSize));
  }
  layout.shaped = layout.filtered() || !search.ignore.empty() || !search.input.format.complex;
  layout.plan.frame_samples =
      std::max<std::int64_t>({kLeastFrame, max_width, std::llround(support.length)});
  set_blocks(pulse, support, layout);
  set_timing(support, layout);
  set_batches(backend, layout);
  set_plan(support, layout);
  return layout;
}

Layout with_memory_checked(Layout layout, const Backend& backend) {
  MemoryNeed need = backend.kind == BackendKind::cuda ? cuda::pulse_memory(layout, backend.device)
                                                      : cpu::pulse_memory(layout, backend.threads);
  // Beside the back end: each slice that waits for its floor, and the tables of a waveform.
  need.host_bytes +=
      Series::bytes(layout) +
      sizeof(TileNoise) * layout.input.channels * (layout.warm_slices + layout.slice_tiles) +
      (layout.waveform.empty() ? 0 : 24 * layout.block + 128 * layout.waveform.size());
  if (const auto shortage = memory_shortage(need, backend)) {
    const Plan::Pulses& sizes = *layout.plan.pulses;
    const bool block_was_set = layout.filtered() && layout.block > 8 * layout.plan.frame_samples;
    throw SettingError(
        block_was_set ? "block-size"
                      : cause_of_size(layout, static_cast<double>(sizes.filter_samples)),
        fmt::format("makes frames of {} samples and blocks of {}, and the search {}.\n  Use a "
                    "shorter filter, a smaller max-width or fewer channels.",
                    layout.plan.frame_samples, layout.block, *shortage));
  }
  layout.plan.host_bytes = need.host_bytes;
  layout.plan.device_bytes = need.device_bytes;
  return layout;
}

}  // namespace chirpd::dsp::pulse
