#pragma once

#include <cstdint>

#include "dsp/detectors/pulse/cuda/search_kernels.hpp"

/// Transforms every row in half precision on the tensor cores, and marks those in which a window
/// may reach its threshold. See docs/gpu-pulses-radar.md.
namespace chirpd::dsp::cuda {

/// A view of device memory.
struct PulseScreen {
  static constexpr int kSize = 4096;
  /// Windows of 8 samples stand for the narrower ones too.
  static constexpr int kFirstLevel = 3;
  static constexpr int kLevels = 9;

  struct Block {
    float limits[kLevels];  ///< For its scaled sums.
    bool screened;          ///< Else all of its rows are marked.
  };

  uint4* packed = nullptr;  ///< [block of the batch][channel][kSize / 4], as tiles.
  Block* blocks = nullptr;
  std::uint8_t* marks = nullptr;  ///< [block of the batch][trial]
};

/// Whether the current GPU has the tensor cores for it.
[[nodiscard]] bool can_screen_pulses();

/// For all the `rows` of a batch.
void launch_pulse_screen(const PulseScreen& screen, const PulseBank& bank, PulseRows rows,
                         const pulse::Gate* gates, int multiprocessors, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
