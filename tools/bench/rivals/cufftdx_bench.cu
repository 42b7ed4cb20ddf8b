// The chirp detector beside a fused kernel written with cuFFTDx. That library is not a part of the
// CUDA toolkit, so this program is built only where CHIRPD_MATHDX names it, and never installed.
#include <cstdio>
#include <cufftdx.hpp>
#include <memory>
#include <string>

#include "config/command_line.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/host_device.hpp"
#include "tools/bench/chain_parts.cuh"
#include "tools/bench/chirp/chirp_benchmark.hpp"
#include "tools/bench/report.hpp"

namespace chirpd::bench {
namespace {

constexpr int kBins = 4096;

template <int kEach>
using Fft =
    decltype(cufftdx::Block() + cufftdx::Size<kBins>() + cufftdx::Type<cufftdx::fft_type::c2c>() +
             cufftdx::Direction<cufftdx::fft_direction::forward>() + cufftdx::Precision<float>() +
             cufftdx::ElementsPerThread<kEach>() + cufftdx::FFTsPerBlock<1>() +
             cufftdx::SM<CHIRPD_MATHDX_SM>());

__global__ void convert(const short2* __restrict__ samples, float2* __restrict__ out) {
  const std::size_t n = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  out[n] = {1.0F * samples[n].x, 1.0F * samples[n].y};
}

/// Block (trial, group of frames), with kEach points a thread and room for kBlocks on a
/// multiprocessor. With kHeld the trial's chirp stays in registers; else it comes from the cache.
template <int kEach, int kBlocks, bool kHeld, class Sample>
__global__ void __launch_bounds__(kBins / kEach, kBlocks)
    search(const Sample* __restrict__ samples, const float2* __restrict__ table, int first_frame,
           int frames, int block_frames, float least, HitList list) {
  using Value = typename Fft<kEach>::value_type;
  constexpr int kStride = kBins / kEach;
  extern __shared__ __align__(16) unsigned char shared[];
  table += std::size_t{blockIdx.x} * kBins + threadIdx.x;
  float2 chirp[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) chirp[i] = table[i * kStride];

  const int begin = blockIdx.y * block_frames;
  for (int frame = begin; frame < min(frames, begin + block_frames); ++frame) {
    Value x[Fft<kEach>::storage_size];
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const Sample sample = samples[std::size_t{1} * frame * kBins + threadIdx.x + i * kStride];
      const float2 product =
          times({1.0F * sample.x, 1.0F * sample.y}, kHeld ? chirp[i] : __ldca(table + i * kStride));
      x[i] = Value(product.x, product.y);
    }
    Fft<kEach>().execute(x, shared);
    const auto power = [&](int i) { return x[i].x * x[i].x + x[i].y * x[i].y; };
    float highest = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) highest = fmaxf(highest, power(i));
    if (highest < least) continue;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (power(i) < least) continue;
      list.add({first_frame + frame, static_cast<int>(blockIdx.x),
                static_cast<int>(threadIdx.x) + i * kStride, 1, power(i)});
    }
  }
}

/// Samples of float2 are converted once a batch, and those of short2 in each trial.
template <int kEach, int kBlocks, bool kHeld, class Sample>
std::vector<Mark> pass(const ChirpWorkload& workload, ChainMemory& memory, int batch_frames,
                       int block_frames) {
  memory.start_pass();
  for (int frame = 0; frame < workload.frames(); frame += batch_frames) {
    const int frames = std::min(batch_frames, static_cast<int>(workload.frames()) - frame);
    memory.upload_to(std::int64_t{frame + frames} * kBins);
    const short2* raw = memory.samples() + std::int64_t{frame} * kBins;
    const Sample* samples = nullptr;
    if constexpr (std::is_same_v<Sample, short2>) {
      samples = raw;
    } else {
      convert<<<frames*(kBins / 256), 256, 0, memory.stream()>>>(raw, memory.rows());
      samples = memory.rows();
    }
    const dim3 grid(workload.trials(), dsp::divide_up(frames, block_frames));
    search<kEach, kBlocks, kHeld>
        <<<grid, kBins / kEach, Fft<kEach>::shared_memory_size, memory.stream()>>>(
            samples, memory.table(), frame, frames, block_frames, ChirpWorkload::threshold(),
            memory.hit_list());
    dsp::cuda::check_launch("search");
  }
  std::vector<Mark> marks;
  for (const Hit& hit : memory.finish_pass()) {
    marks.push_back({hit.frame, 1.0 * hit.index, workload.rate_units(hit.trial), hit.power});
  }
  return marks;
}

