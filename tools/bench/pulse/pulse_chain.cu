// The pulse baseline on the GPU: what a good engineer would write with cuFFT.
#include <memory>
#include <utility>

#include "dsp/core/host_device.hpp"
#include "tools/bench/chain_parts.cuh"
#include "tools/bench/pulse/pulse_benchmark.hpp"

namespace chirpd::bench {
namespace {

using dsp::divide_up;
using dsp::cuda::check_launch;

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kEach = 8;               ///< Samples of a lane in the co-add,
constexpr int kChunk = kWarp * kEach;  ///< and of a warp: half of the widest window.
constexpr int kRunChunks = 16;         ///< That a warp goes through.
constexpr int kTrials = PulseWorkload::kDms;
constexpr int kLevels = PulseWorkload::kLevels;
constexpr unsigned kAllLanes = ~0U;
static_assert(2 * kChunk == 1 << (kLevels - 1) && kTrials % (kThreads / kWarp) == 0);

/// The part of a block that is co-added, in its middle, where the filter does not wrap round.
struct Searched {
  explicit Searched(Blocks blocks)
      : chunks(divide_up(blocks.hop, kChunk)),
        first((blocks.samples - (chunks - 1) * kChunk) / 2) {}

  int chunks;
  int first;  ///< Windows reach one chunk further back.
};

struct Thresholds {
  float sum[kLevels];
};

/// Block (part of the block, block). Zeros lie beyond the recording's ends.
__global__ void convert(const short2* __restrict__ samples, std::int64_t first, Blocks blocks,
                        float2* __restrict__ out) {
  const int n = blockIdx.x * kThreads + threadIdx.x;
  const std::int64_t index = first + std::int64_t{blockIdx.y} * blocks.hop + n;
  const bool inside = index >= 0 && index < std::int64_t{blocks.count} * blocks.hop;
  const short2 x = inside ? samples[index] : short2{};
  out[std::size_t{blockIdx.y} * blocks.samples + n] = {1.0F * x.x, 1.0F * x.y};
}

/// Block (part of the spectrum, trial). A thread takes two bins of its filter through the batch.
__global__ void multiply(const float4* __restrict__ spectra, const float4* __restrict__ filters,
                         int pairs, int batch, float4* __restrict__ rows) {
  const int pair = blockIdx.x * kThreads + threadIdx.x;
  const float4 filter = filters[blockIdx.y * pairs + pair];
#pragma unroll 4
  for (int block = 0; block < batch; ++block) {
    const float4 x = spectra[block * pairs + pair];
    const float2 a = times({x.x, x.y}, {filter.x, filter.y});
    const float2 b = times({x.z, x.w}, {filter.z, filter.w});
    rows[(std::size_t{blockIdx.y} + block * kTrials) * pairs + pair] = {a.x, a.y, b.x, b.y};
  }
}

/// What the lane `back` lanes earlier holds. Before lane 0 come the last lanes of the chunk before,
/// whose values `carry` keeps.
__device__ float earlier(float value, float& carry, int back) {
  const int lane = threadIdx.x % kWarp;
  const float offered = lane + back < kWarp ? value : carry;
  carry = value;
  return __shfl_sync(kAllLanes, offered, (lane + kWarp - back) % kWarp);
}

/// Block (8 trials, run of chunks, block), with a warp to a trial. Each level adds neighbouring
/// sums of the level below: every pair is a window, and every second one is a sum for the next
/// level. The first sums stay within a lane, and from 16 samples on a group of lanes holds one.
__global__ void coadd(const float2* __restrict__ rows, int block_samples, Searched searched,
                      int first_block, Thresholds least, HitList list) {
  const int lane = threadIdx.x % kWarp;
  const int trial = (blockIdx.x * kThreads + threadIdx.x) / kWarp;
  rows += (std::size_t{blockIdx.z} * kTrials + trial) * block_samples;
  const int begin = blockIdx.y * kRunChunks;
  const int end = min(begin + kRunChunks, searched.chunks);
  float carry[kLevels] = {};
  for (int chunk = begin - 1; chunk < end; ++chunk) {  // The first only fills the carries.
    const int first = searched.first + chunk * kChunk + lane * kEach;
    const auto test = [&](float sum, int level, int past) {
      if (sum < least.sum[level] || chunk < begin) return;
      const int width = 1 << level;
      list.add({first_block + static_cast<int>(blockIdx.z), trial, past - width, width, sum});
    };
    float sums[kEach];
#pragma unroll
    for (int i = 0; i < kEach; i += 2) {
      const float4 x = *reinterpret_cast<const float4*>(rows + first + i);
      sums[i] = x.x * x.x + x.y * x.y;
      sums[i + 1] = x.z * x.z + x.w * x.w;
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) test(sums[i], 0, first + i + 1);
#pragma unroll
    for (int level = 1; level <= 3; ++level) {
      const int half = 1 << (level - 1);
      float before = earlier(sums[kEach / half - 1], carry[level], 1);
#pragma unroll
      for (int i = 0; i < kEach / half; ++i) {
        const float window = before + sums[i];
        test(window, level, first + (i + 1) * half);
        before = sums[i];
        if (i % 2 == 1) sums[i / 2] = window;
      }
    }
    float sum = sums[0];
#pragma unroll
    for (int level = 4; level < kLevels; ++level) {
      const int group = 1 << (level - 4);
      const float window = earlier(sum, carry[level], group) + sum;
      if (lane % group == 0) test(window, level, first + group * kEach);
      if (group < kWarp) sum += __shfl_xor_sync(kAllLanes, sum, group);
    }
  }
}

class Chain {
 public:
  Chain(const PulseWorkload& workload, Blocks blocks, std::shared_ptr<ChainMemory> memory,
        int batch)
      : workload_(workload),
        blocks_(blocks),
        searched_(blocks),
        memory_(std::move(memory)),
        batch_(batch),
        spectra_(dsp::cuda::make_device_memory(sizeof(float2) * batch * blocks.samples)),
        forward_(blocks.samples, batch, memory_->stream()),
        inverse_(blocks.samples, batch * kTrials, memory_->stream()) {
    for (int level = 0; level < kLevels; ++level) {
      thresholds_.sum[level] = PulseWorkload::threshold(1 << level);
    }
  }

