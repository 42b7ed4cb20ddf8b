#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/chirp/phase.hpp"

namespace chirpd::dsp::cpu {

/// Finds the highest power of several trials of one frame at once, a trial in each vector lane.
/// Nearly every trial has nothing over the threshold, and this shows it sooner than Fft::power
/// does: no lane meets another, the bins need no order, no spectrum is written, and bins that add
/// up to less than a floor are never told apart.
/// Threads may share one, each with `chirps` and `work` of its own.
class BankScreen {
 public:
  static constexpr int kMostTrials = 16;
  using Powers = std::array<float, kMostTrials>;

  /// Rounding makes a power, or a sum of powers, fall short of Fft::power's by less than this
  /// share.
  static constexpr float kTolerance = 0.01F;

  /// Trials at once: the floats in this processor's widest vector.
  [[nodiscard]] static int trials();

  /// Whether `bins` is a power of two, and short enough for all the lanes to stay cached.
  [[nodiscard]] static bool suits(int bins);

  [[nodiscard]] static std::int64_t chirp_floats(int bins) { return (bins + 32L) * trials(); }
  [[nodiscard]] static std::int64_t work_floats(int bins) { return 2 * (bins + 16L) * trials(); }

  /// Takes a length that suits().
  explicit BankScreen(int bins);

  /// Takes up to trials() steps. `chirps` is aligned, as is `work` below.
  void fill_chirps(std::span<const chirp::PhaseStep> steps, float* chirps) const;

  /// In the order of the steps. One that is under `floor` may come out lower still.
  [[nodiscard]] Powers highest(Planar frame, const float* chirps, float* work, float floor) const;

 private:
  int bins_;
  std::vector<float> twiddles_;  ///< [block][power of w, from 0 to 7][re, im]
};

/// The same for one trial, with neighbouring samples in the lanes. It has to transpose once, but
/// needs a fraction of the cache, which suits long frames.
class TrialScreen {
 public:
  /// Whether `bins` is a power of two that this is quicker for than Fft::power.
  [[nodiscard]] static bool suits(int bins);
  [[nodiscard]] static std::size_t table_bytes(int bins) {
    return 24UL * bins / BankScreen::trials();
  }
  [[nodiscard]] static std::int64_t work_floats(int bins) {
    return 2 * (bins + 8L * BankScreen::kMostTrials);
  }

  /// Takes a power of two from 512 up.
  explicit TrialScreen(int bins);

  /// As BankScreen's.
  [[nodiscard]] float highest(Planar frame, Planar chirp, float* work, float floor) const;

  struct Tables {
    std::vector<float> along;  ///< As BankScreen's, for the transform within each lane.
    Floats across;             ///< [halving twiddle, w][lanes of points][re, im][point]
  };

 private:
  int bins_;
  Tables tables_;
};

}  // namespace chirpd::dsp::cpu
