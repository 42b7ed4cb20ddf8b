#include "dsp/detectors/pulse/cuda/tile_kernels.hpp"

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/fused_transform.hpp"
#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/front/decode.hpp"

// A block takes one channel of one tile, which is a row. Where it has kTileSegments threads, each
// takes a segment.
namespace chirpd::dsp::cuda {
namespace {

using pulse::kSegment;
using pulse::kTile;
using pulse::kTileSegments;
using pulse::Range;

constexpr unsigned kWarp = 0xffffffff;
constexpr int kThreads = 256;

struct Row {
  __device__ Row(const PulseSamples& s, Range tiles)
      : tile(tiles.first + blockIdx.x / s.input.channels),
        channel(static_cast<int>(blockIdx.x % s.input.channels)),
        place(tile % (s.centred.size / kTile) * s.input.channels + channel),
        live(s.live[place]) {}

  /// Its entry in the host's memory, which crosses the bus once for the whole block.
  template <class T>
  __device__ T fetch(const T* ring) const {
    alignas(T) __shared__ std::byte bytes[sizeof(T)];
    auto* value = reinterpret_cast<T*>(bytes);
    if (threadIdx.x == 0) *value = ring[place];
    __syncthreads();
    return *value;
  }

  std::int64_t tile;
  int channel;
  std::int64_t place;  ///< In arrays of [tile of the ring][channel].
  std::uint64_t& live;
};

/// A tile in shared memory, padded so that threads can each read a segment.
__device__ int padded(int sample) { return sample + sample / kSegment; }
__device__ bool is_zero(float2 x) { return x.x == 0 && x.y == 0; }
__device__ bool has(std::uint64_t segments, int segment) { return (segments >> segment & 1) != 0; }

__device__ float tile_sum(float value) {
  __shared__ float halves[2];
  value = sum_of_lanes(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) halves[threadIdx.x / 32] = value;
  __syncthreads();
  return halves[0] + halves[1];
}

struct QuietSegments {
  std::uint64_t live = 0;
  std::uint64_t mask = 0;
  float power = 0;
};

/// From each segment's power, which is negative for a dead one. Each warp works it out for itself.
__device__ QuietSegments quiet_segments(const float* powers) {
  float low = powers[threadIdx.x % 32];
  float high = powers[threadIdx.x % 32 + 32];
  const auto those_up_to = [&](float limit) {
    return __ballot_sync(kWarp, low >= 0 && low <= limit) |
           std::uint64_t{__ballot_sync(kWarp, high >= 0 && high <= limit)} << 32;
  };
  QuietSegments quiet{those_up_to(INFINITY)};
  const int count = __popcll(quiet.live);
  const float mean = sum_of_lanes(fmaxf(low, 0) + fmaxf(high, 0)) / static_cast<float>(count);
  if (count < pulse::kLeastQuietSegments || !(mean > 1e-36F)) return quiet;
  low = low < 0 ? -1 : low / mean;
  high = high < 0 ? -1 : high / mean;
  const auto up_to = [&](float limit) {
    const float a = low <= limit ? fmaxf(low, 0) : 0;
    const float b = high <= limit ? fmaxf(high, 0) : 0;
    return pulse::SegmentSums{static_cast<float>(__popcll(those_up_to(limit))), sum_of_lanes(a + b),
                              sum_of_lanes(a * a + b * b)};
  };
  const std::uint64_t mask =
      pulse::clear_of_edges(those_up_to(pulse::quiet_limit(up_to)), quiet.live);
  const int lane = threadIdx.x % 32;
  quiet.power = sum_of_lanes((has(mask, lane) ? low : 0) + (has(mask, lane + 32) ? high : 0)) /
                static_cast<float>(__popcll(mask)) * mean;
  if (quiet.power > 1e-36F) quiet.mask = mask;
  return quiet;
}

template <class T>
__global__ void __launch_bounds__(kTileSegments)
    survey(const __grid_constant__ PulseSamples s, Range tiles, std::int64_t end,
           float nearest_to_zero, pulse::TileSurvey* out) {
  __shared__ float2 tile[kTile + kTileSegments];
  __shared__ float powers[kTileSegments];
  const Row row(s, tiles);
  const SampleFormat format = s.input.format;
  const std::int64_t sample_bytes = s.input.channels * format.bytes();
  const std::byte* raw = s.staging + row.tile * kTile % s.staging_samples * sample_bytes;
  const int present = static_cast<int>(min(std::int64_t{kTile}, end - row.tile * kTile));
  float own_bad = 0;
  float any_bad = 0;
#pragma unroll 4
  for (int n = threadIdx.x; n < kTile; n += kTileSegments) {
    Sample x;
    if (n < present)
      x = decode_as<T>(raw + n * sample_bytes + row.channel * format.bytes(), format.complex,
                       format.big_endian);
    if constexpr (std::is_floating_point_v<T>) {
      own_bad += x.finite() ? 0 : 1;
      if (row.channel == 0 && s.input.channels > 1 && n < present) {
        any_bad += holds_nonfinite<T>(raw + n * sample_bytes, format, s.input.channels) ? 1 : 0;
      }
      x = x.or_zero();
    }
    tile[padded(n)] = s.input.swap_iq ? float2{x.im, x.re} : float2{x.re, x.im};
  }
  __syncthreads();

  float2* own = tile + padded(threadIdx.x * kSegment);
  bool dead = fabsf(own[0].x) <= nearest_to_zero && fabsf(own[0].y) <= nearest_to_zero;
  float power = 0;
  for (int i = 0; i < kSegment; ++i) {
    power += norm(own[i]);
    dead = dead && own[i].x == own[0].x && own[i].y == own[0].y;
  }
  for (int i = 0; i < kSegment && dead; ++i) own[i] = {};
  powers[threadIdx.x] = dead ? -1 : power / kSegment;
  __syncthreads();

  float zeros = 0;
  float flips = 0;
  float2* centred = s.centred.at(row.channel, row.tile * kTile);
  for (int n = threadIdx.x; n < kTile; n += kTileSegments) {
    const float2 x = centred[n] = tile[padded(n)];
    zeros += is_zero(x) ? 1 : 0;
    flips += n + 1 < kTile && is_zero(x) != is_zero(tile[padded(n + 1)]) ? 1 : 0;
  }
  pulse::TileSurvey found{};
  if (__syncthreads_or(zeros > 0 || any_bad > 0)) {
    own_bad = tile_sum(own_bad);
    found.zeros = static_cast<int>(tile_sum(zeros));
    found.flips = own_bad > 0 ? 0 : static_cast<int>(tile_sum(flips));
    found.nonfinite = static_cast<int>(fmaxf(own_bad, tile_sum(any_bad)));
  }

  const QuietSegments quiet = quiet_segments(powers);
  float2 sum{};
  float squares = 0;
  float total = 0;
  for (int i = 0; i < kSegment && has(quiet.mask, threadIdx.x); ++i) {
    const float weight = is_zero(own[i]) && !found.zeros_are_values()
                             ? 0
                             : pulse::offset_weight(threadIdx.x * kSegment + i);
    sum = {fmaf(weight, own[i].x, sum.x), fmaf(weight, own[i].y, sum.y)};
    squares = fmaf(weight, norm(own[i]), squares);
    total += weight;
  }
  sum = {tile_sum(sum.x), tile_sum(sum.y)};
  squares = tile_sum(squares);
  total = tile_sum(total);
  power = tile_sum(power);
  if (threadIdx.x > 0) return;
  found.live = __popcll(quiet.live);
  if (total > 0) {
    found.set_moments(sum.x / total, sum.y / total, squares / total);
    found.power = quiet.power;
    found.overall = power / kTile;
    found.quiet = __popcll(quiet.mask);
  }
  row.live = quiet.live;
  out[blockIdx.x] = found;
}

__global__ void centre(const __grid_constant__ PulseSamples s, Range tiles,
                       const pulse::TileOffset* offsets) {
  const Row row(s, tiles);
  const pulse::TileOffset offset = row.fetch(offsets);
  const std::uint64_t live = row.live;
  float2* tile = s.centred.at(row.channel, row.tile * kTile);
  for (int n = threadIdx.x; n < kTile; n += kThreads) {
    const float2 x = tile[n];
    if (has(live, n / kSegment) && (offset.zeros_too || !is_zero(x)))
      tile[n] = {x.x - offset.re, x.y - offset.im};
  }
}

/// Block (place in the choice, choice).
__global__ void window_tiles(SampleRing ring, const pulse::TileChoice* choices, const float* window,
                             float2* rows) {
  const pulse::TileChoice& choice = choices[blockIdx.y];
  const bool chosen = static_cast<int>(blockIdx.x) < choice.count;
  const float2* tile = ring.at(choice.channel, choice.tiles[blockIdx.x] * kTile);
  float2* out = rows + (std::int64_t{blockIdx.y} * pulse::kSpectrumTiles + blockIdx.x) * kTile;
  for (int n = threadIdx.x; n < kTile; n += kThreads)
    out[n] = chosen ? float2{tile[n].x * window[n], tile[n].y * window[n]} : float2{};
}

/// Block (part of the bins, choice).
__global__ void average_bins(const pulse::TileChoice* choices, const float2* rows,
                             pulse::TileSpectrum* out) {
  const int bin = blockIdx.x * kThreads + threadIdx.x;
  const float2* column = rows + std::int64_t{blockIdx.y} * pulse::kSpectrumTiles * kTile + bin;
  const int count = choices[blockIdx.y].count;
  if (count == 0) return;
  const auto means = pulse::bin_power<float>(count, [&](int i) { return norm(column[i * kTile]); });
  out[blockIdx.y].lasting[bin] = means.lasting;
  out[blockIdx.y].all[bin] = means.all;
}

/// Block (periodogram, channel).
__global__ void window_probes(SampleRing ring, std::int64_t start, std::int64_t step,
                              std::int64_t end, const float* window, float2* rows) {
  const RingWindow input(ring, start + step * blockIdx.x, end);
  float2* out = rows + (std::int64_t{blockIdx.x} * ring.channels + blockIdx.y) * kTile;
  for (int n = threadIdx.x; n < kTile; n += kThreads) {
    const float2 value = input(static_cast<int>(blockIdx.y), n);
    out[n] = {value.x * window[n], value.y * window[n]};
  }
}

/// Block (part of the bins, periodogram).
__global__ void sum_channels(const float2* rows, int channels, float* out) {
  const int bin = blockIdx.x * kThreads + threadIdx.x;
  const float2* column = rows + std::int64_t{blockIdx.y} * channels * kTile + bin;
  float sum = 0;
  for (int channel = 0; channel < channels; ++channel) sum += norm(column[channel * kTile]);
  out[blockIdx.y * kTile + bin] = sum;
}

/// The second transform is of the conjugate, which makes it an inverse one.
__global__ void __launch_bounds__(kThreads, 2)
    whiten(const __grid_constant__ PulseSamples s, Range hops, std::int64_t end,
           const float* gains) {
  using Fft = BlockFft<pulse::kWhiteningSize>;
  static_assert(Fft::kThreads == kThreads);
  __shared__ float2 shared[Fft::kSharedPoints];
  const int thread = threadIdx.x;
  const auto channel = static_cast<int>(blockIdx.x % s.input.channels);
  const std::int64_t position = (hops.first + blockIdx.x / s.input.channels) * pulse::kWhiteningHop;
  const RingWindow input(s.centred, position - kTile, end);
  const Fft fft(thread, shared);
  float2 x[16];
#pragma unroll
  for (int n = 0; n < 16; ++n) x[n] = input(channel, thread + kThreads * n);
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    fft(x);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) shared[padded(fft.bin(n))] = x[n];
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int index = thread + kThreads * n;
      const float gain = pass == 0 ? gains[channel * pulse::kWhiteningSize + index] : 1;
      x[n] = {shared[padded(index)].x * gain, shared[padded(index)].y * -gain};
    }
    __syncthreads();
  }
  float2* out = s.scaled.at(channel, position);
