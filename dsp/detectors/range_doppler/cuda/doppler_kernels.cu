#include <algorithm>
#include <bit>
#include <numeric>

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/range_doppler/cuda/columns.cuh"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/cuda/relay.cuh"

namespace chirpd::dsp::cuda {
namespace {

using radar::PulseOrder;

/// Thread (column, t) of a team of T = P / 16 holds pulses t + T·n. It transforms them over n,
/// which gives digit k1 of the bin. After an exchange it holds digits t, t + T, … of every member,
/// and transforms over the members, which gives k2. The bin is k1 + 16·k2.
/// Unless `kClips` it blanks nothing, and returns whether the thread saw a burst.
template <int P, class Reader, bool kClips = false>
__device__ __forceinline__ bool transform_tile(const RadarFrames& frames, const Tiles& tiles,
                                               uint2 job, const RadarRows& rows,
                                               float2* block_shared) {
  constexpr int kTeam = P / 16;
  auto* shared = reinterpret_cast<float2(*)[kRelayThreads / kTeam]>(block_shared);
  const Column<Reader> column(frames, tiles, job, P);
  const int t = threadIdx.y;

  float2 x[16];
  unsigned nonfinite = 0;
  const std::byte* stored = column.at(t);
#pragma unroll
  for (int n = 0; n < 16; ++n, stored += kTeam * column.pulse_bytes) {
    const Sample value = Reader::read(frames.order, stored);
    if constexpr (column.kMayBeNonfinite) nonfinite |= value.finite() ? 0 : 1U << n;
    x[n] = column.cleaned(value);
  }
  if (nonfinite != 0 && !kClips) {
    unsigned long long instants = 0;
    for (; nonfinite != 0; nonfinite &= nonfinite - 1) {
      instants += column.instants(t + kTeam * (__ffs(static_cast<int>(nonfinite)) - 1));
    }
    atomicAdd(&frames.counts->nonfinite, instants);
  }

  radar::Clip clip;
  auto& look = *reinterpret_cast<FirstLook<kTeam, kRelayThreads / kTeam>*>(shared + P);
  const bool looks = !kClips && frames.blanking.ratio > 0;
  if (looks) look.measure(x);
  if constexpr (kClips) {
    const auto each = [&](auto visit) {
#pragma unroll
      for (int n = 0; n < 16; ++n) visit(Sample{x[n].x, x[n].y});
    };
    SharedColumn<decltype(each)> values{each, reinterpret_cast<float*>(block_shared), kTeam};
    clip = clip_column(column, values, blanking_of<Reader>(frames).has_burst(values, P));
#pragma unroll
    for (int n = 0; n < 16; ++n) x[n] = blanked(frames, clip, x[n]);
  }

  const float* taps = frames.pulse_taps + t;
  if (frames.clutter != Clutter::none) {
    Mean<Reader> mean(column, clip);
#pragma unroll
    for (int n = 0; n < 16; ++n) mean.add(t + kTeam * n, x[n]);
    mean.join(shared);
#pragma unroll
    for (int n = 0; n < 16; ++n) x[n] = mean.taken_from(x[n]);
  }
  if (radar::differences(frames.clutter) > 0) {
#pragma unroll
    for (int n = 0; n < 16; ++n) shared[n * kTeam + t][threadIdx.x] = x[n];
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      x[n] = cancelled(frames.clutter, x[n], [&](int later) {
        return shared[min(n * kTeam + t + later, P - 1)][threadIdx.x];
      });
    }
    __syncthreads();
  }
  const float sample_tap = __ldg(frames.sample_taps + column.sample) * Reader::kStep;
#pragma unroll
  for (int n = 0; n < 16; ++n) x[n] = scaled(x[n], __ldg(taps + kTeam * n) * sample_tap);

#pragma unroll
  for (int n = 0; n < 8; ++n) butterfly(x[n], x[n + 8]);
  finish_dft16(x);
#pragma unroll
  for (int k1 = 0; k1 < 16; ++k1) shared[k1 * kTeam + t][threadIdx.x] = x[bit_reversed<16>(k1)];
  __syncthreads();
  if (!column.inside) return false;