constexpr int kMostBatchFrames = 2048;

template <int kEach, int kBlocks, bool kHeld, class Sample>
void enter(Benchmark& benchmark, const std::shared_ptr<ChirpWorkload>& workload,
           const std::shared_ptr<ChainMemory>& memory) {
  const std::string name = "cuFFTDx, " + std::to_string(kEach) + " points, " +
                           std::to_string(kBlocks) + " blocks, " + (kHeld ? "held, " : "cached, ") +
                           (std::is_same_v<Sample, short2> ? "ci16, " : "cf32, ");
  for (const int batch_frames : {kMostBatchFrames / 4, kMostBatchFrames}) {
    for (const int block_frames : {8, 32}) {
      benchmark.contenders.emplace_back(
          name + std::to_string(block_frames) + " of " + std::to_string(batch_frames) + " frames",
          workload, [=] {
            return pass<kEach, kBlocks, kHeld, Sample>(*workload, *memory, batch_frames,
                                                       block_frames);
          });
    }
  }
}

int run(std::span<const std::string> args) {
  std::vector<config::Option> descriptions = Options::descriptions();
  descriptions.push_back({"json", "", "Print a line of JSON."});
  descriptions.push_back({"all", "", "Print every variant's speed to stderr."});
  const config::CommandLine line = config::parse_command_line(
      daemon::settings_table(),
      {"chirpd-cufftdx-bench", "[options]",
       "Measures the chirp detector at 4096 points beside a fused kernel written with cuFFTDx.",
       descriptions},
      args);
  if (line.reply) {
    std::fputs(line.reply->c_str(), stdout);
    return 0;
  }
  const Options options(line);
  if (options.bins != kBins) throw std::invalid_argument("points must be 4096.");
  const dsp::Backend backend = dsp::choose_backend({.kind = dsp::BackendKind::cuda});
  const auto workload =
      std::make_shared<ChirpWorkload>(kBins, options.trials, backend, options.samples);
  Benchmark benchmark = detector_benchmark(workload, backend);
  const auto memory =
      std::make_shared<ChainMemory>(workload->samples(), workload->dechirp_table(),
                                    dsp::divide_up(kMostBatchFrames, options.trials));
  enter<8, 2, true, float2>(benchmark, workload, memory);
  enter<16, 2, true, float2>(benchmark, workload, memory);
  enter<16, 2, true, short2>(benchmark, workload, memory);
  enter<16, 3, true, float2>(benchmark, workload, memory);
  enter<16, 3, true, short2>(benchmark, workload, memory);
  enter<16, 3, false, short2>(benchmark, workload, memory);
  enter<16, 4, false, short2>(benchmark, workload, memory);
  enter<32, 2, true, float2>(benchmark, workload, memory);
  enter<32, 3, true, short2>(benchmark, workload, memory);
  enter<32, 4, false, short2>(benchmark, workload, memory);

  const std::vector<Result> results = time_in_turns(benchmark, options.passes);
  if (line.has("all")) {
    for (const Result& result : results)
      std::fprintf(stderr, "%8.1f Gcell/s  %s\n", result.per_s / 1e9, result.name.c_str());
  }
  const Report report("chirp", benchmark, backend, results);
  std::fputs((line.has("json") ? report.json() : report.text()).c_str(), stdout);
  return report.correct() ? 0 : 1;
}

}  // namespace
}  // namespace chirpd::bench

int main(int argc, char** argv) {
  try {
    return chirpd::bench::run(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "chirpd-cufftdx-bench: %s\n", error.what());
    return 2;
  }
}