  std::vector<PulseMark> pass() const {
    memory_->start_pass();
    for (int block = 0; block < blocks_.count; block += batch_) {
      search(block, std::min(batch_, blocks_.count - block));
    }
    std::vector<PulseMark> marks;
    for (const Hit& hit : memory_->finish_pass()) {
      marks.push_back({start_of(hit.frame) + hit.index, hit.width, workload_.dm(hit.trial),
                       hit.power / hit.width});
    }
    return marks;
  }

 private:
  std::int64_t start_of(int block) const {
    return std::int64_t{block} * blocks_.hop - searched_.first;
  }

  void search(int first_block, int count) const {
    cudaStream_t stream = memory_->stream();
    auto* spectra = reinterpret_cast<float2*>(spectra_.get());
    const int pairs = blocks_.samples / 2;
    memory_->upload_to(start_of(first_block + count - 1) + blocks_.samples);
    convert<<<dim3(blocks_.samples / kThreads, count), kThreads, 0, stream>>>(
        memory_->samples(), start_of(first_block), blocks_, spectra);
    check_launch("convert");
    forward_.plan.forward(spectra);
    multiply<<<dim3(pairs / kThreads, kTrials), kThreads, 0, stream>>>(
        reinterpret_cast<const float4*>(spectra), reinterpret_cast<const float4*>(memory_->table()),
        pairs, count, reinterpret_cast<float4*>(memory_->rows()));
    check_launch("multiply");
    inverse_.plan.inverse(memory_->rows());
    const dim3 grid(kTrials * kWarp / kThreads, divide_up(searched_.chunks, kRunChunks), count);
    coadd<<<grid, kThreads, 0, stream>>>(memory_->rows(), blocks_.samples, searched_, first_block,
                                         thresholds_, memory_->hit_list());
    check_launch("coadd");
  }

  const PulseWorkload& workload_;
  Blocks blocks_;
  Searched searched_;
  std::shared_ptr<ChainMemory> memory_;
  int batch_;
  dsp::cuda::DeviceMemory spectra_;
  RowTransform forward_;
  RowTransform inverse_;
  Thresholds thresholds_{};
};

}  // namespace

std::vector<Contender> cufft_contenders(const std::shared_ptr<const PulseWorkload>& workload,
                                        Blocks blocks, int device) {
  dsp::cuda::use_device(device);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  dsp::cuda::check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  // With five launches to a batch, this chain still gains a little beyond 1 GiB.
  const std::size_t most_bytes = free_bytes >= 16 * kGiB ? 4 * kGiB : kGiB;
  return chains_by_batch(workload, workload->filter_table(blocks.samples), blocks.count, most_bytes,
                         [&](const std::shared_ptr<ChainMemory>& memory, int batch) {
                           return std::make_shared<Chain>(*workload, blocks, memory, batch);
                         });
}

}  // namespace chirpd::bench
