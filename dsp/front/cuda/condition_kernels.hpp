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

/// Updates the noise model from the frames' spectra.
void launch_noise_steps(const noise::Model& model, const noise::Run& run, const float2* spectra,
                        cudaStream_t stream);

/// A run's spectra, once the noise model has them. They are whitened in place. Unless `notched` is
/// null, it gets the version without lasting lines.
struct Whitening {
  Conditioning conditioning;
  noise::Run run;
  float2* spectra = nullptr;
  float2* notched = nullptr;

#ifdef __CUDACC__
  /// Gives the function that whitens a bin of one channel of one frame.
  [[nodiscard]] __device__ auto of(int frame, int channel, bool without_lines) const {
    const noise::Model& m = conditioning.model;
    const float level = m.frames[m.frame_slot(run.first + frame, channel)].level;
    return [scale = level > 0 ? conditioning.whitening_scale / sqrtf(level) : 0,
            shape = m.row(without_lines ? m.notched : m.shape,
                          m.epoch_slot(run.epoch_of(frame), channel)),
            mask = conditioning.mask, shift = m.grid.band_shift](int bin, float2 x) {
      const float gain = scale * __ldg(mask + bin) * rsqrtf(__ldg(shape + (bin >> shift)));
      return float2{x.x * gain, x.y * gain};
    };
  }
#endif
};

void launch_whitening(const Whitening& whitening, cudaStream_t stream);

/// Writes BatchResult::outlines, once the noise model has the run.
void launch_outlines(const noise::Model& model, const noise::Run& run, float* outlines,
                     cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
