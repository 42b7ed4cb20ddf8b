#include "dsp/detectors/pulse/cuda/blocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "dsp/cuda/fused_transform.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/pulse/filters.hpp"

namespace chirpd::dsp::cuda {
namespace {

/// Packing a block costs as much as searching a few trials.
constexpr int kLeastScreenedTrials = 16;

}  // namespace

PulseBlocks::PulseBlocks(const pulse::PulseDesign& design, int device, Arena& arena)
    : design_(design), multiprocessors_(multiprocessors(device)) {
  const int size = design.block;
  if (design.filtered()) {
    way_ = pulse_block_fits(size, device)                      ? Way::fused
           : size > kPartSize && size <= kMaxRadix * kPartSize ? Way::two_pass
                                                               : Way::cufft;
    if (way_ == Way::two_pass) clusters_ = resident_pulse_clusters(size / kPartSize, device);
    if (clusters_ > 0) way_ = Way::clustered;
    forward_by_cufft_ = !is_fused_length(size) || !fused_length_fits(size, device);
  }
  // A few milliseconds a launch on any GPU, and less where its points have to be kept.
  const std::int64_t values = std::int64_t{size} * design.input.channels;
  const std::int64_t launch_values = way_ == Way::cufft ? 1 << 24
                                                        : std::int64_t{multiprocessors_}
                                                              << (way_ == Way::two_pass ? 19 : 23);
  launch_rows_ = static_cast<int>(std::clamp<std::int64_t>(
      launch_values / values, 1, std::int64_t{design.batch_blocks} * design.trials()));
  forward_blocks_ =
      static_cast<int>(std::clamp<std::int64_t>((1 << 22) / values, 1, design.batch_blocks));

  adds_.cells = design.cells;
  adds_.slots = arena.take<pulse::Slot>(std::int64_t{design.cells.slots()} * design.batch_blocks);
  for (int stage = 0; stage + 1 < adds_.stages(); ++stage)
    adds_.sums[stage] = arena.take<float>(std::int64_t{launch_rows_} * adds_.stride(stage));
  if (way_ == Way::envelope) return;

  turns_ = arena.take<double>(size);
  dms_ = arena.take<double>(std::ssize(design.dms));
  bank_ = {arena.take<float2>(values * design.ring_blocks),
           turns_,
           dms_,
           size,
           way_ == Way::cufft   ? 1
           : way_ == Way::fused ? size / 2
                                : size / kPartSize,
           design.input.channels,
           design.ring_blocks};
  response_ = arena.take<float2>(size);
  blocks_ = arena.take<float2>(values * forward_blocks_);
  if (way_ == Way::two_pass || way_ == Way::cufft)
    work_ = arena.take<float2>(values * launch_rows_);
  if (size == PulseScreen::kSize && design.trials() >= kLeastScreenedTrials &&
      !general_path_only() && can_screen_pulses()) {
    screen_ = {arena.take<uint4>(values / 4 * design.batch_blocks),
               arena.take<PulseScreen::Block>(design.batch_blocks),
               arena.take<std::uint8_t>(std::int64_t{design.batch_blocks} * design.trials())};
    adds_.marks = screen_.marks;
    adds_.trials = design.trials();
  }
  if (forward_by_cufft_) preparing_area_ = take_work_area({forward_blocks_, 1}, arena);
  if (way_ == Way::cufft) searching_area_ = take_work_area({launch_rows_}, arena);
}

std::byte* PulseBlocks::take_work_area(std::initializer_list<int> rows, Arena& arena) const {
  std::size_t most = 0;
  for (const std::int64_t count : rows) {
    try {
      // Where cuFFT gives no figure, it is short of memory, and its documented worst case says so.
      const std::int64_t transforms = count * design_.input.channels;
      most = std::max(most, CufftPlan::work_bytes(design_.block, transforms)
                                .value_or(8 * sizeof(float2) * transforms * design_.block));
    } catch (const GpuError& error) {
      throw SettingError(
          "block-size",
          fmt::format(
              "{} needs cuFFT, but {}. Install it, use blocks of 4096, or set backend to cpu",
              design_.block, error.what()));
    }
  }
  return arena.take<std::byte>(static_cast<std::int64_t>(most));
}

void PulseBlocks::attach(cudaStream_t preparing, cudaStream_t searching) {
  preparing_ = preparing;
  searching_ = searching;
  if (way_ == Way::envelope) return;
  const auto send = [&](void* to, const auto& values) {
    copy_now(to, values.data(), values.size() * sizeof values[0], preparing);
  };
  send(response_, pulse::block_response(design_));
  send(dms_, design_.dms);
  std::vector<double> turns(design_.block);
  pulse::fill_dispersion_turns(design_, turns);
  if (bank_.radix > 1) {
    const std::vector<double> by_bin = turns;
    for (int bin = 0; bin < design_.block; ++bin) turns[bank_.place_of(bin)] = by_bin[bin];
  }
  send(turns_, turns);

  const std::int64_t channels = design_.input.channels;
  if (forward_by_cufft_) {
    forward_plan_.emplace(design_.block, forward_blocks_ * channels, preparing_area_, preparing);
    single_plan_.emplace(design_.block, channels, preparing_area_, preparing);
  }
  if (way_ == Way::cufft)
    search_plan_.emplace(design_.block, launch_rows_ * channels, searching_area_, searching);
}

void PulseBlocks::transform(const std::optional<CufftPlan>& plan, int blocks) const {
  if (plan) return plan->forward(blocks_);
  launch_fused_transform(blocks_, design_.block, std::int64_t{blocks} * design_.input.channels,
                         false, preparing_);
}

void PulseBlocks::prepare(const SampleRing& ring, pulse::Range blocks, std::int64_t end) const {
  for (std::int64_t first = blocks.first; way_ != Way::envelope && first < blocks.end();
       first += forward_blocks_) {
    const auto count =
        static_cast<int>(std::min<std::int64_t>(forward_blocks_, blocks.end() - first));
    launch_gather_blocks(ring, design_.block_start(first), design_.cells.hop, count, design_.block,
                         design_.lead, end, blocks_, preparing_);
    transform(count == 1 ? single_plan_ : forward_plan_, count);
    launch_store_spectra(blocks_, response_, bank_, {first, count}, preparing_);
  }
}

void PulseBlocks::make_outputs(const PulseRow* rows, int count) const {
  launch_dedisperse(bank_, rows, count, blocks_, preparing_);
  transform(count == 1 ? single_plan_ : forward_plan_, count);
}

void PulseBlocks::search_rows(const SampleRing& ring, PulseRows rows, std::int64_t end,
                              const CoAdds& adds) const {
  switch (way_) {
    case Way::envelope:
      return launch_envelope_co_adds(ring, design_.block_start(rows.batch_first), end, rows, adds,
                                     searching_);
    case Way::fused:
      return launch_fused_pulses(bank_, rows, adds, multiprocessors_, searching_);
    case Way::clustered:
      return launch_clustered_pulses(bank_, rows, adds, clusters_, searching_);
    case Way::two_pass:
      return launch_two_pass_pulses(bank_, rows, work_, adds, multiprocessors_, searching_);
    case Way::cufft:
      launch_dedisperse(bank_, rows, work_, searching_);
      search_plan_->forward(work_);
      return launch_output_co_adds(bank_, rows, work_, adds, searching_);
  }
}

void PulseBlocks::search(const SampleRing& ring, pulse::Range blocks, std::int64_t end,
                         const pulse::Gate* gates, pulse::Trigger* out, unsigned* count) const {
  CoAdds adds = adds_;
  adds.gates = gates;
  if (screen_.marks != nullptr) {
    launch_pulse_screen(screen_, bank_, {blocks.first, 0, blocks.count, 0, design_.trials()}, gates,
                        multiprocessors_, searching_);
  }
  // Launches of even size, with enough blocks in each to be worth making a trial's factors.
  const auto even = [](int total, int most) { return divide_up(total, divide_up(total, most)); };
  const int launch_blocks =
      even(blocks.count, std::min(launch_rows_, std::max(64, launch_rows_ / design_.trials())));
  const int launch_trials = even(design_.trials(), launch_rows_ / launch_blocks);
  for (int first = 0; first < blocks.count; first += launch_blocks) {
    for (int trial = 0; trial < design_.trials(); trial += launch_trials) {
      const PulseRows rows{blocks.first, first, std::min(launch_blocks, blocks.count - first),
                           trial, std::min(launch_trials, design_.trials() - trial)};
      search_rows(ring, rows, end, adds);
      launch_wide_co_adds(rows, adds, searching_);
    }
  }
  launch_collect_triggers(adds, blocks.count, out, count, searching_);
}

}  // namespace chirpd::dsp::cuda
