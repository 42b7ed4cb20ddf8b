#pragma once

#include <cuda_runtime_api.h>

#include "dsp/chirp/phase.hpp"
#include "dsp/chirp/rules.hpp"

namespace chirpd::dsp::cuda {

/// Whitened frames and the trials to run on them. A view of device memory.
struct BankView {
  const float2* frames = nullptr;           ///< [frame][channel][sample]
  const chirp::PhaseStep* steps = nullptr;  ///< [trial]
  int bins = 0;
  int channels = 0;
  int trials = 0;
  const float2* notched = nullptr;  ///< Like `frames`, for the trials outside `slow`.
  chirp::TrialRange slow{};

  [[nodiscard]] CHIRPD_HOST_DEVICE const float2* frames_for(int trial) const {
    return slow.excludes(trial) ? notched : frames;
  }
};

}  // namespace chirpd::dsp::cuda
