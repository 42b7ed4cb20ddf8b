#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "tools/bench/range_doppler/radar_workload.hpp"
#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// Beat signals, and on a GPU the cuFFT chain over the same frames.
[[nodiscard]] Benchmark fmcw_benchmark(const dsp::Backend& backend);

/// Pulse compression, and on a GPU the cuFFT chain and the quoted speed of NVIDIA's MatX example.
[[nodiscard]] Benchmark pulsed_benchmark(const dsp::Backend& backend);

// These two are only in a build with CUDA.

/// The workload's whole recording, in the device's memory.
[[nodiscard]] std::shared_ptr<const std::byte> on_device(const RadarWorkload& workload, int device);

/// The plain chain of window kernel, two-dimensional cuFFT, power kernel and CFAR kernel, once for
/// each of several batch sizes. For echoes, a multiply kernel and an inverse cuFFT follow the
/// transform.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const RadarWorkload>& workload,
    const std::shared_ptr<const std::byte>& recording);

}  // namespace chirpd::bench
