#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"

#include <algorithm>

#include "dsp/cuda/fused_shape.cuh"
#include "dsp/cuda/lanes.cuh"
#include "dsp/detectors/chirp/cuda/held_rows.cuh"

namespace chirpd::dsp::cuda {
namespace {

using fused::kResidentThreads;
using fused::Shape;
using fused::with_length;

/// Kept out of line, so that the rare path costs the transform no registers.
template <int N>
__device__ __noinline__ void offer_held(const CandidateSink& sink, int room, int frames, int rows,
                                        int trial) {
  HeldRows<N>(room).offer(sink, frames, rows, trial);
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
                 int room, const __grid_constant__ CandidateSink sink) {
  using Fft = BlockFft<N>;
  const int row = Shape<N>::kRows == 1 ? 0 : threadIdx.x / Fft::kThreads;
  const int thread = threadIdx.x % Fft::kThreads;
  const HeldRows<N> held(room);
  const int trial = first_trial + blockIdx.x * Shape<N>::kRows + row;
  const bool in_bank = Shape<N>::kRows == 1 || trial < bank.trials;

  const int begin = first_frame + blockIdx.y * block_frames;
  std::uint64_t wanted = wanted_frames<Shape<N>::kRows>(bank, trial - row, begin,
                                                        min(block_frames, end_frame - begin));
  if (wanted == 0) return;

  const Fft fft(thread, reinterpret_cast<float2*>(held.memory(row)));
  float2 dechirp[16];
  const chirp::PhaseStep step = in_bank ? bank.steps[trial] : 0;
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    sincospif(chirp::dechirp_half_turns(step, thread + Fft::kThreads * n, N), &dechirp[n].y,
              &dechirp[n].x);
  }

  const float2* frames = bank.frames_for(in_bank ? trial : 0) + thread;
  const int channels = kOneChannel ? 1 : bank.channels;
  int held_frames = 0;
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
        const float own = norm(x[n]);
        power[n] = channel > 0 ? power[n] + own : own;
      }
    }
    float highest = power[0];
#pragma unroll
    for (int n = 1; n < 16; ++n) highest = fmaxf(highest, power[n]);

    // This barrier also frees the shared memory for the next frame.
    if (__syncthreads_or(in_bank && highest >= cutoff))
      held.hold(row, held_frames++, frame, sink.gates[frame], fft, power);
    const bool last = (wanted & (wanted - 1)) == 0;
    if (held_frames == room || (last && held_frames > 0)) {
      offer_held<N>(sink, room, held_frames, bank.trials - (trial - row), trial - row);
      held_frames = 0;
    }
  }
}

/// The frames that a block can hold without taking another block's place.
template <int N>
int room_for_frames() {
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor, device),
        "cudaDeviceGetAttribute");
  constexpr int kReservedBytes = 1024 + 128;  // The system's, and the static arrays.
  const int floats =
      (bytes / (kResidentThreads / Shape<N>::kThreads) - kReservedBytes) / int{sizeof(float)};
  int room = general_path_only() ? 1 : HeldRows<N>::kMostFrames;
  while (room > 1 && Shape<N>::kRows * HeldRows<N>::floats(room) > floats) --room;
  return room;
}

template <int N>
void launch_search(const BankView& bank, int frames, const CandidateSink& sink, int multiprocessors,
                   cudaStream_t stream) {
  const auto kernel = bank.channels == 1 ? fused_search<N, true> : fused_search<N, false>;
  const int room = room_for_frames<N>();
  const int bytes = Shape<N>::kRows * HeldRows<N>::floats(room) * int{sizeof(float)};
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "cudaFuncSetAttribute");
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
      kernel<<<grid, Shape<N>::kThreads, bytes, stream>>>(bank, trial, frame, frame + count,
                                                          block_frames, room, sink);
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
