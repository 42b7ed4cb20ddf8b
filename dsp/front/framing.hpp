#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "dsp/core/window.hpp"
#include "dsp/front/noise_model.hpp"

/// What the detectors that search spectra share: frames, their offset, window and transform.
namespace chirpd::dsp::front {

/// How a stream is cut into frames, and those into batches.
struct Framing {
  Input input;
  Window window = Window::hann;
  int bins = 0;
  int hop = 0;
  noise::Grid grid;
  int warm_frames = 0;
  int batch_frames = 0;
  std::int64_t staging_samples = 0;

  [[nodiscard]] double bin_hz() const { return input.sample_rate_hz / bins; }
  /// Samples that this many consecutive frames cover.
  [[nodiscard]] std::int64_t span(std::int64_t frames) const { return (frames - 1) * hop + bins; }
  /// Plan::grid_samples for the noise model, which compares each channel with the others in turn.
  [[nodiscard]] std::int64_t noise_grid_samples() const {
    return std::lcm<std::int64_t>(warm_frames, larger(input.channels - 1, 1)) * hop;
  }
  /// Plan::memory_samples for it: offsets rest on one history, and the shape on the next.
  [[nodiscard]] std::int64_t noise_memory_samples() const {
    return span(warm_frames + 2 * noise::kHistoryGroups * warm_frames / noise::kGroupsPerEpoch);
  }
  /// The scale that makes whitened noise read 1 after an inverse and a forward transform and the
  /// sum over channels.
  [[nodiscard]] float whitening_scale() const {
    return static_cast<float>(1 / (bins * std::sqrt(input.channels)));
  }
};

/// Positions count the samples uploaded so far. The back end keeps the latest
/// Framing::staging_samples of them in a circular buffer.
struct Batch {
  std::int64_t position = 0;    ///< Of the first frame.
  noise::Run run;               ///< May have no frames.
  std::int64_t count_from = 0;  ///< Non-finite samples are counted from here,
  std::int64_t count_to = 0;    ///< up to here.
};

/// The latest frame's floor, as [channel][Grid::band_stride].
struct LatestBands {
  std::vector<float> shape;
  std::vector<noise::Frame> channels;
};

/// `copy(to, from, count)` fetches from the back end's memory.
template <class Copy>
LatestBands read_latest_bands(const noise::Model& m, const noise::Run& run, Copy copy) {
  const std::size_t channels = m.grid.channels;
  const std::size_t floats = channels * m.grid.band_stride;
  LatestBands latest{std::vector<float>(floats), std::vector<noise::Frame>(channels)};

  copy(latest.shape.data(), m.row(m.shape, m.epoch_slot(run.epoch_of(run.frames - 1), 0)), floats);
  copy(latest.channels.data(), m.frames + m.frame_slot(run.first + run.frames - 1, 0), channels);
  return latest;
}

}  // namespace chirpd::dsp::front
