#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "dsp/core/arena.hpp"
#include "dsp/cpu/fft.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/front/framing.hpp"

namespace chirpd::dsp::cpu {

/// One worker's arrays.
struct Scratch {
  /// `least_fft_floats` is for a detector that has transforms of its own.
  Scratch(int bins, Arena& arena, std::int64_t least_fft_floats = 0)
      : fft(arena.take<float>(larger(Fft::scratch_floats(bins), least_fft_floats))),
        power(arena.take<float>(padded(bins))) {}

  float* fft;
  float* power;
};

/// Turns raw samples into windowed frames of white noise with a known level, and keeps the noise
/// model that this takes.
class Conditioner {
 public:
  /// Keeps the reference to `framing`. The arena's memory starts as zeros. With 2 `versions`, each
  /// frame is also whitened without its lasting lines.
  Conditioner(const front::Framing& framing, int versions, Arena& arena);

  void fill_window();
  void set_mask(std::span<const float> mask);
  void upload(std::size_t offset, std::span<const std::byte> bytes);

  [[nodiscard]] std::uint64_t count_nonfinite(const front::Batch& batch) const;
  /// Leaves each frame as its spectrum, and calls `then(index, channel, scratch)` for it.
  void transform(const front::Batch& batch, const Fft& fft, ThreadPool& pool,
                 std::span<const Scratch> scratch,
                 const std::function<void(int, int, const Scratch&)>& then);
  /// Transforms, whitens and transforms back.
  void condition(const front::Batch& batch, const Fft& fft, ThreadPool& pool,
                 std::span<const Scratch> scratch);

  [[nodiscard]] Planar frame(int index, int channel, bool notched = false) const;
  [[nodiscard]] const noise::Model& model() const { return model_; }

 private:
  void convert(const front::Batch& batch, int index, int channel) const;
  void measure_gain(const noise::Run& run, int index, int channel, const Scratch& scratch) const;
  void measure_level(const noise::Run& run, int index, int channel, const Scratch& scratch) const;
  void measure_contrast(const noise::Run& run, int index, int channel) const;
  void whiten_spectrum(const noise::Run& run, int index, int channel, bool notched,
                       const Scratch& scratch) const;

  const front::Framing& framing_;
  int versions_;
  noise::Model model_;
  std::byte* staging_;
  float* frames_;
  float* window_;
  float* mask_;
};

}  // namespace chirpd::dsp::cpu
