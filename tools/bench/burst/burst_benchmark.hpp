#pragma once

#include <memory>

#include "tools/bench/chirp/chirp_benchmark.hpp"
#include "tools/bench/workloads.hpp"

// With one rate, the chirp workload is short tones in noise, and its baselines are a plain
// spectrogram with a threshold.
namespace chirpd::bench {

/// The burst detector alone.
[[nodiscard]] Benchmark burst_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                                        const dsp::Backend& backend);

/// Beside the chirp detector with one rate, and on a GPU also beside a cuFFT spectrogram.
void measure_burst(const Trial& trial);

}  // namespace chirpd::bench
