#pragma once

#include <cuda_runtime_api.h>

#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"
#include "dsp/detectors/chirp/engine.hpp"

// What comes before and after a search: thresholds in, peaks out.
namespace chirpd::dsp::cuda {

/// Where the host reads a batch's answer. A view of pinned memory, which the kernel writes
/// directly.
struct PeakOutput {
  chirp::FrameResult* frames = nullptr;
  chirp::Peak* peaks = nullptr;
  /// Set if a frame had more candidates than its list holds. Such a frame has no result yet; its
  /// gate now lets through the strongest that fit, and every other gate is shut.
  std::uint32_t* search_again = nullptr;
};

/// Fails if this build has no code that the current GPU can run.
[[nodiscard]] cudaError_t find_kernels();

void launch_open_gates(const chirp::Rules& rules, const noise::Model& model, const noise::Run& run,
                       FrameGate* gates, cudaStream_t stream);

/// Also leaves the sink empty for the next search. `again` keeps the results of shut frames.
void launch_select(const chirp::Rules& rules, const noise::Model& model, const noise::Run& run,
                   const CandidateSink& sink, const PeakOutput& output, bool again,
                   cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
