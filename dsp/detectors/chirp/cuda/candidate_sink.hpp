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
  std::uint32_t* counts = nullptr;         ///< [frame]. They go on past the capacity.
  std::uint32_t* strengths = nullptr;      ///< [frame][chirp::kStrengthSteps]
  chirp::Candidate* candidates = nullptr;  ///< [frame][capacity]
  int capacity = 0;
  chirp::CellRules rules;

#ifdef __CUDACC__
  /// A candidate's place in its frame's list. The answer is slow to come, so ask early.
  [[nodiscard]] __device__ std::uint32_t reserve(int frame) const {
    return atomicAdd(counts + frame, 1U);
  }

  __device__ void put(int frame, std::uint32_t place, int trial, chirp::Candidate found,
                      float threshold) const {
    found.trial = trial;
    const std::int64_t list = frame;
    atomicAdd(strengths + list * chirp::kStrengthSteps + chirp::strength_step(found.snr, threshold),
              1U);
    if (place < static_cast<std::uint32_t>(capacity)) candidates[list * capacity + place] = found;
  }
#endif
};

}  // namespace chirpd::dsp::cuda
