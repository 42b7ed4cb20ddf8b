#include "dsp/detectors/range_doppler/angles.hpp"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/cuda/launch.cuh"
#include "dsp/detectors/range_doppler/cuda/warp.cuh"

namespace chirpd::dsp::cuda {
namespace {

using radar::Phasor;

/// A team as angles.hpp describes it. A lane takes one beam of each block.
struct BeamWarp : Warp {
  static_assert(radar::Array::kBeamBlock == kWarp);

  __device__ static int strongest_beam(const radar::Array& array, const Phasor* values) {
    __syncwarp();
    // The power's bits, and below them the beam.
    unsigned long long best = 0;
    for (int beam = member(); beam < array.beams; beam += kWarp) {
      const float* weights = array.weights_of(beam);
      Phasor sum{};
#pragma unroll 4
      for (int i = 0; i < array.size; ++i, weights += 2 * kWarp)
        sum = sum + values[i] * Phasor{__ldg(weights), __ldg(weights + kWarp)};
      best = max(best, static_cast<unsigned long long>(__float_as_uint(sum.power())) << 32 | beam);
    }
    for (int step = kWarp / 2; step > 0; step /= 2)
      best = max(best, __shfl_xor_sync(kAllLanes, best, step));
    __syncwarp();
    return static_cast<int>(best & ~0U);
  }
};

/// The lanes take a row's samples in turn, for a few channels at once.
__device__ void gather_channels(const radar::Array& array, const RadarRows& rows,
                                const radar::Peak& peak, radar::Snapshot* snapshots) {
  constexpr int kTogether = 4;
  const radar::Gather& gather = array.gather;
  const radar::Tuning tuning = gather.tune(peak);
  const std::int64_t bin = std::int64_t{peak.frame} * rows.pulses + peak.doppler;
  // The tone's whole cells are reduced in integers.
  const auto cycles = [&](int n) {
    return static_cast<int>(std::int64_t{tuning.cell} * n % gather.samples);
  };
  const int first_cycle = cycles(tuning.first + Warp::member());
  const int cycle_step = cycles(kWarp);
  const float radians = -6.28318531F / static_cast<float>(gather.samples);
  for (int first = 0; first < array.size; first += kTogether) {
    const float2* samples[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i)
      samples[i] =
          rows.row(bin, array.elements[min(first + i, array.size - 1)].channel) + tuning.start;
    radar::Snapshot sums[kTogether] = {};
    int cycle = first_cycle;
#pragma unroll 4
    for (int n = tuning.first + Warp::member(); n < tuning.end; n += kWarp) {
      const Phasor tone = radar::phasor_of(
          radians * (static_cast<float>(cycle) + tuning.offset * static_cast<float>(n)));
      cycle = wrap_once(cycle + cycle_step, gather.samples);
      const auto weight = [&](int kind) {
        const float* re = gather.weights + 2 * kind * gather.pitch + n;
        return tone * Phasor{__ldg(re), __ldg(re + gather.pitch)};
      };
      const Phasor cell = weight(0);
      const Phasor spare = weight(1);
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        const float2 x = __ldg(samples[i] + n);
        sums[i] = {sums[i].cell + cell * Phasor{x.x, x.y},
                   sums[i].spare + spare * Phasor{x.x, x.y}};
      }
    }
    const auto total = [](Phasor part) { return Phasor{Warp::sum(part.re), Warp::sum(part.im)}; };
#pragma unroll
    for (int i = 0; i < kTogether; ++i) {
      const radar::Snapshot whole{total(sums[i].cell), total(sums[i].spare)};
      if (first + i < array.size && (first + i) % kWarp == Warp::member())
        snapshots[first + i] = whole;
    }
  }
}

constexpr int kPeakWarps = 4;
constexpr unsigned kPeakBlocks = 512;
/// Shared memory for each element of a warp: a snapshot, and find_bearings' scratch.
constexpr int kPhasorsEach = 5;

/// A warp to a peak.
__global__ void __launch_bounds__(kWarp* kPeakWarps, 4)
    find_bearings(const __grid_constant__ radar::Rules rules,
                  const __grid_constant__ radar::Array array, RadarRows rows, PeakList list) {
  extern __shared__ Phasor all_phasors[];
  Phasor* own = all_phasors + threadIdx.y * kPhasorsEach * array.size;
  auto* snapshots = reinterpret_cast<radar::Snapshot*>(own + 3 * array.size);
  const unsigned count = list.counts->listed;
  for (unsigned i = blockIdx.x * kPeakWarps + threadIdx.y; i < count; i += gridDim.x * kPeakWarps) {
    const radar::Peak peak = list.peaks.on_device[i];
    gather_channels(array, rows, peak, snapshots);
    BeamWarp team;
    const float weight = radar::Map{rules, nullptr}.weight(peak.range, peak.doppler);
    const radar::Bearings found = radar::find_bearings(array, peak, weight, snapshots, own, team);
    if (team.member() == 0) list.bearings.set(i, found);
  }
}

}  // namespace

void launch_find_bearings(const radar::Rules& rules, const radar::Array& array,
                          const RadarRows& rows, const PeakList& list, cudaStream_t stream) {
  Launch{"find_bearings", Urgency::highest,
         kPeakBlocks,     dim3(kWarp, kPeakWarps),
         stream,          sizeof(Phasor) * kPhasorsEach * kPeakWarps * array.size}(
      find_bearings, rules, array, rows, list);
}

}  // namespace chirpd::dsp::cuda
