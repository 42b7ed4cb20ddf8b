#include "dsp/cuda/runtime.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

#include "dsp/core/errors.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/cuda/select_kernels.hpp"

namespace chirpd::dsp::cuda {

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Or the next launch would be blamed for it.
  throw GpuError(fmt::format("{} failed: {}", call, cudaGetErrorString(status)));
}

DeviceMemory make_device_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, larger<std::size_t>(bytes, 1)), "cudaMalloc");
  DeviceMemory owner(static_cast<std::byte*>(memory));
  check(cudaMemsetAsync(memory, 0, bytes, cudaStreamPerThread), "cudaMemsetAsync");
  check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  return owner;
}

PinnedMemory make_pinned_memory(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, larger<std::size_t>(bytes, 1),
                      cudaHostAllocPortable | cudaHostAllocMapped),
        "cudaHostAlloc");
  return PinnedMemory(static_cast<std::byte*>(memory));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

Stream make_urgent_stream() {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest),
        "cudaStreamCreateWithPriority");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  return Event(event);
}

void use_device(int device) { check(cudaSetDevice(device), "cudaSetDevice"); }

int multiprocessors(int device) {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device),
        "cudaDeviceGetAttribute");
  return count;
}

bool general_path_only() {
  const char* value = std::getenv("CHIRPD_CUDA_GENERAL");
  return value != nullptr && std::string_view(value) == "1";
}

void copy_now(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  static_cast<void>(cudaGetLastError());
  return 0;
}

Probe probe(int device) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return {false, "no NVIDIA driver is installed", true};
  }
  try {
    int count = 0;
    check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
    if (device < 0 || device >= count) {
      return {false,
              fmt::format("device {} does not exist: there are {} GPUs, numbered from 0", device,
                          count),
              count == 0};
    }
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
    use_device(device);
    check(find_kernels(), "loading the kernels for this GPU");
    return {true, properties.name};
  } catch (const GpuError& error) {
    return {false, error.what(), true};
  }
}

std::size_t free_device_bytes(int device) {
  use_device(device);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

std::byte* allocate_pinned(std::size_t size) { return make_pinned_memory(size).release(); }
void free_pinned(std::byte* memory) { PinnedMemory{memory}.reset(); }

}  // namespace chirpd::dsp::cuda
