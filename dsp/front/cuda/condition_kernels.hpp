#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "dsp/core/search.hpp"
#include "dsp/front/framing.hpp"

// From raw samples to whitened spectra. The transforms between the stages are the caller's.
namespace chirpd::dsp::cuda {

/// A view of device memory.
struct Conditioning {
  Input input;
  noise::Model model;
  const std::byte* staging = nullptr;
  std::int64_t staging_samples = 0;
  int hop = 0;
  const float* window = nullptr;
  const float* mask = nullptr;
  float whitening_scale = 0;
};

/// Adds to `count`, which is in device memory.
void launch_count_nonfinite(const Conditioning& c, const front::Batch& batch,
                            unsigned long long* count, cudaStream_t stream);

/// Converts, removes the offset and applies the window. `frames` is [frame][channel][sample].
void launch_windowing(const Conditioning& c, const front::Batch& batch, float2* frames,
                      cudaStream_t stream);

/// Updates the noise model from the frames' spectra, and whitens them in place. Unless `notched`
/// is null, it gets the version without lasting lines.
void launch_whitening(const Conditioning& c, const noise::Run& run, float2* spectra,
                      float2* notched, cudaStream_t stream);

/// Writes BatchResult::outlines, once the run is whitened.
void launch_outlines(const noise::Model& model, const noise::Run& run, float* outlines,
                     cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
