#pragma once

#include <cuda_runtime_api.h>

#include "dsp/detectors/burst/engine.hpp"

namespace chirpd::dsp::cuda {

/// A view of device memory.
struct BurstView {
  noise::Model model;
  burst::Rows rows;
  int first_bin = 0;
  burst::LevelRule level_rule;
};

/// Keeps the powers of a run's `spectra`, which are [frame][channel][bin], and the first channel's
/// values.
void launch_keep_spectra(const BurstView& view, const noise::Run& run, const float2* spectra,
                         cudaStream_t stream);

/// As Engine::average.
void launch_average(const BurstView& view, const burst::Stretches& stretches, float* means,
                    float* live_frames, cudaStream_t stream);

/// Divides the epochs' powers by Model::shape and their levels, and searches their boxes.
void launch_box_search(const BurstView& view, const burst::Stretches& epochs,
                       const burst::Gate* gates, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
