#include "dsp/detectors/chirp/cuda/screen.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

constexpr double kHalfRounding = 0x1p-11;
constexpr int kMostScreenOffsets = 4;
constexpr int kMostScreenChannels = 64;

// Times for one point, in units of the screen's at up to 8192 points, as on an H100.
constexpr double kLongestPassCost = 1.7;
constexpr double kTwoPassCost = 4;
constexpr double kPackingCost = 9;
constexpr double kFusedCost = 2.5;
constexpr double kFastCufftCost = 14;
constexpr double kSlowCufftCost = 80;

/// For one frame of noise, with its marked rows at `row_cost` each.
double screened_cost(const chirp::ChirpDesign& design, const ScreenShape& shape, double row_cost) {
  const double limit = shape.limit(design.rules.threshold, 1);
  const double marked = std::min(
      1.0, std::exp(log_tail(limit * limit, shape.channels)) * shape.length * shape.offsets);
  const double point_cost = shape.length > kMostOnePassLength    ? kTwoPassCost
                            : shape.length == kMostOnePassLength ? kLongestPassCost
                                                                 : 1;
  const int probes = round_up(design.rules.trials * shape.offsets, block_probes(shape.length));
  return shape.length * (probes * point_cost + design.versions() * kPackingCost) +
         marked * design.rules.trials * row_cost;
}

}  // namespace

ScreenShape screen_shape(int bins, int offsets, int channels) {
  int length = std::max(static_cast<int>(std::bit_ceil(1U * bins)), kLeastScreenLength);
  if (length > kMostOnePassLength) length = std::max(length, kScreenSplit * kLeastScreenLength);
  // Between the points of a finer grid, a spectrum of N samples falls from its top no faster than
  // cos(π · (N - 1) · cycles a sample).
  const double grid = 1.0 * length * offsets;
  const double between =
      length % bins == 0 ? 1 : std::cos(std::numbers::pi * (bins - 1) / (2 * grid));
  // On its way to a cell of up to 4096 points, a sample meets at most 24 roundings. If they all
  // point one way, they add up to that many of Σ|x|, which is at most √N times the norm. Frames
  // of more values keep that figure, which is hundreds of times what their roundings come to at
  // random, and the share of the amplitude covers those that follow a signal, and the sum over
  // channels.
  const double values = std::min(bins * channels, 4096);
  return {.length = length,
          .offsets = offsets,
          .reach = static_cast<float>(between - (63 + channels) * kHalfRounding),
          .error = static_cast<float>(24 * kHalfRounding * std::sqrt(values / channels)),
          .channels = channels};
}

std::optional<ScreenShape> choose_screen(const chirp::ChirpDesign& design, bool fused) {
  const int channels = design.input.channels;
  if (channels > kMostScreenChannels ||
      design.bins > (channels > 1 ? kMostSummedLength : kMostScreenBins))
    return std::nullopt;
  const double row_cost = design.bins * (fused                         ? kFusedCost
                                         : is_fast_length(design.bins) ? kFastCufftCost
                                                                       : kSlowCufftCost);
  std::optional<ScreenShape> best;
  double least = 0.8 * row_cost * design.rules.trials;  // Signals will take some of the gain.
  for (int offsets = 1; offsets <= kMostScreenOffsets; ++offsets) {
    const ScreenShape shape = screen_shape(design.bins, offsets, channels);
    if (const double cost = screened_cost(design, shape, row_cost); cost < least) {
      least = cost;
      best = shape;
    }
  }
  // The worst trial spreads a signal over the bank's span and its own width. Only beside the fused
  // kernel does the screen cost enough to be left out for that.
  const double spread = design.rate_units.back() - design.rate_units.front() + 128;
  if (best && fused) best->crowding = static_cast<float>(spread / (2 * design.bins));
  return best;
}

Screen::Screen(const ScreenShape& shape, std::span<const chirp::PhaseStep> steps,
               chirp::TrialRange slow, int most_frames, int device, Arena& arena) {
  const chirp::PhaseStep tone = ~chirp::PhaseStep{0} / shape.length / shape.offsets;
  for (int version = 0; version < 2; ++version) {
    for (int trial = 0; trial < std::ssize(steps); ++trial) {
      if (slow.excludes(trial) != (version == 1)) continue;
      for (int offset = 0; offset < shape.offsets; ++offset)
        probes_.push_back({steps[trial], tone * offset, trial, version});
    }
    if (probes_.size() % 2 != 0) probes_.push_back(probes_.back());
  }
  const std::int64_t rows = std::int64_t{most_frames} * (probes_.back().version + 1);
  view_.shape = shape;
  view_.multiprocessors = multiprocessors(device);
  view_.probe_count = static_cast<int>(probes_.size());
  view_.probes = arena.take<ScreenProbe>(view_.probe_count);
  view_.scales = arena.take<float>(rows);
  view_.packed = arena.take<uint4>(rows * shape.channels * shape.length / 4);
  if (shape.length <= kMostOnePassLength) return;
  // A megabyte for each multiprocessor gives every launch several blocks for each.
  const std::int64_t points = std::int64_t{std::bit_ceil(1U * view_.multiprocessors)} << 18;
  view_.split_rows = static_cast<int>(std::clamp<std::int64_t>(
      points / shape.length, 1, std::int64_t{most_frames} * view_.probe_count));
  view_.split = arena.take<uint4>(std::int64_t{view_.split_rows} * shape.length / 4);
}

void Screen::attach(cudaStream_t stream) {
  stream_ = stream;
  copy_now(view_.probes, probes_.data(), probes_.size() * sizeof(ScreenProbe), stream);
}

void Screen::mark(const BankView& bank, int frames, const FrameGate* gates, std::uint8_t* marks,
                  const Whitening* whitening) const {
  const Packing packing{view_, bank, frames, gates, marks};
  whitening != nullptr ? launch_fused_packing(*whitening, packing, stream_)
                       : launch_packing(packing, stream_);
  launch_screen(view_, bank, frames, marks, stream_);
}

}  // namespace chirpd::dsp::cuda
