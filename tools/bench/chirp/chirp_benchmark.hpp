#pragma once

#include <memory>
#include <vector>

#include "tools/bench/chirp/chirp_workload.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// The chirp detector, and on a GPU the cuFFT chain.
[[nodiscard]] Benchmark chirp_benchmark(const Options& options, const dsp::Backend& backend);

/// The same for a workload that the caller has further contenders for.
[[nodiscard]] Benchmark benchmark_of(const std::shared_ptr<const ChirpWorkload>& workload,
                                     const dsp::Backend& backend);

/// The detector alone.
[[nodiscard]] Benchmark detector_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                                           const dsp::Backend& backend);

/// The plain chain of dechirp kernel, batched cuFFT and threshold kernel, once for each of several
/// batch sizes. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const ChirpWorkload>& workload, int device);

}  // namespace chirpd::bench
