#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/arena.hpp"
#include "dsp/detectors/chirp/cuda/packing_kernels.hpp"
#include "dsp/detectors/chirp/design.hpp"

namespace chirpd::dsp::cuda {

inline constexpr int kMostScreenBins = kScreenSplit * kMostOnePassLength;

/// The shape that misses no cell of a frame of `bins`, which is at most kMostScreenBins,
/// or kMostSummedLength with several channels.
[[nodiscard]] ScreenShape screen_shape(int bins, int offsets, int channels = 1);

/// The shape with which a search of noise ends soonest; empty if that is without a screen. `fused`
/// says whether the marked rows go to the fused kernel, and not through cuFFT.
[[nodiscard]] std::optional<ScreenShape> choose_screen(const chirp::ChirpDesign& design,
                                                       bool fused);

/// Sifts a bank's rows in half precision, so that few are left to search in single precision.
class Screen {
 public:
  /// Takes its memory from the arena.
  Screen(const ScreenShape& shape, std::span<const chirp::PhaseStep> steps, chirp::TrialRange slow,
         int most_frames, int device, Arena& arena);

  /// Once the arena's memory is real.
  void attach(cudaStream_t stream);

  /// Sets `marks`, which is [frame][trial], to 0 for the rows in which no cell reaches the frame's
  /// cutoff, and to 1 for the others and for a few more. With a `whitening`, the bank's frames have
  /// a fused length and are still its spectra.
  void mark(const BankView& bank, int frames, const FrameGate* gates, std::uint8_t* marks,
            const Whitening* whitening = nullptr) const;

 private:
  std::vector<ScreenProbe> probes_;
  ScreenView view_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace chirpd::dsp::cuda