#pragma unroll
  for (int n = 0; n < pulse::kWhiteningHop / kThreads; ++n)
    out[thread + kThreads * n] = x[n + kTile / kThreads];
}

/// For the spectrum, each sixteen threads transform a quarter of the tile.
__global__ void __launch_bounds__(kTileSegments)
    measure(const __grid_constant__ PulseSamples s, Range tiles, pulse::TileNoise* out) {
  using Fft = BlockFft<pulse::kNoiseBands>;
  constexpr int kParts = kTile / pulse::kNoiseBands;
  constexpr int kWords = sizeof(pulse::TileNoise) / sizeof(float);
  __shared__ float2 tile[kParts * Fft::kSharedPoints];
  __shared__ float powers[kTileSegments];
  __shared__ float words[kWords];
  const Row row(s, tiles);
  const int thread = threadIdx.x;
  const float2* scaled = s.scaled.at(row.channel, row.tile * kTile);
#pragma unroll
  for (int n = thread; n < kTile; n += kTileSegments) tile[padded(n)] = scaled[n];
  __syncthreads();
  const float2* own = tile + padded(thread * kSegment);
  float power = 0;
  for (int i = 0; i < kSegment; ++i) power += norm(own[i]);
  powers[thread] = has(row.live, thread) ? power / kSegment : -1;
  __syncthreads();
  const QuietSegments quiet = quiet_segments(powers);
  if (quiet.mask == 0) {
    if (thread == 0) out[blockIdx.x].power = out[blockIdx.x].samples = 0;
    return;
  }

  const int part = thread / Fft::kThreads;
  const float unit = 1 / sqrtf(quiet.power);
  float2 x[16];
  float squares = 0;
  float cubes = 0;
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    const float2 value = tile[padded((part * 16 + n) * kSegment + thread % Fft::kThreads)];
    const float gain = has(quiet.mask, part * 16 + n) ? unit : 0;
    x[n] = {value.x * gain, value.y * gain};
    const float counted = fminf(norm(x[n]), pulse::kLoudestNoise);
    squares += counted * counted;
    cubes += counted * counted * counted;
  }
  squares = tile_sum(squares);
  cubes = tile_sum(cubes);
  const Fft fft(thread % Fft::kThreads, tile + part * Fft::kSharedPoints);
  fft(x);
  __syncthreads();
  auto* bands = reinterpret_cast<float*>(tile);
