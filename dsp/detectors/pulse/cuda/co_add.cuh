#pragma once

#include "dsp/detectors/pulse/cuda/search_kernels.hpp"

/// One thread takes one group of one stage: 16 inputs, and the 8 after them that its last windows
/// reach into.
namespace chirpd::dsp::cuda {

inline constexpr int kGroupReach = 24;

/// Powers in shared memory, padded so that a warp can read a group each, two at a time.
struct SharedGroups {
  static constexpr int kStride = 18;
  /// For `powers` and those that the last group reaches into.
  __host__ __device__ static constexpr int floats(int powers) {
    return (powers / 16 + 1) * kStride;
  }

  float* values;
  __device__ float& operator[](int index) const {
    return values[(index >> 4) * kStride + (index & 15)];
  }
};

/// A group of one row.
struct GroupPlace {
  int block;  ///< Within the batch.
  int trial;
  int row;
  int group;
};

/// Calls `visit(rise, windows)` for each of a stage's four levels, with an array of the group's
/// windows, and returns the sum of the group. `halves` are the sums of half windows.
template <int kRise, class Visit>
__device__ __forceinline__ float each_level(const float (&halves)[kGroupReach >> (kRise - 1)],
                                            Visit visit) {
  float windows[32 >> kRise];
#pragma unroll
  for (int i = 0; i < (32 >> kRise); ++i) windows[i] = halves[i] + halves[i + 1];
  visit(kRise, windows);
  if constexpr (kRise == 4) {
    return windows[0];
  } else {
    float next[kGroupReach >> kRise];
#pragma unroll
    for (int i = 0; i < (kGroupReach >> kRise); ++i) next[i] = halves[2 * i] + halves[2 * i + 1];
    return each_level<kRise + 1>(next, visit);
  }
}

template <int kCount>
__device__ __forceinline__ float highest_of(const float (&windows)[kCount]) {
  float highest = windows[0];
#pragma unroll
  for (int i = 1; i < kCount; ++i) highest = fmaxf(highest, windows[i]);
  return highest;
}

/// The next group starts `stride` floats after this one.
__device__ __forceinline__ void load_group(const float* from, int stride,
                                           float (&inputs)[kGroupReach]) {
#pragma unroll
  for (int i = 0; i < kGroupReach; i += 2) {
    const float2 pair = *reinterpret_cast<const float2*>(from + (i < 16 ? i : i - 16 + stride));
    inputs[i] = pair.x;
    inputs[i + 1] = pair.y;
  }
}

/// Puts the group's strongest cells that are over their thresholds into the slots.
__device__ __forceinline__ void offer_cells(const CoAdds& adds, const float (&inputs)[kGroupReach],
                                            int stage, int block, int trial, int group) {
  const int first = group << (4 * stage + 4);
  const auto offer = [&]<int kCount>(int rise, const float(&windows)[kCount]) {
    const int level = 4 * stage + rise;
    const float least = adds.gates[block].least[level];
    if (least == INFINITY) return;
    pulse::Slot best = 0;
#pragma unroll
    for (int i = 0; i < smaller(kCount, 16); ++i) {
      const int start = first + (i << pulse::step_shift(level));
      if (windows[i] >= least && start < adds.cells.hop)
        best = max(best, pulse::Cells::pack(level, start, trial, windows[i]));
    }
    if (best == 0) return;
    pulse::Slot* slot =
        adds.slots + std::int64_t{block} * adds.cells.slots() + adds.cells.slot_of(level, first);
    if (best > __ldcg(slot)) atomicMax(slot, best);
  };
  if (stage == 0) offer(0, inputs);
  each_level<1>(inputs, offer);
}

/// The least sums of a stage's four levels. A sample over its threshold shows in the windows of two
/// that hold it, so those stand in for both levels until one is over.
struct StageGate {
  float least[4];
};

__device__ __forceinline__ StageGate stage_gate(const pulse::Gate& gate, int stage) {
  const float* least = gate.least + 4 * stage;
  return {{stage == 0 ? fminf(__ldg(least), __ldg(least + 1)) : __ldg(least + 1), __ldg(least + 2),
           __ldg(least + 3), __ldg(least + 4)}};
}

/// Tests every window. Kept out of line, so that the rare path costs a transform no registers.
static __device__ __noinline__ void examine_group(const CoAdds& adds, const float* from, int stride,
                                                  int stage, int block, int trial, int group) {
  const StageGate gate = stage_gate(adds.gates[block], stage);
  float inputs[kGroupReach];
  load_group(from, stride, inputs);
  bool over = false;
  each_level<1>(inputs, [&]<int kCount>(int rise, const float(&windows)[kCount]) {
    over |= highest_of(windows) >= gate.least[rise - 1];
  });
  if (over) offer_cells(adds, inputs, stage, block, trial, group);
}

/// The gate for a group's windows of 8 and of 16 inputs. Every narrower window lies within one of
/// 8, and sums of powers only grow, so in the first stage those of 8 rule the narrower ones out.
/// The later stages' inputs are sums already, and there that bound would always be over.
struct alignas(8) Screen {
  float eight, sixteen;
};

__device__ __forceinline__ Screen screen_of(const pulse::Gate& gate) {
  const StageGate own = stage_gate(gate, 0);
  return {fminf(fminf(own.least[0], own.least[1]), own.least[2]), own.least[3]};
}

/// The first stage. Stores the group's sum in its row's `sums` unless that is null, and returns
/// whether examine_group() may find anything.
__device__ __forceinline__ bool screen_group(const float* from, Screen screen, float* sums,
                                             int group) {
  float inputs[kGroupReach];
  load_group(from, SharedGroups::kStride, inputs);
  bool over = false;
  const float all = each_level<1>(inputs, [&]<int kCount>(int rise, const float(&windows)[kCount]) {
    if (rise >= 3) over |= highest_of(windows) >= (rise == 3 ? screen.eight : screen.sixteen);
  });
  if (sums != nullptr) sums[group] = all;
  return over;
}

/// Null if no stage needs it.
__device__ __forceinline__ float* sum_of(const CoAdds& adds, int stage, int row, int group) {
  if (adds.sums[stage] == nullptr) return nullptr;
  return adds.sums[stage] + std::int64_t{row} * adds.stride(stage) + group;
}

/// The first stage, on powers in SharedGroups.
__device__ __forceinline__ void co_add_powers_of(const CoAdds& adds, const float* from,
                                                 Screen screen, GroupPlace at) {
  if (at.group < adds.groups(0) && screen_group(from, screen, sum_of(adds, 0, at.row, 0), at.group))
    examine_group(adds, from, SharedGroups::kStride, 0, at.block, at.trial, at.group);
}

/// A further stage.
__device__ __forceinline__ void co_add_sums_of(const CoAdds& adds, int stage, GroupPlace at) {
  const StageGate gate = stage_gate(adds.gates[at.block], stage);
  const float* from = sum_of(adds, stage - 1, at.row, 16 * at.group);
  float inputs[kGroupReach];
#pragma unroll
  for (int i = 0; i < kGroupReach; i += 4) {
    const float4 four = __ldg(reinterpret_cast<const float4*>(from + i));
    inputs[i] = four.x;
    inputs[i + 1] = four.y;
    inputs[i + 2] = four.z;
    inputs[i + 3] = four.w;
  }
  bool over = false;
  const float all = each_level<1>(inputs, [&]<int kCount>(int rise, const float(&windows)[kCount]) {
    over |= highest_of(windows) >= gate.least[rise - 1];
  });
  if (float* sum = sum_of(adds, stage, at.row, at.group)) *sum = all;
  if (over) examine_group(adds, from, 16, stage, at.block, at.trial, at.group);
}

}  // namespace chirpd::dsp::cuda
