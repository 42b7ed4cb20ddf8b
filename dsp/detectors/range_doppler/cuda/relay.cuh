#pragma once

#include "dsp/cuda/lanes.cuh"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/cuda/twiddles.cuh"

// The range blocks of a relay, and how they wait for the Doppler blocks.
namespace chirpd::dsp::cuda {

/// A block of either kind has this many threads, with 16 values each.
inline constexpr int kRelayThreads = 256;

/// Blocks start in no promised order, so they take the grid's jobs in turn as they do start.
__device__ __forceinline__ uint2 take_job(unsigned* taken, int thread) {
  __shared__ uint2 job;
  if (thread == 0) {
    const unsigned turn = atomicAdd(taken, 1U);
    job = {turn % gridDim.x, turn / gridDim.x};
  }
  __syncthreads();
  return job;
}

/// Counts a block as ended, after its stores. One thread calls it, after a barrier.
__device__ __forceinline__ void release_count(unsigned* count) {
  asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(count) : "memory");
}

/// A block waits only for earlier jobs, whose blocks are running and wait for nothing.
__device__ __forceinline__ void acquire_count(const unsigned* count, unsigned wanted) {
  unsigned seen = 0;
  do {
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
  } while (seen < wanted);
}

/// A team as cfar.hpp describes it: `kLanes` neighbouring lanes of a warp.
template <int kLanes>
struct LaneTeam {
  static constexpr int kSize = kLanes;

  [[nodiscard]] __device__ int member() const { return thread % kLanes; }
  [[nodiscard]] __device__ unsigned mask() const {
    return ~0U >> (32 - kLanes) << (thread % 32 - member());
  }
  [[nodiscard]] __device__ double sum(double value) const {
    return sum_of_lanes<kLanes>(value, mask());
  }

  int thread;
};

/// Does the survey's jobs for one row in shared memory. Out of line, as few rows have any.
template <int kLanes>
static __device__ __noinline__ void survey_row(const radar::Survey& survey, int bin, float2* row,
                                               int thread, radar::ChannelSurvey* out) {
  LaneTeam<kLanes> team{thread};
  for (int job = 0; job < survey.jobs(); ++job) {
    if (survey.bin_of(job) == bin) survey.run(job, DeviceRow{row}, team, *out);
  }
}

/// The range transforms of a few Doppler bins, for beats of N = 256 or 512 samples.
///
/// A team of T = N / 16 lanes takes one row. Lane t transforms samples t + T·n over n, which gives
/// digit k1 of the cell. After an exchange within the warp it transforms one k1 over the members;
/// of 32 members, two lanes each make half of the outputs. The teams take `ways` channels of a bin
/// side by side, and the block adds their powers in order.
template <int N>
__device__ __forceinline__ void relay_beats(const RadarRelay& relay, const RadarRows& rows,
                                            int frame, int item, int thread, float2* shared) {
  constexpr int kTeam = N / 16;
  constexpr int kTeamPoints = 16 * (kTeam + 1);
  const int team = thread / kTeam;
  const int member = thread % kTeam;
  const int ways = 1 << relay.way_shift;
  const int bins = kRelayThreads / kTeam >> relay.way_shift;
  const int bin = item * bins + (team >> relay.way_shift);
  const int k1 = kTeam == 32 ? member / 2 : member;
  const int first_cell = kTeam == 32 ? k1 + member % 2 * 16 : k1;
  const bool surveyed = (4 * bin & (rows.pulses - 1)) == 0 ||
                        2 * min(bin, rows.pulses - bin) < relay.survey.offset_rows;
  const auto powers_of = [&](int which) {  // The two teams of a warp use different banks.
    return reinterpret_cast<float*>(shared + which * kTeamPoints) + which % 2 * 16;
  };
  float2* own = shared + team * kTeamPoints;
  float* map = relay.maps.powers + (frame * rows.pulses + item * bins) * relay.maps.pitch;

  for (int first = 0; first < rows.channels; first += ways) {
    const int channel = first + (team & (ways - 1));
    float2* samples =
        rows.values + ((frame * rows.pulses + bin) * rows.channels + channel) * N + member;
    float2 x[16];
#pragma unroll
    for (int n = 0; n < 16; ++n) x[n] = __ldcg(samples + kTeam * n);
    if (first > 0) __syncthreads();
    if (surveyed) {  // Each lane touches only the samples that it holds.
#pragma unroll
      for (int n = 0; n < 16; ++n) own[member + kTeam * n] = x[n];
      survey_row<kTeam>(relay.survey, bin, own, thread,
                        relay.surveys + frame * rows.channels + channel);
#pragma unroll
      for (int n = 0; n < 16; ++n) samples[kTeam * n] = x[n] = own[member + kTeam * n];
    }
#pragma unroll
    for (int n = 0; n < 8; ++n) butterfly(x[n], x[n + 8]);
    finish_dft16(x);
    __syncwarp();
#pragma unroll
    for (int k = 0; k < 16; ++k) own[k * (kTeam + 1) + member] = x[bit_reversed<16>(k)];
    __syncwarp();
    const float2* points = own + k1 * (kTeam + 1);
    const float2 fold = __ldg(&kLastPasses<16, N>.folds[first_cell]);
#pragma unroll
    for (int n = 0; n < 16; ++n)
      x[n] = kTeam == 32 ? multiply_add(points[n], fold, points[n + 16]) : points[n];
    kLastPasses<16, N>.of(first_cell)(x);
    __syncwarp();
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      const float2 value = x[bit_reversed<16>(k)];
      powers_of(team)[first_cell + kTeam * k] = norm(value);
    }
    __syncthreads();
    for (int i = 2 * thread; i < bins * N; i += 2 * kRelayThreads) {
      auto& cells = *reinterpret_cast<float2*>(map + i / N * relay.maps.pitch + i % N);
      float2 sum = first > 0 ? cells : float2{};
#pragma unroll 4
      for (int way = 0; way < ways; ++way) {
        const float2 part = *reinterpret_cast<float2*>(powers_of(i / N * ways + way) + i % N);
        sum = {sum.x + part.x, sum.y + part.y};
      }
      cells = sum;
    }
  }
}

}  // namespace chirpd::dsp::cuda
