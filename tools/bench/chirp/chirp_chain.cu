// The chirp baseline on the GPU: what a good engineer would write with cuFFT.
#include <algorithm>
#include <memory>
#include <utility>

#include "dsp/core/host_device.hpp"
#include "tools/bench/chain_parts.cuh"
#include "tools/bench/chirp/chirp_benchmark.hpp"

namespace chirpd::bench {
namespace {

using dsp::cuda::check_launch;

constexpr int kThreads = 256;
constexpr int kEach = 4;  ///< Cells a thread, so that several loads are in flight.

/// Block (frame, part of the frame, trial), in both kernels, so that a chirp is fetched once for
/// all of the frames.
__global__ void dechirp(const short2* __restrict__ samples, const float2* __restrict__ table,
                        int bins, float2* __restrict__ out) {
  samples += std::size_t{blockIdx.x} * bins;
  table += std::size_t{blockIdx.z} * bins;
  out += (std::size_t{blockIdx.z} * gridDim.x + blockIdx.x) * bins;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int n = (blockIdx.y * kEach + i) * kThreads + threadIdx.x;
    if (n >= bins) break;
    const short2 x = samples[n];
    out[n] = times({1.0F * x.x, 1.0F * x.y}, table[n]);
  }
}

__global__ void threshold(const float2* __restrict__ spectra, int bins, int first_frame,
                          int first_trial, float least, HitList list) {
  spectra += (std::size_t{blockIdx.z} * gridDim.x + blockIdx.x) * bins;
  const int first = blockIdx.y * kEach * kThreads + threadIdx.x;
  float power[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const float2 x = first + i * kThreads < bins ? spectra[first + i * kThreads] : float2{};
    power[i] = x.x * x.x + x.y * x.y;
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    if (power[i] < least) continue;
    list.add({first_frame + static_cast<int>(blockIdx.x),
              first_trial + static_cast<int>(blockIdx.z), first + i * kThreads, 1, power[i]});
  }
}

class Chain {
 public:
  Chain(const ChirpWorkload& workload, std::shared_ptr<ChainMemory> memory, int batch_frames)
      : workload_(workload),
        memory_(std::move(memory)),
        batch_frames_(batch_frames),
        batch_trials_(workload.trials()),
        transform_(workload.bins(), batch_frames * workload.trials(), memory_->stream()) {
    // A table that outgrows the cache would be read again for every frame or two. So a batch then
    // has more frames, of fewer trials.
    if (std::int64_t{workload.bins()} * workload.trials() <= 1 << 20) return;
    while (batch_frames_ < 16 && batch_trials_ % 2 == 0) {
      batch_frames_ *= 2;
      batch_trials_ /= 2;
    }
  }

  std::vector<Mark> pass() const {
    ChainMemory& memory = *memory_;
    const int bins = workload_.bins();
    memory.start_pass();
    for (int frame = 0; frame < workload_.frames(); frame += batch_frames_) {
      const int frames = std::min(batch_frames_, static_cast<int>(workload_.frames()) - frame);
      memory.upload_to(std::int64_t{frame + frames} * bins);
      const dim3 grid(frames, dsp::divide_up(bins, kEach * kThreads), batch_trials_);
      for (int trial = 0; trial < workload_.trials(); trial += batch_trials_) {
        dechirp<<<grid, kThreads, 0, memory.stream()>>>(
            memory.samples() + std::int64_t{frame} * bins,
            memory.table() + std::int64_t{trial} * bins, bins, memory.rows());
        check_launch("dechirp");
        transform_.plan.forward(memory.rows());
        threshold<<<grid, kThreads, 0, memory.stream()>>>(
            memory.rows(), bins, frame, trial, ChirpWorkload::threshold(), memory.hit_list());
        check_launch("threshold");
      }
    }
    std::vector<Mark> marks;
    for (const Hit& hit : memory.finish_pass()) {
      marks.push_back({hit.frame, 1.0 * hit.index, workload_.rate_units(hit.trial), hit.power});
    }
    return marks;
  }

 private:
  const ChirpWorkload& workload_;
  std::shared_ptr<ChainMemory> memory_;
  int batch_frames_;
  int batch_trials_;
  RowTransform transform_;
};

}  // namespace

std::vector<Contender> cufft_contenders(const std::shared_ptr<const ChirpWorkload>& workload,
                                        int device) {
  dsp::cuda::use_device(device);
  return chains_by_batch(workload, workload->dechirp_table(), workload->frames(), kGiB,
                         [&](const std::shared_ptr<ChainMemory>& memory, int batch_frames) {
                           return std::make_shared<Chain>(*workload, memory, batch_frames);
                         });
}

}  // namespace chirpd::bench
