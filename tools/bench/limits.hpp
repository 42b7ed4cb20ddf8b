#pragma once

#include <vector>

#include "dsp/core/backend.hpp"
#include "tools/bench/timing.hpp"

// What the hardware does when it does nothing else. An instruction is one lane's addition or
// fused multiply-add in single precision.
namespace chirpd::bench {

inline constexpr Unit kInstructions{"instructions_per_s", "G/s", 1e9};
inline constexpr Unit kMemoryBytes{"memory_bytes_per_s", "GB/s", 1e9};
inline constexpr Unit kBusBytes{"bus_bytes_per_s", "GB/s", 1e9};

/// The instructions of the back end's threads; or a GPU's, with its memory and its bus.
[[nodiscard]] std::vector<Benchmark> limit_benchmarks(const dsp::Backend& backend);

/// A benchmark whose one contender is `work`, which finds nothing.
[[nodiscard]] Benchmark limit_benchmark(const char* shape, Unit unit, double amount,
                                        const std::function<void()>& work);

/// Only in a build with CUDA.
[[nodiscard]] std::vector<Benchmark> gpu_limit_benchmarks(int device);

}  // namespace chirpd::bench
