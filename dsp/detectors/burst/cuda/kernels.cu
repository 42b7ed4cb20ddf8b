#include "dsp/detectors/burst/cuda/kernels.hpp"

#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

using burst::kEpochFrames;
using burst::Stretches;

constexpr int kThreads = 256;

__device__ int bin_of(const BurstView& view, int column) {
  return (column + view.first_bin) & (view.model.grid.bins - 1);
}

/// Block (frame, channel).
__global__ void keep_spectra(const __grid_constant__ BurstView view, std::int64_t first,
                             const float2* __restrict__ spectra) {
  const noise::Model& m = view.model;
  const std::int64_t frame = first + blockIdx.x;
  const std::int64_t slot = m.frame_slot(frame, blockIdx.y);
  const float gain = m.frames[slot].informative() ? 1 : 0;
  const float least = m.frames[slot].least;
  if (threadIdx.x == 0) m.frames[slot].gain = gain;
  spectra += (std::int64_t{blockIdx.x} * gridDim.y + blockIdx.y) * m.grid.bins;
  float* power = m.row(m.frame_power, slot);
  std::uint32_t* values = view.rows.values + view.rows.cell(frame);
  for (int column = threadIdx.x; column < m.grid.bins; column += kThreads) {
    const float2 x = spectra[bin_of(view, column)];
    power[bin_of(view, column)] = gain * fmaxf(norm(x), least);
    if (blockIdx.y == 0 && column < view.rows.columns) values[column] = burst::pack_value(x.x, x.y);
  }
}

/// Block (stretch, channel, part of its columns).
__global__ void average(const __grid_constant__ BurstView view, Stretches stretches, float* means,
                        float* live_frames) {
  const noise::Model& m = view.model;
  const int column = blockIdx.z * kThreads + threadIdx.x;
  if (column >= view.rows.columns) return;
  const std::int64_t first = stretches.start_of(blockIdx.x);
  const auto count =
      static_cast<int>(smaller<std::int64_t>(stretches.frames_each, stretches.end - first));
  const auto first_row = static_cast<int>(first % m.grid.frame_ring);
  float sum = 0;
  float live = 0;
#pragma unroll 8
  for (int i = 0; i < count; ++i) {
    const std::int64_t slot =
        std::int64_t{wrap_once(first_row + i, m.grid.frame_ring)} * gridDim.y + blockIdx.y;
    sum += m.row(m.frame_power, slot)[bin_of(view, column)];
    live += m.frames[slot].gain;
  }
  means[(std::int64_t{blockIdx.x} * gridDim.y + blockIdx.y) * view.rows.columns + column] =
      sum / fmaxf(live, 1.0F);
  if (column == 0) live_frames[blockIdx.x * gridDim.y + blockIdx.y] = live;
}

/// Block (frame). It holds one channel's powers over the floor, and eight neighbouring threads sum
/// each sector of them. It also clears the slots of a tile's first frame.
__global__ void whiten_rows(const __grid_constant__ BurstView view, Stretches epochs,
                            const burst::Gate* __restrict__ gates) {
  constexpr int kTeam = kThreads / burst::kLevelSectors;
  extern __shared__ float own[];
  __shared__ float sectors[burst::kLevelSectors];
  __shared__ float level;
  const noise::Model& m = view.model;
  const burst::Rows& rows = view.rows;
  const std::int64_t frame = epochs.first + blockIdx.x;
  float* row = rows.powers + rows.cell(frame);
  const float share = 1.0F / static_cast<float>(m.grid.channels);
  for (int column = threadIdx.x; column < rows.columns; column += kThreads) {
    row[column] = frame < epochs.end ? 0 : 1;
    if (frame % burst::kTileFrames == 0 && column < rows.columns / burst::kTileColumns)
      rows.slots_of(frame)[column] = 0;
  }

  burst::RowFacts facts{};
  for (int channel = 0; channel < m.grid.channels && frame < epochs.end; ++channel) {
    const std::int64_t slot = m.frame_slot(frame, channel);
    const float* power = m.row(m.frame_power, slot);
    const float* floor = m.row(m.shape, m.epoch_slot(frame / kEpochFrames, channel));
    for (int column = threadIdx.x; column < rows.columns; column += kThreads) {
      const int bin = bin_of(view, column);
      own[column] = floor[bin] > 0 ? power[bin] / floor[bin] : 0;
    }
    __syncthreads();
    const int each = rows.columns / burst::kLevelSectors;
    float sum = 0;
    for (int i = threadIdx.x % kTeam; i < each; i += kTeam)
      sum += own[threadIdx.x / kTeam * each + i];
    sum = sum_of_lanes<kTeam>(sum);
    if (threadIdx.x % kTeam == 0) sectors[threadIdx.x / kTeam] = sum / static_cast<float>(each);
    __syncthreads();
    if (threadIdx.x == 0) {
      level = m.frames[slot].level =
          view.level_rule(sectors, gates[blockIdx.x / kEpochFrames].quiet);
      if (channel == 0) facts = {0, 0, m.frames[slot].dc_re, m.frames[slot].dc_im};
      facts.level += share * level;
      facts.peak = fmaxf(facts.peak, m.frames[slot].peak);
    }
    __syncthreads();
    // What is dead or missing counts as noise that happens to be flat.
    for (int column = threadIdx.x; column < rows.columns; column += kThreads)
      row[column] += level > 0 ? own[column] * (share / level) : share;
  }
  if (threadIdx.x == 0) rows.facts[frame % rows.frames] = facts;
}

