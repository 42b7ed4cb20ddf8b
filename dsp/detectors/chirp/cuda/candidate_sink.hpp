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
  /// For a cell that has reached its frame's cutoff, and may_be_peak.
  template <class Row>
  __device__ void offer(const Row& row, int frame, int trial, int bin, float threshold) const {
    chirp::Candidate found{};
    if (!chirp::examine_cell(rules, row, bin, threshold, found)) return;

    found.trial = trial;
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
