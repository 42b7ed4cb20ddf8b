#include <memory>

#include "dsp/cuda/runtime.hpp"
#include "tools/bench/limits.hpp"

namespace chirpd::bench {
namespace {

constexpr int kFmaThreads = 256;
constexpr int kFmaChains = 8;
constexpr int kFmaRounds = 1 << 15;

/// Each thread runs independent chains, and stores their sum so that none is optimised away.
__global__ void multiply_and_add(float factor, float* out) {
  float chains[kFmaChains];
#pragma unroll
  for (int i = 0; i < kFmaChains; ++i) chains[i] = static_cast<float>(threadIdx.x + i);
#pragma unroll 64
  for (int round = 0; round < kFmaRounds; ++round) {
#pragma unroll
    for (float& chain : chains) chain = fmaf(chain, factor, 1);
  }
  float sum = 0;
#pragma unroll
  for (const float chain : chains) sum += chain;
  out[blockIdx.x * kFmaThreads + threadIdx.x] = sum;
}

}  // namespace

std::vector<Benchmark> gpu_limit_benchmarks(int device) {
  namespace cuda = dsp::cuda;
  constexpr std::size_t kBytes = std::size_t{256} << 20;  // Several times any GPU's cache.
  constexpr int kCopies = 16;
  struct Memory {
    cuda::DeviceMemory device = cuda::make_device_memory(2 * kBytes);
    cuda::PinnedMemory host = cuda::make_pinned_memory(kBytes);
    cuda::Stream stream = cuda::make_stream();
  };
  cuda::use_device(device);
  const auto memory = std::make_shared<Memory>();
  const int blocks = 32 * cuda::multiprocessors(device);
  const auto wait = [memory] {
    cuda::check(cudaStreamSynchronize(memory->stream.get()), "cudaStreamSynchronize");
  };
  const auto compute = [=] {
    multiply_and_add<<<blocks, kFmaThreads, 0, memory->stream.get()>>>(
        0.5F, reinterpret_cast<float*>(memory->device.get()));
    cuda::check_launch("multiply_and_add");
    wait();
  };
  const auto copy_within = [=] {
    for (int i = 0; i < kCopies; ++i) {
      cuda::check(cudaMemcpyAsync(memory->device.get() + kBytes, memory->device.get(), kBytes,
                                  cudaMemcpyDeviceToDevice, memory->stream.get()),
                  "cudaMemcpyAsync");
    }
    wait();
  };
  const auto upload = [=] {
    cuda::copy_now(memory->device.get(), memory->host.get(), kBytes, memory->stream.get());
  };
  return {limit_benchmark("fp32 instructions", kInstructions,
                          1.0 * blocks * kFmaThreads * kFmaChains * kFmaRounds, compute),
          limit_benchmark("memory, read and written", kMemoryBytes, 2.0 * kCopies * kBytes,
                          copy_within),
          limit_benchmark("the bus, from pinned memory", kBusBytes, kBytes, upload)};
}

}  // namespace chirpd::bench
