#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dsp/core/memory.hpp"
#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/chirp/drift/design.hpp"
#include "dsp/detectors/chirp/drift/spectra.hpp"
#include "dsp/front/intake.hpp"

namespace chirpd::dsp::drift {

/// One round of the search of one plane.
struct Round {
  int number = 0;
  float threshold = 0;
  float knee = 0;
  std::span<const Footprint> taken{};
};

struct RoundResult {
  std::vector<Hit> hits;              ///< In any order.
  std::vector<std::uint8_t> reached;  ///< [plane][tile], as in TreeSearch.
};

/// All of the work on samples and cells. What a call returns is complete.
class Engine : public front::Intake {
 public:
  /// A gain for each bin, or each channel of a spectrum.
  virtual void set_mask(std::span<const float> mask) = 0;

  /// Whitens or decodes the frames, and returns the count of non-finite samples.
  virtual std::uint64_t prepare(const front::Batch& batch) = 0;
  /// Copies a frame of the latest batch into the ring.
  virtual void keep(int frame, int slot) = 0;

  // One of these begins a block's search.
  virtual void open_voltages(const Block& block, std::span<const RowScale> rows) = 0;
  virtual std::vector<Moments> open_spectra(const Block& block) = 0;

  /// Makes it the plane that the next calls work on. `taps` are those of a Smear.
  virtual void select(int plane, std::span<const float> taps) = 0;
  virtual void sum(const Round& round) = 0;
  virtual void cut(std::span<const Path> paths, float* strips) = 0;
  /// Of all planes since the last call.
  virtual const RoundResult& end_round() = 0;

  // Views of the back end's memory, which fetch() reads.
  [[nodiscard]] virtual picture::Frames frames(const noise::Run& run) = 0;
  [[nodiscard]] virtual picture::Maps spectra() = 0;    ///< The latest batch.
  [[nodiscard]] virtual const float* deviations() = 0;  ///< Of the open block's channels.
  virtual void fetch(void* to, const void* from, std::size_t bytes) = 0;
};

}  // namespace chirpd::dsp::drift

// An engine keeps the reference to its design.

namespace chirpd::dsp::cpu {
[[nodiscard]] MemoryNeed drift_memory(const drift::DriftDesign& design, int threads);
[[nodiscard]] std::unique_ptr<drift::Engine> make_drift_engine(const drift::DriftDesign& design,
                                                               int threads);
}  // namespace chirpd::dsp::cpu

namespace chirpd::dsp::cuda {
[[nodiscard]] MemoryNeed drift_memory(const drift::DriftDesign& design, int device);
[[nodiscard]] std::unique_ptr<drift::Engine> make_drift_engine(const drift::DriftDesign& design,
                                                               int device);
}  // namespace chirpd::dsp::cuda
