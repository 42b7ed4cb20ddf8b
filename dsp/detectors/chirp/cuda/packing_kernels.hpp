#pragma once

#include <cstdint>

#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"
#include "dsp/detectors/chirp/cuda/screen_kernels.hpp"
#include "dsp/front/cuda/condition_kernels.hpp"

// From whitened frames to the screen's, in half precision.
namespace chirpd::dsp::cuda {

/// A view of device memory. The rows of a frame that is packed lose their marks, and those of one
/// that the screen would not sift get them.
struct Packing {
  ScreenView screen;
  BankView bank;
  int frames = 0;
  const FrameGate* gates = nullptr;
  std::uint8_t* marks = nullptr;
};

void launch_packing(const Packing& packing, cudaStream_t stream);

/// For a fused length: whitens the spectra, transforms them back into the bank's frames and packs
/// those, in one pass.
void launch_fused_packing(const Whitening& whitening, const Packing& packing, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
