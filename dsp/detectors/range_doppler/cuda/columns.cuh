#pragma once

#include <bit>
#include <type_traits>

#include "dsp/detectors/range_doppler/cuda/kernels.hpp"

// What comes before the Doppler transform: reading a frame's columns, blanking and the clutter
// filters.
namespace chirpd::dsp::cuda {

// A reader's values times kStep are shares of full scale. That is left to the windows' taps.

/// Reads any layout and byte order.
template <class T>
struct ByComponent {
  using Component = T;
  static constexpr float kStep = 1;
  __device__ static Sample read(const radar::PulseOrder& order, const std::byte* first) {
    return order.read<T>(first, 0);
  }
};

// These two read I and Q with one load, where they are neighbours and little-endian.

struct FloatPairs {
  using Component = float;
  static constexpr float kStep = 1;
  __device__ static Sample read(const radar::PulseOrder& order, const std::byte* first) {
    const float2 pair = __ldg(reinterpret_cast<const float2*>(first));
    return {order.swap ? pair.y : pair.x, order.swap ? pair.x : pair.y};
  }
};

struct Int16Pairs {
  using Component = std::int16_t;
  static constexpr float kStep = 1.0F / 32768;
  __device__ static Sample read(const radar::PulseOrder& order, const std::byte* first) {
    const unsigned pair = __ldg(reinterpret_cast<const unsigned*>(first));
    const auto half = [&](bool upper) {  // Picks its two bytes, and spreads the sign over two more.
      int value = 0;
      asm("prmt.b32 %0, %1, 0, %2;" : "=r"(value) : "r"(pair), "r"(upper ? 0xbb32 : 0x9910));
      return static_cast<float>(value);
    };
    return {half(order.swap), half(!order.swap)};
  }
};

/// A column is one sample of one channel, through all of a frame's pulses. A block takes a tile of
/// them, shaped so that both the stored values and the rows are touched in long pieces.
struct Tiles {
  Tiles(const radar::PulseOrder& order, int columns) {
    const int most = columns < 32 || order.format.bytes() < 8 ? 4 : 8;
    while (channels < most && (order.side_by_side % (2 * channels) == 0 || order.side_by_side > 16))
      channels *= 2;
    sample_shift = std::countr_zero(static_cast<unsigned>(columns / channels));
    across = divide_up(order.channels, channels);
    count = across * divide_up(order.samples, 1 << sample_shift);
  }

  [[nodiscard]] __device__ int channel(unsigned tile, int column) const {
    return static_cast<int>(tile % across) * channels + (column >> sample_shift);
  }
  [[nodiscard]] __device__ int sample(unsigned tile, int column) const {
    return static_cast<int>(tile / across << sample_shift) + (column & ((1 << sample_shift) - 1));
  }