#pragma unroll
  for (int n = 0; n < 16; ++n) bands[part * pulse::kNoiseBands + fft.bin(n)] = norm(x[n]);
  __syncthreads();

  auto& noise = *reinterpret_cast<pulse::TileNoise*>(words);
  const auto samples = static_cast<float>(__popcll(quiet.mask) * kSegment);
  for (int band = thread; band < pulse::kNoiseBands; band += kTileSegments) {
    float sum = 0;
    for (int i = 0; i < kParts; ++i) sum += bands[i * pulse::kNoiseBands + band];
    noise.spectrum[band] = sum / samples;
  }
  if (thread == 0) {
    noise.samples = samples;
    pulse::finish_moments(quiet.power, quiet.mask, squares, cubes, powers, noise);
  }
  __syncthreads();
  for (int i = thread; i < kWords; i += kTileSegments)
    reinterpret_cast<float*>(out + blockIdx.x)[i] = words[i];
}

__global__ void scale(const __grid_constant__ PulseSamples s, Range tiles, const float* gains) {
  const Row row(s, tiles);
  const float gain = row.fetch(gains);
  float2* tile = s.scaled.at(row.channel, row.tile * kTile);
  for (int n = threadIdx.x; n < kTile; n += kThreads)
    tile[n] = {tile[n].x * gain, tile[n].y * gain};
}