/// How many boxes of a length end in an epoch, at most.
__host__ __device__ constexpr int ends_in_epoch(int time_level) {
  return time_level > 6 ? 1 : kEpochFrames / burst::box_step(time_level);
}

/// Block (length and end of a box, epoch). It sums its frames, and then halves that row from width
/// to width, each time into shared memory behind the last.
__global__ void search_boxes(const __grid_constant__ BurstView view, Stretches epochs,
                             const burst::Gate* __restrict__ gates) {
  extern __shared__ float shared[];
  const burst::Rows& rows = view.rows;
  int time_level = 0;
  int place = blockIdx.x;
  while (place >= ends_in_epoch(time_level)) place -= ends_in_epoch(time_level++);
  const int frames = 1 << time_level;
  const std::int64_t end =
      epochs.start_of(blockIdx.y) + (place + 1) * (kEpochFrames / ends_in_epoch(time_level));
  if (end < frames || end % burst::box_step(time_level) != 0) return;

  const auto first_row = static_cast<int>((end - frames) % rows.frames);
  for (int column = threadIdx.x; column < rows.columns; column += kThreads) {
    float sum = 0;
#pragma unroll 8
    for (int i = 0; i < frames; ++i)
      sum +=
          rows.powers[std::int64_t{wrap_once(first_row + i, rows.frames)} * rows.columns + column];
    shared[column] = sum;
  }
  __syncthreads();

  const float* least = gates[blockIdx.y].least[time_level];
  burst::Slot* slots = rows.slots_of(end - 1);
  float* row = shared;
  int size = rows.columns;
  for (int level = 0; least[level] < INFINITY; ++level) {
    // From level 1 on, `row` holds half boxes.
    for (int i = threadIdx.x; i < size - (level > 0 ? 1 : 0); i += kThreads) {
      const float sum = row[i] + (level > 0 ? row[i + 1] : 0);
      if (level > 0 && i % 2 == 0) row[size + i / 2] = sum;
      if (sum < least[level]) continue;
      const burst::Trigger trigger{
          time_level, level, static_cast<int>((end - 1) % burst::kTileFrames),
          i * burst::box_step(level), sum / static_cast<float>(frames << level)};
      atomicMax(slots + trigger.tile(), trigger.packed());
    }
    if (level == 0) continue;
    row += size;
    size /= 2;
    __syncthreads();
  }
}

}  // namespace

void launch_keep_spectra(const BurstView& view, const noise::Run& run, const float2* spectra,
                         cudaStream_t stream) {
  keep_spectra<<<dim3(run.frames, view.model.grid.channels), kThreads, 0, stream>>>(view, run.first,
                                                                                    spectra);
  check_launch("keep_spectra");
}

void launch_average(const BurstView& view, const Stretches& stretches, float* means,
                    float* live_frames, cudaStream_t stream) {
  const dim3 grid(stretches.count, view.model.grid.channels,
                  divide_up(view.rows.columns, kThreads));
  average<<<grid, kThreads, 0, stream>>>(view, stretches, means, live_frames);
  check_launch("average");
}

void launch_box_search(const BurstView& view, const Stretches& epochs, const burst::Gate* gates,
                       cudaStream_t stream) {
  const std::size_t row_bytes = sizeof(float) * view.rows.columns;
  whiten_rows<<<epochs.count * kEpochFrames, kThreads, row_bytes, stream>>>(view, epochs, gates);
  check_launch("whiten_rows");
  int ends = 0;
  for (int level = 0; level < burst::kTimeLevels; ++level) ends += ends_in_epoch(level);
  search_boxes<<<dim3(ends, epochs.count), kThreads, 2 * row_bytes, stream>>>(view, epochs, gates);
  check_launch("search_boxes");
}

}  // namespace chirpd::dsp::cuda
