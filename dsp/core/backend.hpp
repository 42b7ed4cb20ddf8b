#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {

inline constexpr int kMaxThreads = 1024;
/// For the work between a back end's peaks and the events, whose steps are too short for more.
inline constexpr int kMostHostThreads = 8;

enum class BackendKind : std::uint8_t { cpu, cuda };

struct BackendRequest {
  std::optional<BackendKind> kind;  ///< Empty takes CUDA where it works, and else the CPU.
  int device = 0;
  int threads = 0;  ///< 0 takes every core that the process may use.
  friend bool operator==(const BackendRequest&, const BackendRequest&) = default;
};

/// Where a search runs.
struct Backend {
  BackendKind kind = BackendKind::cpu;
  int device = 0;
  int threads = 1;
  std::string hardware;  ///< Such as "GPU 0, NVIDIA H100" or "AVX2, 8 threads".
  std::string reason;    ///< Why this one was taken; empty if it was asked for by name.
};

/// "cpu" or "cuda".
[[nodiscard]] const char* to_string(BackendKind kind);

/// The driver, or every GPU, is missing or at fault. The same settings may work later.
class GpuAbsent : public SettingError {
 public:
  using SettingError::SettingError;
};

/// Throws SettingError, which may be GpuAbsent, where CUDA is asked for and cannot be had: it never
/// falls back.
[[nodiscard]] Backend choose_backend(const BackendRequest& request);

/// Every GPU that can be used, in order of index.
[[nodiscard]] std::vector<Backend> usable_gpus();

/// Page-aligned memory for samples. For CUDA it is pinned, so that every GPU copies from it by DMA.
class SampleMemory {
 public:
  /// Throws std::bad_alloc or GpuError.
  SampleMemory(std::size_t size, BackendKind kind);

  [[nodiscard]] std::span<std::byte> bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<std::byte, void (*)(std::byte*)> data_;
  std::size_t size_;
};

}  // namespace chirpd::dsp