  int channels = 1;
  int sample_shift, across, count;
};

__device__ __forceinline__ float2 minus(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ __forceinline__ float2 scaled(float2 a, float factor) {
  return {a.x * factor, a.y * factor};
}

/// Column threadIdx.x of tile job.x in frame job.y. One that lies outside the frame reads a
/// neighbour's values.
template <class Reader>
struct Column {
  static constexpr bool kMayBeNonfinite = std::is_floating_point_v<typename Reader::Component>;

  __device__ Column(const RadarFrames& all, const Tiles& tiles, uint2 job, int frame_pulses)
      : frames(all),
        pulses(frame_pulses),
        channel(min(tiles.channel(job.x, threadIdx.x), all.order.channels - 1)),
        sample(min(tiles.sample(job.x, threadIdx.x), all.order.samples - 1)),
        inside(channel == tiles.channel(job.x, threadIdx.x) &&
               sample == tiles.sample(job.x, threadIdx.x)),
        offset(all.order.place(channel, sample) * sizeof(typename Reader::Component)),
        pulse_bytes(all.order.bytes()),
        first(all.bytes + job.y * pulses * pulse_bytes) {}

  [[nodiscard]] __device__ const std::byte* at(int pulse) const {
    return first + pulse * pulse_bytes + offset;
  }
  [[nodiscard]] __device__ Sample raw(int pulse) const {
    return Reader::read(frames.order, at(pulse));
  }
  [[nodiscard]] __device__ static float2 cleaned(Sample value) {
    if constexpr (kMayBeNonfinite) value = value.or_zero();
    return {value.re, value.im};
  }
  [[nodiscard]] __device__ float2 operator()(int pulse) const {
    return cleaned(raw(min(pulse, pulses - 1)));
  }

  /// 1 if this pulse's value, which is not finite, is the one that counts for its instant.
  [[nodiscard]] __device__ unsigned instants(int pulse) const {
    return inside && frames.order.template counts_for_instant<typename Reader::Component>(
                         first + pulse * pulse_bytes, channel, sample);
  }

  [[nodiscard]] __device__ bool lost(float2 value) const {
    return fabsf(value.x) + fabsf(value.y) == lost_size;
  }

  const RadarFrames& frames;
  int pulses, channel, sample;
  bool inside;
  std::size_t offset;  ///< In bytes, within a pulse.
  std::size_t pulse_bytes;
  const std::byte* first;
  float lost_size = frames.order.zero_is_lost() ? 0 : -1;
};

/// A column as blanking.hpp describes it. Threads (x, 0 … threads - 1) share it, and all of the
/// block's columns keep in step. `shared` has six floats for each thread,
/// and is free again after any(). The two joins take turns, so each one's barrier also guards the
/// other's memory.
template <class Each>
struct SharedColumn {
  Each each;
  float* shared;
  int threads;

  __device__ __forceinline__ void add(float& a, float& b, float& c) const {
    float3* parts = reinterpret_cast<float3*>(shared + 3 * threads * blockDim.x) + threadIdx.x;
    parts[threadIdx.y * blockDim.x] = {a, b, c};
    __syncthreads();
    a = b = c = 0;
#pragma unroll 4
    for (int y = 0; y < threads; ++y, parts += blockDim.x) {
      a += parts->x;
      b += parts->y;
      c += parts->z;
    }
  }

  __device__ __forceinline__ void join(radar::Spread& spread) const {
    radar::Spread* parts = reinterpret_cast<radar::Spread*>(shared) + threadIdx.x;
    parts[threadIdx.y * blockDim.x] = spread;
    __syncthreads();
    spread = {};
#pragma unroll 4
    for (int y = 0; y < threads; ++y, parts += blockDim.x) spread.join(*parts);
  }

  __device__ static bool any(bool value) { return __syncthreads_or(value) != 0; }
};

/// The same, with its values read from the frame each time.
template <class Reader>
__device__ __forceinline__ auto stored_column(const Column<Reader>& column, void* shared) {
  const auto each = [&column](auto visit) {
    for (unsigned pulse = threadIdx.y; pulse < static_cast<unsigned>(column.pulses);
         pulse += blockDim.y) {
      const float2 value = column(static_cast<int>(pulse));
      visit(Sample{value.x, value.y});
    }
  };
  return SharedColumn<decltype(each)>{each, static_cast<float*>(shared),
                                      static_cast<int>(blockDim.y)};
}

/// Blanking::has_burst for threads that hold 16 values of a column each. It lies in shared memory
/// that nothing else uses, so that it needs only one barrier of its own.
template <int kTeam, int kColumns>
struct FirstLook {
  __device__ __forceinline__ void measure(const float2 (&x)[16]) {
    float2 sum = x[0];
#pragma unroll
    for (int n = 1; n < 16; ++n) sum = {sum.x + x[n].x, sum.y + x[n].y};
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    sum = sums[0][threadIdx.x];
#pragma unroll
    for (int y = 1; y < kTeam; ++y)
      sum = {sum.x + sums[y][threadIdx.x].x, sum.y + sums[y][threadIdx.x].y};
    const Sample centre{sum.x / (16 * kTeam), sum.y / (16 * kTeam)};
    radar::Spread spread;
#pragma unroll
    for (int n = 0; n < 16; ++n) spread.add(radar::distance({x[n].x, x[n].y}, centre));
    spreads[threadIdx.y][threadIdx.x] = spread;
  }

  /// After a further barrier. Only a column's first thread gives the answer.
  [[nodiscard]] __device__ __forceinline__ bool has_burst(const radar::Blanking& rule) const {
    if (threadIdx.y != 0) return false;
    radar::Spread spread = spreads[0][threadIdx.x];
#pragma unroll
    for (int y = 1; y < kTeam; ++y) spread.join(spreads[y][threadIdx.x]);
    return rule.shows_burst(spread, 16 * kTeam);
  }

  float2 sums[kTeam][kColumns];
  radar::Spread spreads[kTeam][kColumns];
};

/// In a reader's units.
template <class Reader>
__device__ __forceinline__ radar::Blanking blanking_of(const RadarFrames& frames) {
  radar::Blanking rule = frames.blanking;
  rule.least /= Reader::kStep;
  return rule;
}

/// Finds what to blank in each of the block's columns, and counts it.
template <class Reader, class Values>
__device__ __forceinline__ radar::Clip clip_column(const Column<Reader>& column, Values& values,
                                                   bool has_burst) {
  const radar::Blanking rule = blanking_of<Reader>(column.frames);
  const radar::Clip clip = rule.find_clip(values, has_burst);
  __syncthreads();
  unsigned count = 0;
  if (has_burst) values.each([&](Sample value) { count += rule.blanks(clip, value) ? 1 : 0; });
  if (count > 0 && column.inside)
    atomicAdd(&column.frames.counts->blanked, static_cast<unsigned long long>(count));
  return clip;
}

__device__ __forceinline__ float2 blanked(const RadarFrames& frames, const radar::Clip& clip,
                                          float2 value) {
  return frames.blanking.blanks(clip, {value.x, value.y}) ? float2{clip.centre.re, clip.centre.im}
                                                          : value;
}

/// The weighted mean of a column. It is taken from the first pulse's value, so that pulses that are
/// all the same leave exact zeros.
template <class Reader>
class Mean {
 public:
  __device__ Mean(const Column<Reader>& column, const radar::Clip& clip)
      : column_(column), origin_(blanked(column.frames, clip, column(0))) {}

  __device__ void add(int pulse, float2 value) {
    const float tap = __ldg(column_.frames.pulse_taps + pulse);
    const float weight = column_.lost(value) ? 0 : tap;
    value = minus(value, origin_);
    sums_ = {fmaf(value.x, weight, sums_.x), fmaf(value.y, weight, sums_.y), sums_.z + weight};
  }

  /// Joins the sums of threads (x, 0 … blockDim.y - 1), in a fixed order.
  __device__ void join(void* shared) {
    float3* parts = static_cast<float3*>(shared) + threadIdx.x;
    parts[threadIdx.y * blockDim.x] = sums_;
    __syncthreads();
    float3 all{0, 0, 1e-30F};
#pragma unroll 4
    for (unsigned y = 0; y < blockDim.y; ++y, parts += blockDim.x) {
      all = {all.x + parts->x, all.y + parts->y, all.z + parts->z};
    }
    __syncthreads();
    mean_ = {all.x / all.z, all.y / all.z};
  }

  [[nodiscard]] __device__ float2 taken_from(float2 value) const {
    return column_.lost(value) ? float2{} : minus(minus(value, origin_), mean_);
  }

 private:
  const Column<Reader>& column_;
  float2 origin_;
  float3 sums_{};  ///< Of the weighted values, and of the weights.
  float2 mean_{};
};

/// An MTI filter's output for one pulse. `pulse(i)` is the value `i` pulses later.
template <class Pulse>
__device__ float2 cancelled(Clutter clutter, float2 own, Pulse pulse) {
  const float2 next = pulse(1);
  return clutter == Clutter::mti2 ? minus(next, own)
                                  : minus(minus(pulse(2), next), minus(next, own));
}

}  // namespace chirpd::dsp::cuda
