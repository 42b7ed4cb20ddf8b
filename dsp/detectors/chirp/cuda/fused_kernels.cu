#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"

#include <algorithm>

#include "dsp/cuda/fused_shape.cuh"

namespace chirpd::dsp::cuda {
namespace {

using fused::allow_shared_memory;
using fused::kResidentThreads;
using fused::Shape;
using fused::with_length;

/// A trial's powers in shared memory, padded against the stride in which they are written.
template <int N>
struct SharedPowers {
  static constexpr int bins = N;
  float* values;

  __device__ float& within(int bin) const { return values[bin + 2 * (bin >> 5)]; }
  __device__ float operator()(int bin) const { return within(bin & (N - 1)); }
};

/// chirp::OneThread's work, shared among the lanes of a warp that have the same row.
template <int kLanes>
struct Lanes {
  unsigned members = ~0U >> (32 - kLanes) << (threadIdx.x % 32 / kLanes * kLanes);
  int rank = threadIdx.x % kLanes;

  /// The lowest lane of the warp for which it `holds`, or -1.
  __device__ int lowest(bool holds) const { return __ffs(__ballot_sync(members, holds)) - 1; }
  __device__ int from(int lane, int value) const { return __shfl_sync(members, value, lane); }

  template <class Step>
  __device__ int first(Step step) const {
    for (int i = rank;; i += kLanes) {
      const int own = step(i);
      if (const int lane = lowest(own != 0); lane >= 0) return from(lane, own);
    }
  }
  template <class Term>
  __device__ int sum(int count, Term term) const {
    int total = 0;
    for (int i = rank; i < count; i += kLanes) total += term(i);
    for (int far = kLanes / 2; far > 0; far /= 2) total += __shfl_xor_sync(members, total, far);
    return total;
  }
};

/// Kept out of line, so that the rare path costs the transform no registers.
template <int N>
__device__ __noinline__ void offer_cells(const CandidateSink& sink, int row, int thread, int frame,
                                         int trial, float cutoff) {
  extern __shared__ float2 all_shared[];  // Named here, so that its loads are known to be shared.
  const SharedPowers<N> powers{
      reinterpret_cast<float*>(all_shared + row * BlockFft<N>::kSharedPoints)};
  const float threshold = sink.gates[frame].threshold;
  // The whole block waits for its slowest thread. So neighbouring cells, such as those of a strong
  // signal's plateau, go to different warps, and a warp shares the long walks beside a peak.
  constexpr int kThreads = BlockFft<N>::kThreads;
  constexpr int kLanes = kThreads < 32 ? kThreads : 32;
  const Lanes<kLanes> team;
  const int first = team.rank * (kThreads / kLanes) + thread / kLanes;
  unsigned over = 0;
#pragma unroll
  for (int n = 0; n < 16; ++n) over |= powers.within(first + kThreads * n) >= cutoff ? 1U << n : 0;
  for (; team.lowest(over != 0) >= 0; over &= over - 1) {
    const int bin = first + kThreads * (__ffs(static_cast<int>(over)) - 1);
    bool waits = over != 0 && chirp::may_be_peak(powers, bin);
    chirp::Crest own;
    for (int lane = team.lowest(waits); lane >= 0; lane = team.lowest(waits)) {
      const chirp::Crest crest =
          chirp::crest_at(sink.rules, powers, team.from(lane, bin), threshold, team);
      if (lane != threadIdx.x % 32) continue;
      own = crest;
      waits = false;
    }
    if (own.width > 0) sink.add(frame, chirp::candidate_at(powers, trial, bin, own), threshold);
  }
}

/// A bit for each of up to 64 frames, set if one of kTrials trials is to search it. Whole warps
/// call it.
template <int kTrials>
__device__ std::uint64_t wanted_frames(const BankView& bank, int trial, int first, int count) {
  if (bank.marks == nullptr) return ~std::uint64_t{0} >> (64 - count);
  const auto marked = [&](int i) {
    const std::uint8_t* marks = bank.marks + std::int64_t{first + i} * bank.trials;
    return i < count && (marks[trial] | marks[min(trial + kTrials - 1, bank.trials - 1)]) != 0;
  };
  const int lane = threadIdx.x % 32;
  return __ballot_sync(~0U, marked(lane)) | std::uint64_t{__ballot_sync(~0U, marked(lane + 32))}
                                                << 32;
}

/// A block takes one trial through `block_frames` frames. The trial's chirp and the twiddles stay
/// in registers, and neighbouring blocks read the same frames, which therefore come from cache.
template <int N, bool kOneChannel>
__global__ void __launch_bounds__(Shape<N>::kThreads, kResidentThreads / Shape<N>::kThreads)
    fused_search(BankView bank, int first_trial, int first_frame, int end_frame, int block_frames,
                 const __grid_constant__ CandidateSink sink) {
  using Fft = BlockFft<N>;
  extern __shared__ float2 all_shared[];
  const int row = Shape<N>::kRows == 1 ? 0 : threadIdx.x / Fft::kThreads;
  const int thread = threadIdx.x % Fft::kThreads;
  float2* shared = all_shared + row * Fft::kSharedPoints;
  const int trial = first_trial + blockIdx.x * Shape<N>::kRows + row;
  const bool in_bank = Shape<N>::kRows == 1 || trial < bank.trials;

  const int begin = first_frame + blockIdx.y * block_frames;
  std::uint64_t wanted = wanted_frames<Shape<N>::kRows>(bank, trial - row, begin,
                                                        min(block_frames, end_frame - begin));
  if (wanted == 0) return;

  const Fft fft(thread, shared);
  float2 dechirp[16];
  const chirp::PhaseStep step = in_bank ? bank.steps[trial] : 0;
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    sincospif(chirp::dechirp_half_turns(step, thread + Fft::kThreads * n, N), &dechirp[n].y,
              &dechirp[n].x);
  }

