#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/chirp/rules.hpp"
#include "dsp/front/noise_model.hpp"

namespace chirpd::dsp::chirp {

/// Positions count the samples uploaded so far. The back end keeps the latest
/// ChirpDesign::staging_samples of them in a circular buffer.
struct Batch {
  std::int64_t position = 0;    ///< Of the first frame.
  noise::Run run;               ///< May have no frames.
  std::int64_t count_from = 0;  ///< Non-finite samples are counted from here,
  std::int64_t count_to = 0;    ///< up to here.
};

struct FrameResult {
  int peaks;
  std::uint32_t lost;  ///< Candidates and peaks that did not fit.
  float threshold;
};

/// Valid until the engine's next call.
struct BatchResult {
  std::span<const FrameResult> frames;
  const Peak* peaks = nullptr;      ///< [frame][Rules::max_peaks], the strongest first.
  const float* outlines = nullptr;  ///< [group that the run completes][Grid::outline_cells]
  std::uint64_t nonfinite = 0;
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

/// All of the chirp detector's work on samples and cells, which each back end does its own way.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Copies samples to byte `offset` of the circular buffer. They do not cross its end, and stay
  /// as they are until await_uploads().
  virtual void upload(std::size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void await_uploads() = 0;

  /// At most ChirpDesign::depth batches may be started and not collected.
  virtual void start(const Batch& batch) = 0;
  /// Waits for the oldest batch.
  virtual BatchResult collect(const Batch& batch) = 0;

  /// A gain for each bin, applied with the whitening. Only while no batch is running.
  virtual void set_mask(std::span<const float> mask) = 0;

  /// The last frame of `run`, which is the latest one started.
  virtual LatestBands latest_bands(const noise::Run& run) = 0;
  /// All of its frames, for pictures, which read the model's frame_peak, shape and frames.
  [[nodiscard]] virtual picture::Frames frames(const noise::Run& run) = 0;
};

}  // namespace chirpd::dsp::chirp
