#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/detectors/chirp/cuda/bank_view.hpp"

// The search in half precision on the tensor cores, which only marks the rows that may hold a
// candidate. A row is one trial of one frame. See docs/gpu-chirps.md.
namespace chirpd::dsp::cuda {

inline constexpr int kLeastScreenLength = 256;
inline constexpr int kMostOnePassLength = 16384;
/// The powers of several channels are added in registers, which longer transforms do not leave.
inline constexpr int kMostSummedLength = 8192;
/// Two passes split a transform into this many, of a length that one pass can take.
inline constexpr int kScreenSplit = 256;

/// Frames are scaled so that this is their limit. The norm of one channel is then under 16, and no
/// sum of 2^22 samples passes 32768, which half precision still holds. That of several is under 32.
inline constexpr float kScaledLimit = 32;

/// Transforms of this length that a block runs side by side.
[[nodiscard]] constexpr int block_probes(int length) { return length < 8192 ? 8192 / length : 1; }

/// The size of a screen's transforms, and what it allows for. Amplitudes are roots of SNRs.
struct ScreenShape {
  int length = 0;   ///< A power of two, to which frames are padded.
  int offsets = 0;  ///< Transforms for each row, on frequency grids that interleave.
  float reach = 0;  ///< The share of a cell's amplitude that the screen is sure to see,
  float error = 0;  ///< less this many times the frame's norm.
  /// Signals with this many times the cutoff over the noise, as a mean of the frame's cells, show
  /// in most trials.
  float crowding = INFINITY;
  int channels = 1;

  /// A row is marked from this amplitude up. 0 means that the screen would mark nearly all of the
  /// frame's rows, or that half precision could not carry it.
  [[nodiscard]] CHIRPD_HOST_DEVICE float limit(float cutoff, float norm) const {
    const float amplitude = reach * sqrtf(cutoff) - error * norm;
    const bool crowded = norm * norm > 1 + larger(crowding * cutoff, 0.5F);
    return amplitude > norm + norm / sqrtf(static_cast<float>(channels)) && !crowded ? amplitude
                                                                                     : 0;
  }
};

/// One transform of every frame. Sample n of a frame of N is turned back by
/// step · (n - N / 2)² + tone · n.
struct ScreenProbe {
  chirp::PhaseStep step = 0;
  chirp::PhaseStep tone = 0;
  int trial = 0;
  int version = 0;  ///< 0 for BankView::frames, and 1 for BankView::notched.
};

/// A view of device memory. Four samples in half precision make a uint4. A packed row of L samples
/// is L / 256 tiles, and tile t has sample t + L / 256 · (row + 16 · column).
struct ScreenView {
  ScreenShape shape;
  int multiprocessors = 0;
  /// By version. Of each there is an even number, with the last one repeated if need be.
  ScreenProbe* probes = nullptr;
  int probe_count = 0;
  float* scales = nullptr;  ///< [version][frame]. 0 for a frame that is not screened.
  uint4* packed = nullptr;  ///< [version][frame][channel][sample / 4]
  uint4* split = nullptr;   ///< [row][sample / 4], between two passes.
  int split_rows = 0;
};

/// Whether this build has the kernels for the current GPU, which needs compute capability 8.0.
[[nodiscard]] bool can_screen();

/// Marks the rows of the packed frames in which a cell may reach the frame's cutoff. `marks` is
/// [frame][trial].
void launch_screen(const ScreenView& screen, const BankView& bank, int frames, std::uint8_t* marks,
                   cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
