#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {

/// Blocks of a more urgent kernel are started first. A batch's later steps are the more urgent, or
/// the batches in flight would fall into step, and all wait for their small kernels at once.
enum class Urgency : int { usual = 0, raised = -1, highest = -2 };

struct Launch {
  const char* name;
  Urgency urgency;
  dim3 blocks;
  dim3 threads;
  cudaStream_t stream;
  std::size_t shared_bytes = 0;

  template <class... Parameters, class... Arguments>
  void operator()(void (*kernel)(Parameters...), const Arguments&... arguments) const {
    cudaLaunchAttribute priority{};
    priority.id = cudaLaunchAttributePriority;
    priority.val.priority = static_cast<int>(urgency);
    const cudaLaunchConfig_t config{blocks, threads, shared_bytes, stream, &priority, 1};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), name);
  }
};

}  // namespace chirpd::dsp::cuda
