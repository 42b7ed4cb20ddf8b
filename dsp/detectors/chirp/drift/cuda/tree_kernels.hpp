#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "dsp/detectors/chirp/drift/tree.hpp"

namespace chirpd::dsp::cuda {

/// For the sums between a tree's passes.
[[nodiscard]] std::int64_t tree_work_floats(const drift::Layout& layout);

void launch_tree(const drift::TreeSearch& search, int tree, int shear, float* work,
                 cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
