// The pulse search of blocks that are too long for one thread block.
#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/cluster_inbox.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/pulse/cuda/rows.cuh"

namespace chirpd::dsp::cuda {
namespace {

using namespace pulse_rows;

/// The first pass over a long block. Block (trial and residue, part of the blocks) transforms every
/// radix-th bin, and writes the points in the order in which its threads hold them.
__global__ void __launch_bounds__(kThreads, kResidentThreads / kThreads)
    transform_parts(PulseBank bank, PulseRows rows, int part_blocks, float2* __restrict__ work) {
  using Fft = BlockFft<kPartSize>;
  __shared__ float2 shared[Fft::kSharedPoints];
  const int trial = blockIdx.x / bank.radix;
  const int first = blockIdx.x % bank.radix * kPartSize + threadIdx.x;
  const Fft fft(threadIdx.x, shared);
  float2 factors[16];
#pragma unroll
  for (int n = 0; n < 16; ++n)
    factors[n] = factor_at(bank, bank.dms[rows.first_trial + trial], first + kThreads * n);

  const int begin = blockIdx.y * part_blocks;
  const int end = min(rows.blocks, begin + part_blocks);
  auto slot = static_cast<int>((rows.batch_first + rows.first + begin) % bank.ring_blocks);
  for (int block = begin; block < end; ++block, slot = wrap_once(slot + 1, bank.ring_blocks)) {
    const float2* spectrum = bank.spectra + std::int64_t{slot} * bank.channels * bank.size + first;
    float2* out =
        work + std::int64_t{block * rows.trials + trial} * bank.channels * bank.size + first;
    for (int channel = 0; channel < bank.channels;
         ++channel, spectrum += bank.size, out += bank.size) {
      float2 x[16];
#pragma unroll
      for (int n = 0; n < 16; ++n) x[n] = __ldg(spectrum + kThreads * n);
      fft(x, factors);
#pragma unroll
      for (int n = 0; n < 16; ++n) __stcs(out + kThreads * bit_reversed<16>(n), x[n]);
      __syncthreads();
    }
  }
}

/// The last pass. Block (run, part of the rows) takes a run of 256 points from each part, and gives
/// as many runs of outputs, kPartSize apart. Eight more threads take the start of the next run.
template <int kRadix>
__global__ void __launch_bounds__(kThreads + 32)
    join_parts(const float2* __restrict__ work, int channels, PulseRows rows, int part_rows,
               const __grid_constant__ CoAdds adds) {
  constexpr int kSize = kRadix * kPartSize;
  constexpr int kRun = SharedGroups::floats(kThreads);
  __shared__ __align__(8) float shared[2][kRadix * kRun];
  const int thread = threadIdx.x;
  const int run = blockIdx.x;
  const bool loads = thread < kThreads + kGroupReach - 16;
  const int in_run = thread < kThreads ? thread / 16 + thread % 16 * 16 : thread;
  const int source = thread < kThreads ? run * kThreads + thread
                                       : (run + 1) % 16 * kThreads + (thread - kThreads) * 16;
  TwiddledDft<kRadix> join;
  join.set(run * kThreads + in_run, kSize);

  const int begin = blockIdx.y * part_rows;
  for (int row = begin; row < min(rows.count(), begin + part_rows); ++row) {
    float* powers = shared[row % 2];
    const GroupPlace place =
        place_in(rows, row, (thread / 16 * kPartSize + run * kThreads) / 16 + thread % 16);
    const Screen screen = screen_of(adds.gates[place.block]);
    for (int channel = 0; channel < channels && loads; ++channel) {
      const float2* points = work + (std::int64_t{row} * channels + channel) * kSize + source;
      float2 x[kRadix];
#pragma unroll
      for (int r = 0; r < kRadix; ++r) x[r] = __ldg(points + r * kPartSize);
      join(x);
#pragma unroll
      for (int q = 0; q < kRadix; ++q) {
        float& power = SharedGroups{powers + q * kRun}[in_run];
        const float own = norm(x[bit_reversed<kRadix>(q)]);
        power = channel > 0 ? power + own : own;
      }
    }
    __syncthreads();
    if (const int q = thread / 16; q < kRadix) {
      co_add_powers_of(adds, powers + q * kRun + thread % 16 * SharedGroups::kStride, screen,
                       place);
    }
  }
}

/// A thread block's shared memory, in a cluster of kRadix.
template <int kRadix>
struct ClusterShare {
  static constexpr int kRuns = 16 / kRadix;  ///< Of 256 points, that it joins.
  static constexpr int kStretch = SharedGroups::floats(kRuns * kThreads);

