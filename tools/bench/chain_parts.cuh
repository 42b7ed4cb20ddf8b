#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/cuda/runtime.hpp"
#include "tools/bench/timing.hpp"

// What the plain cuFFT chains have in common. A row is one trial of one frame or block.
namespace chirpd::bench {

inline constexpr std::size_t kGiB = 1 << 30;

/// A cell over its threshold.
struct Hit {
  int frame, trial, index, width;
  float power;
};

struct HitList {
  static constexpr unsigned kMost = 1 << 18;

  __device__ void add(const Hit& hit) const {
    const unsigned place = atomicAdd(count, 1U);
    if (place < kMost) hits[place] = hit;
  }

  unsigned* count;
  Hit* hits;
};

__device__ inline float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/// The device's side of a chain, which its batch sizes share. Copies overlap the kernels.
class ChainMemory {
 public:
  /// `table` has a row for each trial. Keeps the view of `samples`, which are ci16 and pinned.
  ChainMemory(std::span<const std::byte> samples, std::span<const std::complex<float>> table,
              int most_frames)
      : host_samples_(samples),
        samples_(dsp::cuda::make_device_memory(samples.size())),
        table_(dsp::cuda::make_device_memory(table.size_bytes())),
        rows_(dsp::cuda::make_device_memory(table.size_bytes() * most_frames)) {
    dsp::cuda::copy_now(table_.get(), table.data(), table.size_bytes(), stream());
  }

  [[nodiscard]] cudaStream_t stream() const { return compute_.get(); }
  [[nodiscard]] const short2* samples() const { return reinterpret_cast<short2*>(samples_.get()); }
  [[nodiscard]] const float2* table() const { return reinterpret_cast<float2*>(table_.get()); }
  [[nodiscard]] float2* rows() const { return reinterpret_cast<float2*>(rows_.get()); }
  [[nodiscard]] HitList hit_list() const {
    return {reinterpret_cast<unsigned*>(count_.get()), reinterpret_cast<Hit*>(hits_.get())};
  }

  void start_pass() {
    uploaded_ = 0;
    dsp::cuda::check(cudaMemsetAsync(count_.get(), 0, sizeof(unsigned), stream()),
                     "cudaMemsetAsync");
  }

  /// The stream's later work finds the samples before `end` on the device.
  void upload_to(std::int64_t end) {
    using dsp::cuda::check;
    const std::size_t bytes = std::min(sizeof(short2) * end, host_samples_.size());
    check(cudaMemcpyAsync(samples_.get() + uploaded_, host_samples_.data() + uploaded_,
                          bytes - uploaded_, cudaMemcpyHostToDevice, copy_.get()),
          "cudaMemcpyAsync");
    check(cudaEventRecord(copied_.get(), copy_.get()), "cudaEventRecord");
    check(cudaStreamWaitEvent(stream(), copied_.get()), "cudaStreamWaitEvent");
    uploaded_ = bytes;
  }

  [[nodiscard]] std::vector<Hit> finish_pass() const {
    unsigned count = 0;
    dsp::cuda::copy_now(&count, count_.get(), sizeof count, stream());
    std::vector<Hit> hits(std::min<std::size_t>(count, HitList::kMost));
    dsp::cuda::copy_now(hits.data(), hits_.get(), hits.size() * sizeof(Hit), stream());
    return hits;
  }

 private:
  std::span<const std::byte> host_samples_;
  std::size_t uploaded_ = 0;
  dsp::cuda::Stream copy_ = dsp::cuda::make_stream();
  dsp::cuda::Stream compute_ = dsp::cuda::make_stream();
  dsp::cuda::Event copied_ = dsp::cuda::make_event();
  dsp::cuda::DeviceMemory samples_;
  dsp::cuda::DeviceMemory table_;
  dsp::cuda::DeviceMemory rows_;
  dsp::cuda::DeviceMemory count_ = dsp::cuda::make_device_memory(sizeof(unsigned));
  dsp::cuda::DeviceMemory hits_ = dsp::cuda::make_device_memory(sizeof(Hit) * HitList::kMost);
};

/// A plan with a work area of its own.
struct RowTransform {
  RowTransform(int length, int rows, cudaStream_t stream)
      : work_area(dsp::cuda::make_device_memory(
            dsp::cuda::CufftPlan::work_bytes(length, rows).value_or(0))),
        plan(length, rows, work_area.get(), stream) {}

  dsp::cuda::DeviceMemory work_area;
  dsp::cuda::CufftPlan plan;
};

/// A contender for each batch size, from one that fits in the second-level cache to `most_bytes`.
/// `make_chain(memory, batch_frames)` gives a shared_ptr to something with a `pass()`.
template <class Workload, class MakeChain>
std::vector<Contender> chains_by_batch(const std::shared_ptr<const Workload>& workload,
                                       std::span<const std::complex<float>> table,
                                       std::int64_t frames, std::size_t most_bytes,
                                       MakeChain make_chain) {
  std::vector<int> sizes;
  for (std::size_t bytes = 1 << 24; bytes <= most_bytes; bytes *= 4) {
    const auto size = static_cast<int>(std::clamp<std::int64_t>(
        bytes / table.size_bytes(), 1, std::min<std::int64_t>(frames / 4, 32768)));
    if (sizes.empty() || size != sizes.back()) sizes.push_back(size);
  }
  const auto memory = std::make_shared<ChainMemory>(workload->samples(), table, sizes.back());
  std::vector<Contender> contenders;
  for (const int size : sizes) {
    contenders.emplace_back("cuFFT chain, batches of " + std::to_string(size), workload,
                            [chain = make_chain(memory, size)] { return chain->pass(); });
  }
  return contenders;
}

}  // namespace chirpd::bench
