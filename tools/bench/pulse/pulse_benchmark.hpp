#pragma once

#include <memory>
#include <vector>

#include "tools/bench/pulse/pulse_workload.hpp"
#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// The DM search, and on a GPU the cuFFT chain over the same blocks.
[[nodiscard]] Benchmark pulse_benchmark(int block_samples, const dsp::Backend& backend);

/// The envelope search, which has no baseline.
[[nodiscard]] Benchmark envelope_benchmark(const dsp::Backend& backend);

/// How overlap-save cuts a recording.
struct Blocks {
  int count = 0;
  int samples = 0;
  int hop = 0;
};

/// The plain chain of forward cuFFT, multiply kernel, inverse cuFFT and co-add kernel, once for
/// each of several batch sizes. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const PulseWorkload>& workload, Blocks blocks, int device);

}  // namespace chirpd::bench
