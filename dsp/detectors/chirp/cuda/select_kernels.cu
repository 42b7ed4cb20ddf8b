#include "dsp/detectors/chirp/cuda/select_kernels.hpp"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/selection.hpp"

namespace chirpd::dsp::cuda {
namespace {

using chirp::Candidate;
using chirp::Rank;

/// Few, since a frame's loop mostly waits, and a multiprocessor can then run more frames.
constexpr int kThreads = 128;
constexpr int kOwnSteps = chirp::kStrengthSteps / kThreads;

__global__ void open_gates(const __grid_constant__ chirp::Rules rules, noise::Model model,
                           noise::Run run, FrameGate* gates) {
  const int frame = blockIdx.x * blockDim.x + threadIdx.x;
  if (frame >= run.frames) return;
  const float threshold = chirp::frame_threshold(rules, model, run, frame);
  gates[frame] = {threshold, threshold, 0};
}

/// Raises the gate to the lowest step of strength from which all candidates fit. `in_step` counts
/// those in this thread's steps, from the top down.
__device__ void raise_cutoff(FrameGate& gate, std::uint32_t (&in_step)[kOwnSteps],
                             std::uint32_t capacity) {
  using Scan = cub::BlockScan<std::uint32_t, kThreads>;
  __shared__ Scan::TempStorage storage;
  std::uint32_t stronger[kOwnSteps];
  std::uint32_t total = 0;
  Scan(storage).ExclusiveSum(in_step, stronger, total);
  for (int i = 0; i < kOwnSteps; ++i) {
    if (stronger[i] > capacity || stronger[i] + in_step[i] <= capacity) continue;
    gate.cutoff =
        chirp::strength_edge(chirp::kStrengthSteps - threadIdx.x * kOwnSteps - i, gate.threshold);
    gate.lost = total - stronger[i];
  }
}

struct Stronger {
  __device__ Rank operator()(const Rank& a, const Rank& b) const { return b.beats(a) ? b : a; }
};

/// A peak, before it is refined.
struct Choice {
  Candidate peak;
  noise::Region region;
  float reach;
  unsigned long long neighbours[2];
};

/// The loop of selection.hpp. A thread owns every kThreads-th candidate, and marks one as used by
/// zeroing its noise. The result is valid in thread 0.
///
/// Regions and refining are long chains of loads, which take all threads no longer than one. So
/// each thread grows the region of its own best candidate whenever the winner needs one, and holds
/// a peak until all refine theirs.
__device__ chirp::FrameResult choose_peaks(const chirp::Rules& rules,
                                           const chirp::FrameSelection& selection, Candidate* list,
                                           int count, chirp::Peak* peaks) {
  using Reduce = cub::BlockReduce<Rank, kThreads>;
  __shared__ Reduce::TempStorage storage;
  __shared__ cub::Uninitialized<Choice> shared_choice;
  Choice& choice = shared_choice.Alias();
  __shared__ int winner;
  __shared__ std::uint32_t left_over;
  __shared__ int quietest;  // A positive float, which orders like its bits.

  if (threadIdx.x == 0) {
    left_over = 0;
    quietest = __float_as_int(INFINITY);
  }
  __syncthreads();
  Rank best;
  std::uint32_t alive = 0;
  for (int i = threadIdx.x; i < count; i += kThreads) {
    selection.prepare(list[i]);
    atomicMin(&quietest, __float_as_int(list[i].noise));
    best = Stronger{}(best, Rank::of(list[i], i));
    ++alive;
  }

  noise::Region region;
  int grown = -1;  // The candidate that it belongs to.
  Choice held;
  int held_place = -1;
  const auto refine_held = [&] {
    if (held_place < 0) return;
    peaks[held_place] =
        selection.refine(held.peak, held.region, same_bits<chirp::Neighbour>(held.neighbours[0]),
                         same_bits<chirp::Neighbour>(held.neighbours[1]));
    held_place = -1;
  };

  for (int found = 0;; ++found) {
    const Rank strongest = Reduce(storage).Reduce(best, Stronger{});
    if (threadIdx.x == 0) winner = found < rules.max_peaks ? strongest.index : -1;
    __syncthreads();
    const int index = winner;
    if (index < 0 || found % kThreads == 0) refine_held();
    if (index < 0) {
      if (alive > 0) atomicAdd(&left_over, alive);
      __syncthreads();
      return {found, left_over, 0};
    }

    const bool wins = best.index == index;
    if (__syncthreads_or(wins && grown != index) && best.index >= 0 && grown != best.index) {
      grown = best.index;
      region = selection.region_of(list[grown]);
    }
    if (wins) {
      const Candidate peak = list[index];
      if (peak.enclosed) region = {};  // As region_of() would now say.
      choice = {peak, region, selection.reach_of(peak, region, __int_as_float(quietest)), {}};
    }
    __syncthreads();

    best = {};
    for (int i = threadIdx.x; i < count; i += kThreads) {
      Candidate& other = list[i];
      if (other.noise == 0) continue;
      if (fabsf(selection.bins_between(choice.peak, other)) <= choice.reach) {
        const chirp::Neighbour neighbour = selection.as_neighbour(choice.peak, other);
        if (neighbour.top > 0)
          atomicMax(&choice.neighbours[other.trial > choice.peak.trial ? 1 : 0], neighbour.key());
        if (i == index || selection.removes(choice.peak, choice.region, other)) {
          other.noise = 0;
          --alive;
          continue;
        }
      }
      best = Stronger{}(best, Rank::of(other, i));
    }
    __syncthreads();
    if (threadIdx.x == found % kThreads) {
      held = choice;
      held_place = found;
    }
  }
}

/// One block a frame.
__global__ void __launch_bounds__(kThreads)
    select(const __grid_constant__ chirp::Rules rules, const __grid_constant__ noise::Model model,
           noise::Run run, CandidateSink sink, PeakOutput output, bool again) {
  const std::int64_t frame = blockIdx.x;
  const FrameGate gate = sink.gates[frame];
  const std::uint32_t count = sink.counts[frame];
  __syncthreads();
  if (again && isinf(gate.cutoff)) return;

  chirp::FrameResult result{};
  const auto capacity = static_cast<std::uint32_t>(sink.capacity);
  if (count > 0) {
    std::uint32_t in_step[kOwnSteps];
    for (int i = 0; i < kOwnSteps; ++i) {
      std::uint32_t& step =
          sink.strengths[(frame + 1) * chirp::kStrengthSteps - 1 - threadIdx.x * kOwnSteps - i];
      in_step[i] = step;
      step = 0;
    }
    if (count > capacity) {
      raise_cutoff(sink.gates[frame], in_step, capacity);
      result.lost = count;  // It stands if not even the top step fits.
    } else {
      const chirp::FrameSelection selection(rules, model, run, blockIdx.x, gate.threshold);
      result = choose_peaks(rules, selection, sink.candidates + frame * sink.capacity,
                            static_cast<int>(count), output.peaks + frame * rules.max_peaks);
    }
  }
  if (threadIdx.x != 0) return;
  sink.counts[frame] = 0;
  output.frames[frame] = {result.peaks, result.lost + gate.lost, gate.threshold};
  if (count > capacity) {
    *output.search_again = 1;
  } else {
    sink.gates[frame].cutoff = INFINITY;
  }
}

}  // namespace

cudaError_t find_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, open_gates);
}

void launch_open_gates(const chirp::Rules& rules, const noise::Model& model, const noise::Run& run,
                       FrameGate* gates, cudaStream_t stream) {
  open_gates<<<divide_up(run.frames, 64), 64, 0, stream>>>(rules, model, run, gates);
  check_launch("open_gates");
}

void launch_select(const chirp::Rules& rules, const noise::Model& model, const noise::Run& run,
                   const CandidateSink& sink, const PeakOutput& output, bool again,
                   cudaStream_t stream) {
  select<<<run.frames, kThreads, 0, stream>>>(rules, model, run, sink, output, again);
  check_launch("select");
}

}  // namespace chirpd::dsp::cuda