  float2 transform[BlockFft<kPartSize>::kSharedPoints];
  float2 points[kRuns][kRadix][kThreads];  ///< From each part, in the order of its threads.
  float2 twiddles[kRuns][kRadix / 2][kThreads];
  float powers[kRadix][kStretch];           ///< Stretches of outputs, kPartSize apart.
  float ends[2][kRadix][kGroupReach - 16];  ///< What follows each stretch, in every other block.
  Screen screens[kMostPartItems];
  ClusterInbox for_points;
  ClusterInbox for_ends[2];
};

/// Both passes in one, on Hopper. Cluster (trial, part of the blocks) has a thread block for each
/// residue, and those hand their points to each other's shared memory. Each then joins its share of
/// the runs. It co-adds them after its next transform, when the first powers of the next share have
/// long arrived.
template <int kRadix, bool kOneChannel>
__global__ void __launch_bounds__(kThreads, kResidentThreads / kThreads)
    clustered_pulses(PulseBank bank, PulseRows rows, int part_blocks,
                     const __grid_constant__ CoAdds adds) {
#if __CUDA_ARCH__ >= 900
  using Share = ClusterShare<kRadix>;
  constexpr int kGroups = Share::kRuns * kThreads / 16;  // In a stretch.
  extern __shared__ __align__(16) float2 shared[];
  Share& own = *reinterpret_cast<Share*>(shared);
  const int thread = threadIdx.x;
  const int rank = blockIdx.x % kRadix;
  const int column = blockIdx.x / kRadix;
  const auto [begin, count] = StaggeredPart(rows, part_blocks, column);
  if (count <= 0) return;
  const int trial = rows.first_trial + column;
  const int first_block = rows.first + begin;
  const int first = rank * kPartSize + thread;
  const BlockFft<kPartSize> fft(thread, own.transform);
  const int in_run = fft.bin(0);
  float2 factors[16];
#pragma unroll
  for (int n = 0; n < 16; ++n) factors[n] = factor_at(bank, bank.dms[trial], first + kThreads * n);
  TwiddledDft<kRadix> join;
  for (int run = 0; run < Share::kRuns; ++run) {
    join.set((rank * Share::kRuns + run) * kThreads + in_run, kRadix * kPartSize);
#pragma unroll
    for (int i = 0; i < kRadix / 2; ++i) own.twiddles[run][i][thread] = join.twiddles[i];
  }
  if (thread < count) own.screens[thread] = screen_of(adds.gates[first_block + thread]);
  if (thread == 0) {
    own.for_points.open();
    own.for_ends[0].open();
    own.for_ends[1].open();
  }
  __cluster_barrier_arrive();

  const int channels = kOneChannel ? 1 : bank.channels;
  float2 x[16];
  const auto fetch = [&](int which) {
#pragma unroll
    for (int n = 0; n < 16; ++n)
      x[n] =
          __ldg(bank.spectra + std::int64_t{which} * (kRadix * kPartSize) + first + kThreads * n);
  };
  // True if it has made a call.
  const auto co_add = [&](int i) {
    const int group = thread / kGroups * (kPartSize / 16) + rank * kGroups + thread % kGroups;
    float* from = &own.powers[thread / kGroups][thread % kGroups * SharedGroups::kStride];
    own.for_ends[i % 2].await(i / 2);
    if (thread % kGroups == kGroups - 1) {
#pragma unroll
      for (int n = 0; n < kGroupReach - 16; ++n)
        from[SharedGroups::kStride + n] = own.ends[i % 2][thread / kGroups][n];
    }
    float* sums = sum_of(adds, 0, (begin + i) * rows.trials + column, 0);
    if (group >= adds.groups(0) || !screen_group(from, own.screens[i], sums, group)) return false;
    examine_group(adds, from, SharedGroups::kStride, 0, first_block + i, trial, group);
    return true;
  };
  auto next = static_cast<int>((rows.batch_first + first_block) % bank.ring_blocks) * channels;
  fetch(next);
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
#pragma unroll 1
    for (int channel = 0; channel < channels; ++channel) {
      fft(x, factors);
      __cluster_barrier_wait();  // All have read the points before.
      if (thread == 0) own.for_points.expect(sizeof own.points);
      if (thread == 0 && channel == 0) own.for_ends[i % 2].expect(sizeof own.ends[0]);
#pragma unroll
      for (int run = 0; run < 16; ++run)
        own.for_points.send(run / Share::kRuns, &own.points[run % Share::kRuns][rank][thread],
                            x[bit_reversed<16>(run)]);
      next = next + 1 == bank.ring_blocks * channels ? 0 : next + 1;
      fetch(next);  // After the last one, this goes unused.
      if (i > 0 && channel == 0 && co_add(i - 1)) fetch(disguised(next));
      __syncthreads();
      own.for_points.await(i * channels + channel);
#pragma unroll
      for (int run = 0; run < Share::kRuns; ++run) {
        float2 y[kRadix];
#pragma unroll
        for (int r = 0; r < kRadix; ++r) y[r] = own.points[run][r][thread];
#pragma unroll
        for (int r = 0; r < kRadix / 2; ++r) join.twiddles[r] = own.twiddles[run][r][thread];
        join(y);
#pragma unroll
        for (int q = 0; q < kRadix; ++q) {
          float& power = SharedGroups{own.powers[q]}[run * kThreads + in_run];
          power = (channel > 0 ? power : 0) + norm(y[bit_reversed<kRadix>(q)]);
        }
      }
      __cluster_barrier_arrive_relaxed();
    }
    if (in_run >= kGroupReach - 16) continue;
#pragma unroll
    for (int q = 0; q < kRadix; ++q) {
      const int before = (q * kRadix + rank + kRadix * kRadix - 1) % (kRadix * kRadix);
      own.for_ends[i % 2].send(before % kRadix, &own.ends[i % 2][before / kRadix][in_run],
                               own.powers[q][in_run]);
    }
  }
  __cluster_barrier_wait();
  __syncthreads();
  co_add(count - 1);
#endif
}

/// With 16 parts, too many multiprocessors are left over, and two passes are faster.
struct ClusterLaunch {
  static bool takes(int radix) { return radix == 4 || radix == 8; }

