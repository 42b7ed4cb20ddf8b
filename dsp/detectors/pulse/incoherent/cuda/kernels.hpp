#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "dsp/detectors/pulse/incoherent/design.hpp"
#include "dsp/detectors/pulse/incoherent/engine.hpp"

// As the calls of incoherent::Engine.
namespace chirpd::dsp::cuda {

void launch_detect(const incoherent::Design& design, const incoherent::Arrays& arrays,
                   std::int64_t first, int count, cudaStream_t stream);
void launch_step(const incoherent::Step& step, const incoherent::Arrays& arrays, int width,
                 int height, cudaStream_t stream);
void launch_row_sums(const incoherent::RowSums& sums, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
