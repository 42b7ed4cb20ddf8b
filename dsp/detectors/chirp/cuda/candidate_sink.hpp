#pragma once

#include <cstdint>

#include "dsp/detectors/chirp/candidate.hpp"

namespace chirpd::dsp::cuda {

struct FrameGate {
  float threshold;
  float cutoff;  ///< What the next search keeps. Infinite for a frame that it skips.
  std::uint32_t lost;
};

/// Where a search puts its candidates: a bounded list for each frame. A view of device memory.
struct CandidateSink {
  FrameGate* gates = nullptr;              ///< [frame]
  std::uint32_t* flag = nullptr;           ///< Set if the search found anything.
  std::uint32_t* counts = nullptr;         ///< [frame]. They go on past the capacity.
  std::uint32_t* strengths = nullptr;      ///< [frame][chirp::kStrengthSteps]
  chirp::Candidate* candidates = nullptr;  ///< [frame][capacity]
  int capacity = 0;
  chirp::CellRules rules;

#ifdef __CUDACC__
  __device__ void add(int frame, const chirp::Candidate& found, float threshold) const {
    const std::int64_t list = frame;
    const std::uint32_t index = atomicAdd(counts + list, 1U);
    if (index == 0) atomicOr(flag, 1U);
    if (index < static_cast<std::uint32_t>(capacity)) candidates[list * capacity + index] = found;
    atomicAdd(strengths + list * chirp::kStrengthSteps + chirp::strength_step(found.snr, threshold),
              1U);
  }
#endif
};

}  // namespace chirpd::dsp::cuda