  float2* out = rows.row(job.y * P + t, column.channel) + column.sample;
  const std::int64_t bin_step = rows.channels * rows.pitch;
#pragma unroll
  for (int i = 0; i < 16 / kTeam; ++i, out += kTeam * bin_step) {
    const int k1 = t + kTeam * i;
#pragma unroll
    for (int member = 0; member < kTeam; ++member)
      x[member] = shared[k1 * kTeam + member][threadIdx.x];
    if constexpr (kTeam > 1) kLastPasses<kTeam, P>.of(k1)(x);
    float2* bin = out;
#pragma unroll
    for (int k2 = 0; k2 < kTeam; ++k2, bin += 16 * bin_step) *bin = x[bit_reversed<kTeam>(k2)];
  }
  return looks && look.has_burst(blanking_of<Reader>(frames));
}

/// Out of line, as few tiles have a burst, and the others need their registers.
template <int P, class Reader>
__device__ __noinline__ void transform_clipped_tile(const RadarFrames& frames, Tiles tiles,
                                                    uint2 job, RadarRows rows) {
  extern __shared__ float2 shared[];
  transform_tile<P, Reader, true>(frames, tiles, job, rows, shared);
  __syncthreads();
}

/// Ends with a barrier.
template <class Reader, int P = 256>
__device__ __forceinline__ void transform_any_tile(const RadarFrames& frames, const Tiles& tiles,
                                                   uint2 job, const RadarRows& rows,
                                                   float2* shared) {
  if constexpr (P > 16) {
    if (rows.pulses < P) return transform_any_tile<Reader, P / 2>(frames, tiles, job, rows, shared);
  }
  if (__syncthreads_or(transform_tile<P, Reader>(frames, tiles, job, rows, shared)) != 0)
    transform_clipped_tile<P, Reader>(frames, tiles, job, rows);
}

/// A block's job is (item, step), and its threads are (column, member). The first items are the
/// tiles of frame `step`. With a relay, the others are the range transforms of frame `step - lag`.
template <class Reader>
__global__ void __launch_bounds__(kRelayThreads, 4)
    transform_frames(const __grid_constant__ RadarFrames frames, Tiles tiles, RadarRows rows,
                     const __grid_constant__ RadarRelay relay) {
  extern __shared__ float2 shared[];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const uint2 job = relay.lag > 0 ? take_job(relay.taken, thread) : uint2{blockIdx.x, blockIdx.y};
  if (const int item = static_cast<int>(job.x) - tiles.count; item >= 0) {
    const int frame = static_cast<int>(job.y) - relay.lag;
    if (frame < 0) return;
    if (thread == 0) acquire_count(relay.done + frame, tiles.count);
    __syncthreads();
    if (rows.samples == 256) {
      relay_beats<256>(relay, rows, frame, item, thread, shared);
    } else {
      relay_beats<512>(relay, rows, frame, item, thread, shared);
    }
    return;
  }

  if (static_cast<int>(job.y) >= frames.count) return;
  transform_any_tile<Reader>(frames, tiles, job, rows, shared);
  if (relay.lag > 0 && thread == 0) release_count(relay.done + job.y);
}

/// The next two kernels turn squares of this many columns and pulses over in shared memory.
constexpr int kSide = 32;
constexpr int kSideThreads = 8;

/// Where a tile's column starts among the columns, or -1 if it lies outside the frame.
__device__ std::int64_t column_start(const Tiles& tiles, int index, const RadarRows& rows) {
  const int channel = tiles.channel(blockIdx.x, index);
  const int sample = tiles.sample(blockIdx.x, index);
  if (channel >= rows.channels || sample >= rows.samples) return -1;
  return ((std::int64_t{blockIdx.y} * rows.channels + channel) * rows.samples + sample) *
         rows.pulses;
}

template <class Reader>
__global__ void gather_columns(const __grid_constant__ RadarFrames frames, Tiles tiles,
                               RadarRows rows, float2* columns) {
  __shared__ float2 square[kSide][kSide + 1];
  const Column<Reader> column(frames, tiles, {blockIdx.x, blockIdx.y}, rows.pulses);
  radar::Clip clip;
  if (frames.blanking.ratio > 0) {
    auto values = stored_column(column, square);
    const bool has_burst = blanking_of<Reader>(frames).has_burst(values, rows.pulses);
    if (values.any(has_burst)) clip = clip_column(column, values, has_burst);
  }
  Mean<Reader> mean(column, clip);
  if (frames.clutter != Clutter::none) {
    for (int pulse = threadIdx.y; pulse < rows.pulses; pulse += kSideThreads)
      mean.add(pulse, blanked(frames, clip, column(pulse)));
    mean.join(square);
  }
  const float sample_tap = frames.sample_taps[column.sample] * Reader::kStep;
  unsigned long long instants = 0;
  for (int first = 0; first < rows.pulses; first += kSide) {
    for (int i = threadIdx.y; i < min(kSide, rows.pulses - first); i += kSideThreads) {
      const int pulse = first + i;
      const Sample value = column.raw(pulse);
      if (column.kMayBeNonfinite && !value.finite()) instants += column.instants(pulse);
      float2 filtered = blanked(frames, clip, column.cleaned(value));
      if (frames.clutter != Clutter::none) filtered = mean.taken_from(filtered);
      if (radar::differences(frames.clutter) > 0) {
        filtered = cancelled(frames.clutter, filtered, [&](int later) {
          return mean.taken_from(blanked(frames, clip, column(pulse + later)));
        });
      }
      square[i][threadIdx.x] = scaled(filtered, frames.pulse_taps[pulse] * sample_tap);
    }
    __syncthreads();
    const int pulse = first + static_cast<int>(threadIdx.x);
    for (int i = threadIdx.y; i < kSide && pulse < rows.pulses; i += kSideThreads) {
      const std::int64_t start = column_start(tiles, i, rows);
      if (start >= 0) columns[start + pulse] = square[threadIdx.x][i];
    }
    __syncthreads();
  }
  if (instants > 0) atomicAdd(&frames.counts->nonfinite, instants);
}

__global__ void scatter_columns(const float2* columns, Tiles tiles, RadarRows rows) {
  __shared__ float2 square[kSide][kSide + 1];
  const bool inside = column_start(tiles, threadIdx.x, rows) >= 0;
  for (int first = 0; first < rows.pulses; first += kSide) {
    const int bin = first + static_cast<int>(threadIdx.x);
    for (int i = threadIdx.y; i < kSide && bin < rows.pulses; i += kSideThreads) {
      const std::int64_t start = column_start(tiles, i, rows);
      if (start >= 0) square[threadIdx.x][i] = columns[start + bin];
    }
    __syncthreads();
    for (int i = threadIdx.y; inside && i < min(kSide, rows.pulses - first); i += kSideThreads) {
      rows.row(std::int64_t{blockIdx.y} * rows.pulses + first + i,
               tiles.channel(blockIdx.x, threadIdx.x))[tiles.sample(blockIdx.x, threadIdx.x)] =
          square[i][threadIdx.x];
    }
    __syncthreads();
  }
}

bool is_int16(SampleFormat format) {
  return format.kind == SampleFormat::Kind::signed_integer && format.bits == 16;
}

bool is_paired(const PulseOrder& order) {
  return order.format.complex && !order.format.big_endian && order.run == 1;
}

auto frames_kernel(const PulseOrder& order) {
  return !is_int16(order.format) ? transform_frames<FloatPairs>
         : is_paired(order)      ? transform_frames<Int16Pairs>
                                 : transform_frames<ByComponent<std::int16_t>>;
}

int tile_columns(int pulses) { return 16 * kRelayThreads / pulses; }

/// A Doppler block's exchange and its FirstLook. A range block needs less.
constexpr std::size_t kSharedBytes =
    sizeof(float2) * 16 * kRelayThreads + sizeof(FirstLook<1, kRelayThreads>);

void launch_frames(const RadarFrames& frames, const RadarRows& rows, const RadarRelay& relay,
                   cudaStream_t stream) {
  const int columns = tile_columns(rows.pulses);
  const Tiles tiles(frames.order, columns);
  frames_kernel(frames.order)<<<dim3(tiles.count + relay.range_blocks, frames.count + relay.lag),
                                dim3(columns, kRelayThreads / columns), kSharedBytes, stream>>>(
      frames, tiles, rows, relay);
  check_launch("transform_frames");
}

}  // namespace

