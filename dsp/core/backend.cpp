#include "dsp/core/backend.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <thread>

#include "dsp/core/errors.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/core/search.hpp"
#include "dsp/cpu/fft.hpp"
#include "dsp/cuda/backend.hpp"

namespace chirpd::dsp {
namespace {

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
}

std::byte* allocate_pages(std::size_t size) {
  constexpr std::size_t kPage = 4096;
  void* memory = std::aligned_alloc(kPage, round_up(std::max<std::size_t>(size, 1), kPage));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(memory);
}

void free_pages(std::byte* memory) { std::free(memory); }

}  // namespace

const char* to_string(BackendKind kind) { return kind == BackendKind::cuda ? "cuda" : "cpu"; }

Backend choose_backend(const BackendRequest& request) {
  if (request.threads < 0 || request.threads > kMaxThreads) {
    throw SettingError("threads",
                       fmt::format("{} is not from 0 to {}", request.threads, kMaxThreads));
  }
  Backend backend;
  backend.threads = request.threads > 0 ? request.threads : usable_cores();
  if (request.kind != BackendKind::cpu) {
    const cuda::Probe probe = cuda::probe(request.device);
    if (probe.usable) {
      return {.kind = BackendKind::cuda,
              .device = request.device,
              .threads = backend.threads,
              .hardware = fmt::format("GPU {}, {}", request.device, probe.description),
              .reason = request.kind ? "" : "a usable GPU was found"};
    }
    if (request.kind) {
      const std::string problem = fmt::format(
          "cuda cannot be used: {}. Use cpu or auto to run without a GPU", probe.description);
      if (probe.may_return) throw GpuAbsent("backend", problem);
      throw SettingError("backend", problem);
    }
    backend.reason = probe.description;
  }
  backend.hardware = fmt::format("{}, {} thread{}", cpu::instruction_set(), backend.threads,
                                 backend.threads == 1 ? "" : "s");
  return backend;
}

std::vector<Backend> usable_gpus() {
  std::vector<Backend> gpus;
  for (int device = 0; device < cuda::device_count(); ++device) {
    if (cuda::probe(device).usable) gpus.push_back(choose_backend({BackendKind::cuda, device}));
  }
  return gpus;
}

SampleMemory::SampleMemory(std::size_t size, BackendKind kind)
    : data_(kind == BackendKind::cuda ? cuda::allocate_pinned(size) : allocate_pages(size),
            kind == BackendKind::cuda ? cuda::free_pinned : free_pages),
      size_(size) {}

}  // namespace chirpd::dsp
