#pragma once

#include <memory>
#include <vector>

#include "tools/bench/chirp/chirp_workload.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/race.hpp"

namespace chirpd::bench {

/// The chirp detector, and on a GPU the cuFFT chain.
[[nodiscard]] Heat chirp_heat(const Options& options, const dsp::Backend& backend);

/// The same for a workload that the caller has further contenders for.
[[nodiscard]] Heat heat_of(const std::shared_ptr<const ChirpWorkload>& workload,
                           const dsp::Backend& backend);

/// The detector alone.
[[nodiscard]] Heat detector_heat(const std::shared_ptr<const ChirpWorkload>& workload,
                                 const dsp::Backend& backend);

/// The plain chain of dechirp kernel, batched cuFFT and threshold kernel, once for each of several
/// batch sizes. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const ChirpWorkload>& workload, int device);

}  // namespace chirpd::bench
