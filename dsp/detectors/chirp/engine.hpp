#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/chirp/rules.hpp"
#include "dsp/front/framing.hpp"
#include "dsp/front/intake.hpp"

namespace chirpd::dsp::chirp {

using front::Batch;
using front::LatestBands;

struct FrameResult {
  int peaks;
  std::uint32_t lost;  ///< Candidates and peaks that did not fit.
  float threshold;
};

/// Valid until the engine's next start() or collect(). Any thread may read it.
struct BatchResult {
  std::span<const FrameResult> frames;
  const Peak* peaks = nullptr;      ///< [frame][Rules::max_peaks], the strongest first.
  const float* outlines = nullptr;  ///< [group that the run completes][Grid::outline_cells]
  std::uint64_t nonfinite = 0;
};

/// All of the chirp detector's work on samples and cells, which each back end does its own way.
class Engine : public front::Intake {
 public:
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