/// Block (span, channel).
__global__ void blank(SampleRing ring, const pulse::Span* spans) {
  const pulse::Span span = spans[blockIdx.x];
  for (std::int64_t position = span.start + threadIdx.x; position < span.end; position += kThreads)
    *ring.at(blockIdx.y, position) = {};
}

/// Block (chunk). Sixteen neighbouring lanes have a segment.
__global__ void fill_chunks(const ChunkSource* sources) {
  __shared__ float sums[pulse::Chunk::kSize / kSegment];
  const ChunkSource source = sources[blockIdx.x];
  const pulse::Chunk& chunk = source.chunk;
  const RingWindow input(source.ring, source.position, INT64_MAX);
  const auto count = static_cast<int>(chunk.span.end - chunk.span.start);  // Whole warps.
  for (int n = threadIdx.x; n < count; n += kThreads) {
    float power = 0;
    for (int channel = 0; channel < source.ring.channels; ++channel) {
      const float2 x = input(channel, n);
      chunk.re(channel)[n] = x.x;
      chunk.im(channel)[n] = source.conjugated ? -x.y : x.y;
      power += norm(x);
    }
    chunk.power[n] = power;
    power = sum_of_lanes<kSegment>(power);
    if (n % kSegment == 0) sums[n / kSegment] = power;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count / kSegment; i += kThreads) chunk.segment_sums()[i] = sums[i];
}