  const float2* frames = bank.frames_for(in_bank ? trial : 0) + thread;
  const int channels = kOneChannel ? 1 : bank.channels;
  for (; wanted != 0; wanted &= wanted - 1) {
    const int frame = begin + __ffsll(static_cast<long long>(wanted)) - 1;
    const float cutoff = sink.gates[frame].cutoff;
    const float2* samples = frames + std::int64_t{frame} * channels * N;
    float power[16];
    for (int channel = 0; channel < channels; ++channel, samples += N) {
      float2 x[16];
#pragma unroll
      for (int n = 0; n < 16; ++n) x[n] = __ldg(samples + Fft::kThreads * n);
      if (channel > 0) __syncthreads();
      fft(x, dechirp);
#pragma unroll
      for (int n = 0; n < 16; ++n) {
        const float own = fmaf(x[n].x, x[n].x, x[n].y * x[n].y);
        power[n] = channel > 0 ? power[n] + own : own;
      }
    }
    float highest = power[0];
#pragma unroll
    for (int n = 1; n < 16; ++n) highest = fmaxf(highest, power[n]);

    // This barrier also frees the shared memory for the next frame.
    if (__syncthreads_or(in_bank && highest >= cutoff)) {
      const SharedPowers<N> powers{reinterpret_cast<float*>(shared)};
#pragma unroll
      for (int n = 0; n < 16; ++n) powers.within(fft.bin(n)) = power[n];
      __syncthreads();
      if (in_bank) offer_cells<N>(sink, row, thread, frame, trial, cutoff);
      __syncthreads();
    }
  }
}

template <int N>
void launch_search(const BankView& bank, int frames, const CandidateSink& sink, int multiprocessors,
                   cudaStream_t stream) {
  const auto kernel = bank.channels == 1 ? fused_search<N, true> : fused_search<N, false>;
  allow_shared_memory<N>(kernel);
  // About 10 ms a launch on any GPU, far under a display's watchdog.
  const std::int64_t launch_rows =
      std::max<std::int64_t>((std::int64_t{multiprocessors} << 24) / N / bank.channels, 2) / 2 * 2;
  const int launch_trials = static_cast<int>(std::min<std::int64_t>(bank.trials, launch_rows));
  const int launch_frames =
      static_cast<int>(std::min<std::int64_t>(frames, launch_rows / launch_trials));
  const int resident_blocks = multiprocessors * (kResidentThreads / Shape<N>::kThreads);
  for (int frame = 0; frame < frames; frame += launch_frames) {
    for (int trial = 0; trial < bank.trials; trial += launch_trials) {
      const int count = std::min(launch_frames, frames - frame);
      const int columns = divide_up(std::min(launch_trials, bank.trials - trial), Shape<N>::kRows);
      // Setting up costs a block about two frames, and the last wave of blocks is partly idle.
      const int block_frames = std::clamp(count * columns / (8 * resident_blocks), 1, 64);
      const dim3 grid(columns, divide_up(count, block_frames));
      kernel<<<grid, Shape<N>::kThreads, Shape<N>::kSharedBytes, stream>>>(
          bank, trial, frame, frame + count, block_frames, sink);
      check_launch("fused_search");
    }
  }
}

}  // namespace

void launch_fused_search(const BankView& bank, int frames, const CandidateSink& sink,
                         int multiprocessors, cudaStream_t stream) {
  with_length(bank.bins, [&](auto length) {
    launch_search<decltype(length)::value>(bank, frames, sink, multiprocessors, stream);
  });
}

}  // namespace chirpd::dsp::cuda