bool has_fused_doppler(const PulseOrder& order, int pulses) {
  const bool cf32 = order.format == SampleFormat{} && is_paired(order);
  return (cf32 || is_int16(order.format)) && pulses >= 16 && pulses <= 256 &&
         (pulses & (pulses - 1)) == 0;
}

void launch_fused_doppler(const RadarFrames& frames, const RadarRows& rows, cudaStream_t stream) {
  launch_frames(frames, rows, {}, stream);
}

RadarRelay plan_relay(const PulseOrder& order, int pulses) {
  if (!has_fused_doppler(order, pulses) || (order.samples != 256 && order.samples != 512) ||
      general_path_only()) {
    return {};
  }
  int device = 0;
  int cache_bytes = 0;
  int resident = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, device),
        "cudaDeviceGetAttribute");
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, frames_kernel(order),
                                                      kRelayThreads, kSharedBytes),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");

  const int teams = 16 * kRelayThreads / order.samples;
  const int ways = std::gcd(order.channels, teams);
  RadarRelay relay;
  relay.way_shift = std::countr_zero(static_cast<unsigned>(ways));
  relay.range_blocks = pulses * ways / teams;
  // A frame's blocks should have ended by the time that those which wait for them start.
  const int step = Tiles(order, tile_columns(pulses)).count + relay.range_blocks;
  relay.lag = std::max((resident * multiprocessors(device) + step / 2) / step, 1);
  // The rows that wait, and those that are being written and read, may take half of the cache.
  const auto live_bytes =
      std::int64_t{2 * relay.lag + 1} * pulses * order.values() * std::int64_t{sizeof(float2)};
  // One block to a multiprocessor would leave it idle while that block waits.
  return resident > 1 && live_bytes <= cache_bytes / 2 ? relay : RadarRelay{};
}

