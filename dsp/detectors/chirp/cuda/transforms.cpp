#include "dsp/detectors/chirp/cuda/transforms.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/cuda/chain_kernels.hpp"
#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"

namespace chirpd::dsp::cuda {

Transforms::Transforms(const chirp::ChirpDesign& design, int device, Arena& arena)
    : design_(design),
      multiprocessors_(multiprocessors(device)),
      fused_(is_fused_length(design.bins) && fused_length_fits(design.bins, device)) {
  if (const auto shape = choose_screen(design, fused_);
      shape && !general_path_only() && can_screen()) {
    screen_.emplace(*shape, design.phase_steps, design.rules.slow, design.batch_frames, device,
                    arena);
  }
  if (fused_) return;
  const std::int64_t channels = design.input.channels;
  const std::int64_t values = channels * design.bins;
  const std::int64_t batch_rows = std::int64_t{design.batch_frames} * design.rules.trials;
  // A plan runs on all of its rows, however few the screen has left. This many fill any GPU, and
  // stay in a large one's cache.
  const std::int64_t plan_rows = std::max<std::int64_t>((1 << 22) / values, 1);
  plan_frames_ = static_cast<int>(std::min<std::int64_t>(plan_rows, design.batch_frames));
  plan_rows_ = static_cast<int>(std::min(plan_rows, batch_rows));

  std::size_t work_bytes = 0;
  for (const int rows : {plan_frames_, plan_rows_}) {
    try {
      const auto bytes = CufftPlan::work_bytes(design.bins, rows * channels);
      possible_ = possible_ && bytes;
      // Where cuFFT gives no figure, its documented worst case.
      work_bytes = std::max(work_bytes, bytes.value_or(8 * sizeof(float2) * rows * values));
    } catch (const GpuError& error) {
      throw SettingError(
          "fft-size", fmt::format("{} needs cuFFT, but {}. Install it, use a power of two from 256 "
                                  "to 4096, or set backend to cpu",
                                  design.bins, error.what()));
    }
  }
  spectra_ = arena.take<float2>(plan_rows_ * values);
  work_area_ = arena.take<std::byte>(static_cast<std::int64_t>(work_bytes));
  frame_work_area_ = arena.take<std::byte>(static_cast<std::int64_t>(work_bytes));
}

std::int64_t Transforms::frame_rows() const {
  return std::int64_t{round_up(design_.batch_frames, plan_frames_)} * design_.input.channels;
}

std::size_t Transforms::hidden_bytes() const {
  // For a convolution, each of the two plans keeps a chirp and its transform, of up to four times
  // the length.
  return fused_ || is_fast_length(design_.bins) ? 0 : 10 * sizeof(float2) * design_.bins;
}

void Transforms::attach(cudaStream_t stream, cudaStream_t frame_stream) {
  frame_stream_ = frame_stream != nullptr ? frame_stream : stream;
  stream_ = stream;
  if (screen_) screen_->attach(stream);
  if (fused_) return;
  const std::int64_t channels = design_.input.channels;
  frame_plan_.emplace(design_.bins, plan_frames_ * channels, frame_work_area_, frame_stream_);
  bank_plan_.emplace(design_.bins, plan_rows_ * channels, work_area_, stream);
}

void Transforms::transform(float2* frames, int count, bool inverse) const {
  const std::int64_t channels = design_.input.channels;
  if (!frame_plan_)
    return launch_fused_transform(frames, design_.bins, count * channels, inverse, frame_stream_);
  for (int frame = 0; frame < count; frame += plan_frames_) {
    float2* rows = frames + frame * channels * design_.bins;
    inverse ? frame_plan_->inverse(rows) : frame_plan_->forward(rows);
  }
}

Shortlist Transforms::take_shortlist(Arena& device, Arena& pinned) const {
  if (!screen_) return {};
  const std::int64_t rows = std::int64_t{design_.batch_frames} * design_.rules.trials;
  if (fused_) return {device.take<std::uint8_t>(rows)};
  return {device.take<std::uint8_t>(rows), device.take<std::uint32_t>(rows),
          device.take<std::uint32_t>(1), pinned.take<std::uint32_t>(1)};
}

void Transforms::screen(const BankView& bank, int frames, const FrameGate* gates,
                        const Shortlist& list) const {
  if (!screen_) return;
  screen_->mark(bank, frames, gates, list.marks);
  if (fused_) return;
  launch_list_rows(list.marks, std::int64_t{frames} * bank.trials, list.rows, list.count, stream_);
  check(cudaMemcpyAsync(list.pinned_count, list.count, sizeof *list.count, cudaMemcpyDeviceToHost,
                        stream_),
        "cudaMemcpyAsync");
}

void Transforms::search(const BankView& bank, int frames, const CandidateSink& sink,
                        const Shortlist& list) const {
  BankView left = bank;
  left.marks = list.marks;
  left.listed_rows = list.rows;
  if (!bank_plan_) return launch_fused_search(left, frames, sink, multiprocessors_, stream_);
  const std::int64_t total =
      list.rows != nullptr ? *list.pinned_count : std::int64_t{frames} * bank.trials;
  for (std::int64_t first = 0; first < total; first += plan_rows_) {
    const std::int64_t rows = std::min<std::int64_t>(plan_rows_, total - first);
    launch_dechirp(left, first, rows, spectra_, stream_);
    bank_plan_->forward(spectra_);
    launch_threshold(left, first, rows, spectra_, sink, stream_);
  }
}

}  // namespace chirpd::dsp::cuda
