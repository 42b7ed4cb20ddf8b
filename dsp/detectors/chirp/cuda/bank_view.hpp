#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "dsp/detectors/chirp/phase.hpp"
#include "dsp/detectors/chirp/rules.hpp"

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
  /// A row is one trial of one frame, and is numbered frame · trials + trial. Unless these are
  /// null, the fused kernel searches only the rows with a mark, and the chain only those listed.
  const std::uint8_t* marks{};
  const std::uint32_t* listed_rows{};

  [[nodiscard]] CHIRPD_HOST_DEVICE const float2* frames_for(int trial) const {
    return slow.excludes(trial) ? notched : frames;
  }
};

}  // namespace chirpd::dsp::cuda
