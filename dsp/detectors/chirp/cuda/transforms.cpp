#include "dsp/detectors/chirp/cuda/transforms.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/cuda/chain_kernels.hpp"
#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"

namespace chirpd::dsp::cuda {

Transforms::Transforms(const chirp::ChirpDesign& design, int device, Arena& arena)
    : design_(design), multiprocessors_(multiprocessors(device)) {
  const bool fuses = is_fused_length(design.bins) && fused_length_fits(design.bins, device);
  if (const auto shape = choose_screen(design, fuses);
      shape && !general_path_only() && can_screen()) {
    screen_.emplace(*shape, design.phase_steps, design.rules.slow, design.batch_frames, device,
                    arena);
  }
  if (fuses) return;
  const std::int64_t channels = design.input.channels;
  const std::int64_t values = channels * design.bins;
  // A plan runs on all of its rows, however few there are. This many fill any GPU.
  plan_frames_ =
      static_cast<int>(std::clamp<std::int64_t>((1 << 22) / values, 1, design.batch_frames));
  const int chunk_rows =
      Chain::chunk_rows(values, std::int64_t{design.batch_frames} * design.rules.trials);

  std::size_t work_bytes = 0;
  for (const int rows : {plan_frames_, chunk_rows}) {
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
  chain_.emplace(design.bins, design.input.channels, chunk_rows, work_bytes, arena);
  frame_work_area_ = arena.take<std::byte>(static_cast<std::int64_t>(work_bytes));
}

std::int64_t Transforms::frame_rows() const {
  return std::int64_t{round_up(design_.batch_frames, plan_frames_)} * design_.input.channels;
}

std::size_t Transforms::hidden_bytes() const {
  // For a convolution, each of the two plans keeps a chirp and its transform, of up to four times
  // the length.
  return fused() || is_fast_length(design_.bins) ? 0 : 10 * sizeof(float2) * design_.bins;
}

void Transforms::attach(cudaStream_t stream, cudaStream_t frame_stream) {
  frame_stream_ = frame_stream != nullptr ? frame_stream : stream;
  stream_ = stream;
  if (screen_) screen_->attach(stream);
  if (fused()) return;
  const std::int64_t channels = design_.input.channels;
  frame_plan_.emplace(design_.bins, plan_frames_ * channels, frame_work_area_, frame_stream_);
  chain_->attach();
}

void Transforms::transform(float2* frames, int count, bool inverse) const {
  const std::int64_t channels = design_.input.channels;
  if (fused())
    return launch_fused_transform(frames, design_.bins, count * channels, inverse, frame_stream_);
  for (int frame = 0; frame < count; frame += plan_frames_) {
    float2* rows = frames + frame * channels * design_.bins;
    inverse ? frame_plan_->inverse(rows) : frame_plan_->forward(rows);
  }
}

void Transforms::whiten(const Whitening& whitening) const {
  if (screen_ && fused()) return;
  launch_whitening(whitening, frame_stream_);
  transform(whitening.spectra, whitening.run.frames, true);
  if (whitening.notched != nullptr) transform(whitening.notched, whitening.run.frames, true);
}

Shortlist Transforms::take_shortlist(Arena& device, Arena& pinned) const {
  if (!screen_) return {};
  const std::int64_t rows = std::int64_t{design_.batch_frames} * design_.rules.trials;
  if (fused()) return {device.take<std::uint8_t>(rows)};
  return {device.take<std::uint8_t>(rows), device.take<std::uint32_t>(rows),
          device.take<std::uint32_t>(1), pinned.take<std::uint32_t>(1)};
}

void Transforms::screen(const Whitening& whitening, const BankView& bank, const FrameGate* gates,
                        const Shortlist& list) const {
  if (!screen_) return;
  const int frames = whitening.run.frames;
  screen_->mark(bank, frames, gates, list.marks, fused() ? &whitening : nullptr);
  if (fused()) return;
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
  if (fused()) return launch_fused_search(left, frames, sink, multiprocessors_, stream_);
  const std::int64_t total =
      list.rows != nullptr ? *list.pinned_count : std::int64_t{frames} * bank.trials;
  chain_->search(left, total, sink, stream_);
}

}  // namespace chirpd::dsp::cuda