unsigned rows_of(const PulseSamples& samples, Range range) {
  return range.count * samples.input.channels;
}

}  // namespace

void launch_survey(const PulseSamples& samples, Range tiles, std::int64_t end,
                   pulse::TileSurvey* out, cudaStream_t stream) {
  with_component_type(samples.input.format, [&](auto type) {
    survey<decltype(type)><<<rows_of(samples, tiles), kTileSegments, 0, stream>>>(
        samples, tiles, end, pulse::nearest_to_zero(samples.input.format), out);
  });
  check_launch("survey");
}

void launch_centre(const PulseSamples& samples, Range tiles, const pulse::TileOffset* offsets,
                   cudaStream_t stream) {
  centre<<<rows_of(samples, tiles), kThreads, 0, stream>>>(samples, tiles, offsets);
  check_launch("centre");
}

void launch_spectra(const PulseSamples& samples, const pulse::TileChoice* choices, int count,
                    const float* window, float2* rows, pulse::TileSpectrum* out,
                    cudaStream_t stream) {
  window_tiles<<<dim3(pulse::kSpectrumTiles, count), kThreads, 0, stream>>>(samples.centred,
                                                                            choices, window, rows);
  check_launch("window_tiles");
  launch_fused_transform(rows, kTile, std::int64_t{count} * pulse::kSpectrumTiles, false, stream);
  average_bins<<<dim3(kTile / kThreads, count), kThreads, 0, stream>>>(choices, rows, out);
  check_launch("average_bins");
}

void launch_periodograms(const SampleRing& ring, std::int64_t start, std::int64_t step, int count,
                         std::int64_t end, const float* window, float2* rows, float* out,
                         cudaStream_t stream) {
  window_probes<<<dim3(count, ring.channels), kThreads, 0, stream>>>(ring, start, step, end, window,
                                                                     rows);
  check_launch("window_probes");
  launch_fused_transform(rows, kTile, std::int64_t{count} * ring.channels, false, stream);
  sum_channels<<<dim3(kTile / kThreads, count), kThreads, 0, stream>>>(rows, ring.channels, out);
  check_launch("sum_channels");
}

void launch_whiten(const PulseSamples& samples, Range hops, std::int64_t end, const float* gains,
                   cudaStream_t stream) {
  whiten<<<rows_of(samples, hops), kThreads, 0, stream>>>(samples, hops, end, gains);
  check_launch("whiten");
}

void launch_measure(const PulseSamples& samples, Range tiles, pulse::TileNoise* out,
                    cudaStream_t stream) {
  measure<<<rows_of(samples, tiles), kTileSegments, 0, stream>>>(samples, tiles, out);
  check_launch("measure");
}

void launch_scale(const PulseSamples& samples, Range tiles, const float* gains,
                  cudaStream_t stream) {
  scale<<<rows_of(samples, tiles), kThreads, 0, stream>>>(samples, tiles, gains);
  check_launch("scale");
}

void launch_blank(const SampleRing& ring, const pulse::Span* spans, int count,
                  cudaStream_t stream) {
  blank<<<dim3(count, ring.channels), kThreads, 0, stream>>>(ring, spans);
  check_launch("blank");
}

void launch_fill_chunks(const ChunkSource* sources, int count, cudaStream_t stream) {
  fill_chunks<<<count, kThreads, 0, stream>>>(sources);
  check_launch("fill_chunks");
}

}  // namespace chirpd::dsp::cuda
