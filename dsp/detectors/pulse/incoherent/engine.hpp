#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/pulse/incoherent/design.hpp"
#include "dsp/detectors/pulse/incoherent/repeaters.hpp"
#include "dsp/detectors/pulse/incoherent/steps.hpp"
#include "dsp/front/intake.hpp"

namespace chirpd::dsp::incoherent {

using Step =
    std::variant<SumPowers, MarkLoud, MeasureSlices, FindLevels, FindFlashes, FollowFlashes,
                 SumParts, FindCommon, Clean, Halve, ProbeNoise, TrimParts, GateParts, FindPeaks>;

/// A back end. Its work is done in the order given, and only reading waits for it.
class Engine : public front::Intake {
 public:
  [[nodiscard]] virtual const Arrays& arrays() = 0;

  /// Turns uploaded samples into powers. A spectrum whose channels are all equal is a lost one.
  virtual void detect(std::int64_t first, int count) = 0;
  virtual void run(const Step& step, int width, int height) = 0;
  virtual void add_rows(const RowSums& sums) = 0;
  /// Sets the first `bytes` of `rows` rows, which are `pitch` bytes apart.
  virtual void fill(void* first, int value, std::size_t bytes, std::size_t pitch, int rows) = 0;
  /// One of the held blocks, in memory that the host may change. Ask once after each Clean.
  [[nodiscard]] virtual Residual* residuals(int held_block) = 0;

  template <class T>
  void read(std::span<T> to, const T* from) {
    copy(to.data(), from, to.size_bytes(), true);
  }
  template <class T>
  void write(T* to, std::span<const T> from) {
    copy(to, from.data(), from.size_bytes(), false);
  }

 protected:
  virtual void copy(void* to, const void* from, std::size_t bytes, bool waits) = 0;
};

/// With the trees and layouts in place. Keeps the reference to `design`.
[[nodiscard]] std::unique_ptr<Engine> make_engine(const Design& design, const Backend& backend);

/// The DM transform of one chunk of a tier's trials, into the first of Arrays::outer_rows.
void transform(Engine& engine, const Tier& tier, int chunk, std::int64_t block);

/// After that, the rows of the parts of the band.
void transform_parts(Engine& engine, const Tier& tier, int chunk);

/// Where a block starts in a tier's ring.
[[nodiscard]] int ring_position(const Arrays& arrays, int shift, std::int64_t block);

}  // namespace chirpd::dsp::incoherent

namespace chirpd::dsp::cpu {
[[nodiscard]] std::unique_ptr<incoherent::Engine> make_incoherent_engine(
    const incoherent::Design& design, int threads);
}

namespace chirpd::dsp::cuda {
[[nodiscard]] std::unique_ptr<incoherent::Engine> make_incoherent_engine(
    const incoherent::Design& design, int device);
/// That the GPU has the shared memory for.
[[nodiscard]] int longest_sub_band_frame(int device);
}  // namespace chirpd::dsp::cuda
