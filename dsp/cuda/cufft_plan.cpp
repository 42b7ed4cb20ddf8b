#include "dsp/cuda/cufft_plan.hpp"

#include <cufft.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>
#include <string>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp::cuda {
namespace {

void* open_library() {
  const std::string name = fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR);
  for (const char* folder : {"", CHIRPD_CUDA_LIBRARY_DIR "/", "/usr/local/cuda/lib64/"}) {
    if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw GpuError(fmt::format("{} was not found", name));
}

/// Never unloaded: plans may outlive any owner that this could have.
struct Library {
  template <class Function>
  Function* find(const char* name) const {
    void* function = dlsym(handle, name);
    if (function == nullptr) throw GpuError(fmt::format("cuFFT has no {}", name));
    return reinterpret_cast<Function*>(function);
  }

  void* handle = open_library();
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define CHIRPD_CUFFT(name) decltype(::name)* name = find<decltype(::name)>(#name)
  CHIRPD_CUFFT(cufftCreate);
  CHIRPD_CUFFT(cufftDestroy);
  CHIRPD_CUFFT(cufftSetAutoAllocation);
  CHIRPD_CUFFT(cufftGetSizeMany64);
  CHIRPD_CUFFT(cufftMakePlanMany64);
  CHIRPD_CUFFT(cufftSetWorkArea);
  CHIRPD_CUFFT(cufftSetStream);
  CHIRPD_CUFFT(cufftExecC2C);
#undef CHIRPD_CUFFT
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(cufftResult status, const char* call) {
  if (status != CUFFT_SUCCESS) {
    throw GpuError(fmt::format("{} failed with cuFFT error {}", call, static_cast<int>(status)));
  }
}

/// `plan` is cufftGetSizeMany64 or cufftMakePlanMany64, which take the same arguments.
template <class Function>
cufftResult describe(Function plan, cufftHandle handle, long long length, long long rows,
                     long long height, std::size_t& work_bytes) {
  if (height > 1) {
    long long sizes[] = {height, length};
    return plan(handle, 2, sizes, nullptr, 1, height * length, nullptr, 1, height * length,
                CUFFT_C2C, rows / height, &work_bytes);
  }
  return plan(handle, 1, &length, nullptr, 1, length, nullptr, 1, length, CUFFT_C2C, rows,
              &work_bytes);
}

std::atomic<std::uint64_t> plans_made = 0;

}  // namespace

CufftPlan::CufftPlan() { check(library().cufftCreate(&handle_), "cufftCreate"); }

CufftPlan::CufftPlan(std::int64_t length, std::int64_t rows, std::byte* work_area,
                     cudaStream_t stream, std::int64_t height)
    : CufftPlan() {
  std::size_t bytes = 0;
  check(library().cufftSetAutoAllocation(handle_, 0), "cufftSetAutoAllocation");
  check(describe(library().cufftMakePlanMany64, handle_, length, rows, height, bytes),
        "cufftMakePlanMany64");
  if (bytes > 0) check(library().cufftSetWorkArea(handle_, work_area), "cufftSetWorkArea");
  check(library().cufftSetStream(handle_, stream), "cufftSetStream");
  ++plans_made;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library.
CufftPlan::~CufftPlan() { library().cufftDestroy(handle_); }

std::optional<std::size_t> CufftPlan::work_bytes(std::int64_t length, std::int64_t rows,
                                                 std::int64_t height) {
  const CufftPlan trial;
  std::size_t bytes = 0;
  if (describe(library().cufftGetSizeMany64, trial.handle_, length, rows, height, bytes) !=
      CUFFT_SUCCESS) {
    static_cast<void>(cudaGetLastError());
    return std::nullopt;
  }
  return bytes;
}

std::uint64_t CufftPlan::made() { return plans_made; }

void CufftPlan::forward(float2* rows) const {
  check(library().cufftExecC2C(handle_, rows, rows, CUFFT_FORWARD), "cufftExecC2C");
}

void CufftPlan::inverse(float2* rows) const {
  check(library().cufftExecC2C(handle_, rows, rows, CUFFT_INVERSE), "cufftExecC2C");
}

}  // namespace chirpd::dsp::cuda
