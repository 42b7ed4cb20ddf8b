#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "dsp/core/memory.hpp"
#include "dsp/core/picture_hold.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/burst/design.hpp"
#include "dsp/front/intake.hpp"

namespace chirpd::dsp::burst {

/// Consecutive stretches of frames, of which those from `end` on do not exist.
struct Stretches {
  std::int64_t first = 0;  ///< A frame.
  int frames_each = kEpochFrames;
  int count = 0;
  std::int64_t end = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t start_of(int index) const {
    return first + std::int64_t{index} * frames_each;
  }
};

/// The most stretches of one call.
[[nodiscard]] inline int most_stretches(const BurstDesign& design) {
  return larger(design.most_epochs, kWarmFrames / kTileFrames);
}

/// All of the burst detector's work on samples and cells, which each back end does its own way.
/// Frames count from the latest break.
class Engine : public front::Intake {
 public:
  /// Makes the spectra of the batch's frames.
  virtual void transform(const front::Batch& batch) = 0;
  /// In all batches so far.
  [[nodiscard]] virtual std::uint64_t nonfinite() = 0;
  /// The mean power of each stretch's live frames, as [stretch][channel][column]. 0 if it has none.
  /// Valid until the next call.
  [[nodiscard]] virtual std::span<const float> average(const Stretches& stretches) = 0;
  /// How many frames each of those means is of, as [stretch][channel].
  [[nodiscard]] virtual const float* live_frames() const = 0;

  /// Whitens and searches whole epochs. `floors` is [epoch][channel][bin], and 0 for a dead
  /// channel. At most BurstDesign::depth searches may be started and not collected.
  virtual void start(const Stretches& epochs, std::span<const float> floors,
                     std::span<const Gate> gates) = 0;
  /// Waits for the oldest search, whose frames are then in rows().
  virtual void collect() = 0;
  [[nodiscard]] virtual Rows rows() const = 0;

  /// For pictures, of frames that the latest search covers.
  [[nodiscard]] virtual picture::Frames frames(const noise::Run& run) = 0;
};

}  // namespace chirpd::dsp::burst

namespace chirpd::dsp::cpu {
[[nodiscard]] MemoryNeed burst_memory(const burst::BurstDesign& design, int threads);
/// Keeps the reference.
[[nodiscard]] std::unique_ptr<burst::Engine> make_burst_engine(const burst::BurstDesign& design,
                                                               int threads);
}  // namespace chirpd::dsp::cpu

namespace chirpd::dsp::cuda {
[[nodiscard]] MemoryNeed burst_memory(const burst::BurstDesign& design, int device);
/// Keeps the reference.
[[nodiscard]] std::unique_ptr<burst::Engine> make_burst_engine(const burst::BurstDesign& design,
                                                               int device);
}  // namespace chirpd::dsp::cuda
