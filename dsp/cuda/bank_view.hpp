#pragma once

#include <cuda_runtime_api.h>

#include "dsp/chirp/phase.hpp"

namespace chirpd::dsp::cuda {

/// Whitened frames and the trials to run on them. A view of device memory.
struct BankView {
  const float2* frames = nullptr;           ///< [frame][channel][sample]
  const chirp::PhaseStep* steps = nullptr;  ///< [trial]
  int bins = 0;
  int channels = 0;
  int trials = 0;
};

}  // namespace chirpd::dsp::cuda
