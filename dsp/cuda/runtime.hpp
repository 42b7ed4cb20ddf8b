#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <type_traits>

// Owners of CUDA's resources. They release without throwing.
namespace chirpd::dsp::cuda {

/// Throws GpuError, naming the call.
void check(cudaError_t status, const char* call);

/// Call after every launch: a launch that is refused reports nothing by itself.
inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

template <class Handle, auto Release>
struct Releaser {
  void operator()(Handle handle) const { static_cast<void>(Release(handle)); }
};
template <class Handle, auto Release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle, Release>>;

using DeviceMemory = Owner<std::byte*, cudaFree>;
using PinnedMemory = Owner<std::byte*, cudaFreeHost>;
using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;

/// Zeroed before it returns.
[[nodiscard]] DeviceMemory make_device_memory(std::size_t bytes);
/// Kernels can address it too.
[[nodiscard]] PinnedMemory make_pinned_memory(std::size_t bytes);
[[nodiscard]] Stream make_stream();
/// Its blocks go ahead of those that other streams have waiting.
[[nodiscard]] Stream make_urgent_stream();
[[nodiscard]] Event make_event();

/// Makes `device` the calling thread's.
void use_device(int device);
[[nodiscard]] int multiprocessors(int device);

/// Whether CHIRPD_CUDA_GENERAL is 1, which keeps a search to what every supported GPU can run.
[[nodiscard]] bool general_path_only();

/// `work` names it in an error.
inline void await(cudaStream_t stream, const char* work) {
  check(cudaStreamSynchronize(stream), work);
}

/// What `later` is given from now on waits for what `earlier` has now. `link` is free again at
/// once.
inline void follow(cudaStream_t later, cudaStream_t earlier, const Event& link) {
  check(cudaEventRecord(link.get(), earlier), "cudaEventRecord");
  check(cudaStreamWaitEvent(later, link.get()), "cudaStreamWaitEvent");
}

/// Copies in either direction, after the stream's earlier work, and waits.
void copy_now(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
