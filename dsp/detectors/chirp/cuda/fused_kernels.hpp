#pragma once

#include <cstdint>

#include "dsp/cuda/fused_transform.hpp"
#include "dsp/detectors/chirp/cuda/bank_view.hpp"
#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"

// Kernels whose transforms stay on the chip.
namespace chirpd::dsp::cuda {

/// Dechirp, transform, power and threshold, for every trial of frames 0 to `frames`. It writes
/// nothing but candidates.
void launch_fused_search(const BankView& bank, int frames, const CandidateSink& sink,
                         int multiprocessors, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
