#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/chirp/phase.hpp"

namespace chirpd::dsp::cpu {

/// Of a screen's transform of a power of two, whose later passes all have radix 4.
constexpr int first_radix(int points) {
  return std::countr_zero(static_cast<unsigned>(points)) % 2 == 1 ? 2 : 4;
}

/// Finds the highest power of several trials of one frame at once, a trial in each vector lane.
/// Nearly every trial has nothing over the threshold, and this shows it sooner than Fft::power
/// does: no lane meets another, the bins need no order, and no spectrum is written.
/// Threads may share one, each with `chirps` and `work` of its own.
class BankScreen {
 public:
  static constexpr int kMostTrials = 16;
  using Powers = std::array<float, kMostTrials>;

  /// A result falls short of Fft::power's by less than this share of it.
  static constexpr float kTolerance = 0.01F;

  /// Trials at once: the floats in this processor's widest vector.
  [[nodiscard]] static int trials();

  /// Whether `bins` is a power of two, and short enough for all the lanes to stay cached.
  [[nodiscard]] static bool suits(int bins);

  [[nodiscard]] static std::int64_t chirp_floats(int bins) { return (bins + 2L) * trials(); }
  [[nodiscard]] static std::int64_t work_floats(int bins) { return 2L * bins * trials(); }

  /// Takes a length that suits().
  explicit BankScreen(int bins);

  /// Takes up to trials() steps. `chirps` is aligned, as is `work` below.
  void fill_chirps(std::span<const chirp::PhaseStep> steps, float* chirps) const;

  /// In the order of the steps.
  [[nodiscard]] Powers highest(Planar frame, const float* chirps, float* work) const;

 private:
  int bins_;
  std::vector<float> twiddles_;  ///< [block, depth first][w, w², w³][re, im]
};

/// The same for one trial, with neighbouring samples in the lanes. It has to transpose once, but
/// needs a fraction of the cache, which suits long frames.
class TrialScreen {
 public:
  /// Whether `bins` is a power of two that this is quicker for than Fft::power.
  [[nodiscard]] static bool suits(int bins);
  [[nodiscard]] static std::size_t table_bytes(int bins) { return 12UL * bins; }

  /// Takes a power of two from 512 up.
  explicit TrialScreen(int bins);

  /// `work` is 2 · bins aligned floats.
  [[nodiscard]] float highest(Planar frame, Planar chirp, float* work) const;

  struct Tables {
    std::vector<float> along;   ///< As BankScreen's, for the transform within each lane,
    Floats between;             ///< then [lanes of points][lane][re, im][point],
    std::vector<float> across;  ///< and as BankScreen's for the one across the lanes.
  };

 private:
  int bins_;
  Tables tables_;
};

}  // namespace chirpd::dsp::cpu