void launch_relay(const RadarFrames& frames, const RadarRows& rows, const RadarRelay& relay,
                  cudaStream_t stream) {
  check(cudaMemsetAsync(relay.taken, 0, sizeof(unsigned) * (RadarRelay::kApart + frames.count),
                        stream),
        "cudaMemsetAsync");
  RadarRelay own = relay;
  own.lag = std::min(relay.lag, frames.count);
  launch_frames(frames, rows, own, stream);
}

void launch_gather_columns(const RadarFrames& frames, const RadarRows& rows, float2* columns,
                           cudaStream_t stream) {
  const Tiles tiles(frames.order, kSide);
  const auto kernel = with_component_type(
      frames.order.format, [](auto type) { return &gather_columns<ByComponent<decltype(type)>>; });
  kernel<<<dim3(tiles.count, frames.count), dim3(kSide, kSideThreads), 0, stream>>>(frames, tiles,
                                                                                    rows, columns);
  check_launch("gather_columns");
}

void launch_scatter_columns(const float2* columns, int frames, const RadarRows& rows,
                            cudaStream_t stream) {
  const Tiles tiles({.format = {}, .channels = rows.channels, .samples = rows.samples}, kSide);
  scatter_columns<<<dim3(tiles.count, frames), dim3(kSide, kSideThreads), 0, stream>>>(columns,
                                                                                       tiles, rows);
  check_launch("scatter_columns");
}

}  // namespace chirpd::dsp::cuda