  ClusterLaunch(int radix, int channels, dim3 clusters, cudaStream_t stream)
      : kernel(radix == 4
                   ? (channels == 1 ? clustered_pulses<4, true> : clustered_pulses<4, false>)
                   : (channels == 1 ? clustered_pulses<8, true> : clustered_pulses<8, false>)) {
    config = {dim3(clusters.x * radix, clusters.y),
              kThreads,
              radix == 4 ? sizeof(ClusterShare<4>) : sizeof(ClusterShare<8>),
              stream,
              &size,
              1};
    size.id = cudaLaunchAttributeClusterDimension;
    size.val.clusterDim = {static_cast<unsigned>(radix), 1, 1};
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(config.dynamicSmemBytes)),
          "cudaFuncSetAttribute");
  }

  void (*kernel)(PulseBank, PulseRows, int, CoAdds);
  cudaLaunchAttribute size{};
  cudaLaunchConfig_t config{};
};

}  // namespace

void launch_two_pass_pulses(const PulseBank& bank, PulseRows rows, float2* work, const CoAdds& adds,
                            int multiprocessors, cudaStream_t stream) {
  const int columns = rows.trials * bank.radix;
  const int part_blocks = part_size(rows.blocks, columns, multiprocessors);
  transform_parts<<<dim3(columns, divide_up(rows.blocks, part_blocks)), kThreads, 0, stream>>>(
      bank, rows, part_blocks, work);
  check_launch("transform_parts");
  const auto join = bank.radix == 2   ? join_parts<2>
                    : bank.radix == 4 ? join_parts<4>
                    : bank.radix == 8 ? join_parts<8>
                                      : join_parts<kMaxRadix>;
  constexpr int kRuns = kPartSize / kThreads;
  const int part_rows = part_size(rows.count(), kRuns, 4 * multiprocessors);
  join<<<dim3(kRuns, divide_up(rows.count(), part_rows)), kThreads + 32, 0, stream>>>(
      work, bank.channels, rows, part_rows, adds);
  check_launch("join_parts");
}

int resident_pulse_clusters(int radix, int device) {
  int most = 0;
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "cudaDeviceGetAttribute");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, clustered_pulses<8, true>), "cudaFuncGetAttributes");
  // It pays where a multiprocessor holds two thread blocks.
  if (!ClusterLaunch::takes(radix) || general_path_only() || attributes.ptxVersion < 90 ||
      2 * sizeof(ClusterShare<8>) > static_cast<std::size_t>(most))
    return 0;
  const ClusterLaunch launch(radix, 1, {}, nullptr);
  int clusters = 0;
  check(cudaOccupancyMaxActiveClusters(&clusters, launch.kernel, &launch.config),
        "cudaOccupancyMaxActiveClusters");
  return clusters;
}

void launch_clustered_pulses(const PulseBank& bank, PulseRows rows, const CoAdds& adds,
                             int resident_clusters, cudaStream_t stream) {
  const int part = part_size(rows.blocks, rows.trials, resident_clusters);
  const ClusterLaunch launch(bank.radix, bank.channels,
                             dim3(rows.trials, StaggeredPart::parts(rows, part)), stream);
  check(cudaLaunchKernelEx(&launch.config, launch.kernel, bank, rows, part, adds),
        "clustered_pulses");
}

}  // namespace chirpd::dsp::cuda
