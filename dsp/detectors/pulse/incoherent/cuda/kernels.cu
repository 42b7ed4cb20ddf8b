#include "dsp/detectors/pulse/incoherent/cuda/kernels.hpp"

#include "dsp/cuda/fused_shape.cuh"

namespace chirpd::dsp::cuda {
namespace {

using incoherent::Arrays;
using incoherent::RowSums;
using incoherent::SubBands;

constexpr int kWarp = 32;

/// What a kernel needs to find and read samples.
struct Staging {
  SampleFormat format;
  int channels;
  bool swap_iq;
  std::int64_t samples;
};

/// The block has written a spectrum. It is lost if all its channels are equal.
__device__ void mark_if_lost(float* powers, int channels) {
  __syncthreads();
  bool differs = false;
  for (int i = threadIdx.x; i < channels; i += blockDim.x) differs |= powers[i] != powers[0];
  if (__syncthreads_or(differs)) return;
  for (int i = threadIdx.x; i < channels; i += blockDim.x) powers[i] = NAN;
}

/// A block decodes one spectrum.
template <class T>
__global__ void decode_spectra(const __grid_constant__ Arrays a, Staging in, std::int64_t first) {
  const std::int64_t index = first + blockIdx.x;
  const std::byte* raw = a.staging + index % in.samples * in.channels * sizeof(T);
  float* powers = a.spectrum(index);
  bool nonfinite = false;
  for (int i = threadIdx.x; i < a.channels; i += blockDim.x) {
    powers[i] = incoherent::decode_power<T>(raw + i * sizeof(T), in.format.big_endian);
    nonfinite |= !incoherent::is_there(powers[i]);
  }
  nonfinite = __syncthreads_or(nonfinite);
  if (threadIdx.x == 0) a.nonfinite[a.row_of(index)] = nonfinite ? 1 : 0;
  mark_if_lost(powers, a.channels);
}

/// Thread t reads samples t, t + N / 16, … of half a frame. Not inlined, which keeps a kernel for
/// each length and not for each format too.
template <class T>
__device__ __noinline__ void load_half(const std::byte* raw, Staging in, int channel, int stride,
                                       float2* out, int* nonfinite) {
  const int bytes = in.format.complex ? 2 * sizeof(T) : sizeof(T);
#pragma unroll
  for (int n = 0; n < 8; ++n) {
    const std::byte* instant = raw + std::int64_t{n} * stride * in.channels * bytes;
    const Sample sample =
        decode_as<T>(instant + channel * bytes, in.format.complex, in.format.big_endian).or_zero();
    out[n] = in.swap_iq ? float2{sample.im, sample.re} : float2{sample.re, sample.im};
    if constexpr (std::is_floating_point_v<T>) {
      if (nonfinite != nullptr && holds_nonfinite<T>(instant, in.format, in.channels))
        atomicAdd(nonfinite, 1);
    }
  }
}

__device__ void load_half_of_any(const std::byte* raw, Staging in, int channel, int stride,
                                 float2* out, int* nonfinite) {
  const auto as = [&](auto type) {
    load_half<decltype(type)>(raw, in, channel, stride, out, nonfinite);
  };
  const int bits = in.format.bits;
  if (in.format.kind == SampleFormat::Kind::floating) return bits == 32 ? as(0.0F) : as(0.0);
  const bool is_signed = in.format.kind == SampleFormat::Kind::signed_integer;
  if (bits == 8) return is_signed ? as(std::int8_t{}) : as(std::uint8_t{});
  if (bits == 16) return is_signed ? as(std::int16_t{}) : as(std::uint16_t{});
  return is_signed ? as(std::int32_t{}) : as(std::uint32_t{});
}

/// A block makes one spectrum, frame by frame, with the sums of its bins in registers. At 256
/// points a warp holds two transforms, which then do the same work.
template <int N>
__global__ void __launch_bounds__(fused::Shape<N>::kThreads)
    channelise(const __grid_constant__ Arrays a, Staging in, SubBands bands, std::int64_t first) {
  using Fft = BlockFft<N>;
  extern __shared__ float2 all_shared[];
  const int thread = threadIdx.x % Fft::kThreads;
  const bool leads = threadIdx.x < Fft::kThreads;
  const Fft fft(thread, all_shared + threadIdx.x / Fft::kThreads * Fft::kSharedPoints);
  const std::int64_t index = first + blockIdx.x;
  const std::int64_t sample_bytes = in.channels * (in.format.bits / (in.format.complex ? 4 : 8));
  int* nonfinite = a.nonfinite + a.row_of(index);
  if (threadIdx.x == 0) *nonfinite = 0;
  __syncthreads();

  float sums[16] = {};
  for (int channel = 0; channel < in.channels; ++channel) {
    float2 half[8];
    const auto load = [&](std::int64_t start) {
      const std::int64_t sample = (index * bands.hop + start) % in.samples + thread;
      load_half_of_any(a.staging + sample * sample_bytes, in, channel, Fft::kThreads, half,
                       leads && channel == 0 && start < bands.hop ? nonfinite : nullptr);
    };
    load(0);
    for (std::int64_t start = 0; start < bands.hop; start += N / 2) {
      float2 x[16];
#pragma unroll
      for (int n = 0; n < 16; ++n) {
        if (n == 8) load(start + N / 2);
        const float tap = sinpif((static_cast<float>(thread + Fft::kThreads * n) + 0.5F) / N);
        x[n] = {half[n % 8].x * tap, half[n % 8].y * tap};
      }
      fft(x);
      __syncthreads();
#pragma unroll
      for (int n = 0; n < 16; ++n)
        sums[n] += a.gains[channel] * (x[n].x * x[n].x + x[n].y * x[n].y);
    }
  }
  float* powers = a.spectrum(index);
#pragma unroll
  for (int n = 0; n < 16; ++n) {
    const int channel = bands.channel_of(fft.bin(n));
    if (leads && channel < a.channels) powers[channel] = sums[n];
  }
  mark_if_lost(powers, a.channels);
}

template <class Step>
__global__ void run_step(const __grid_constant__ Arrays a, Step step, int width,
                         std::int64_t count) {
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) step(a, static_cast<int>(index % width), static_cast<int>(index / width));
}

/// A lane adds up times lane, lane + 32, … of a tile.
template <int kUnits>
__device__ __forceinline__ void add_tile(const RowSums& sums, int row, int time) {
  float totals[kUnits] = {};
#pragma unroll 4
  for (int term = 0; term < sums.count; ++term) {
    const float* source = sums.source(row, term) + time;
#pragma unroll
    for (int i = 0; i < kUnits; ++i) totals[i] += __ldg(source + kWarp * i);
  }
  float* out = sums.to + std::int64_t{row} * sums.width + time;
#pragma unroll
  for (int i = 0; i < kUnits; ++i) out[kWarp * i] = totals[i];
}

/// A warp makes one tile of a row. A block's warps have neighbouring rows, which read much the same
/// values, so the first-level cache serves most of them.
template <int kUnits, int kRows>
__global__ void __launch_bounds__(kWarp* kRows) add_rows(RowSums sums, int tiles) {
  const int row = blockIdx.x / tiles * kRows + threadIdx.y;
  const int first = blockIdx.x % tiles * kUnits * kWarp;
  if (row >= sums.rows) return;
  if (first + kUnits * kWarp <= sums.width) return add_tile<kUnits>(sums, row, first + threadIdx.x);
  for (int time = first; time < sums.width; time += kWarp)
    add_tile<1>(sums, row, time + threadIdx.x);
}

template <int kUnits, int kRows>
void launch_tiles(const RowSums& sums, cudaStream_t stream) {
  const int tiles = divide_up(sums.width, kUnits * kWarp);
  add_rows<kUnits, kRows>
      <<<tiles * divide_up(sums.rows, kRows), dim3(kWarp, kRows), 0, stream>>>(sums, tiles);
  check_launch("add_rows");
}

}  // namespace

void launch_detect(const incoherent::Design& design, const Arrays& arrays, std::int64_t first,
                   int count, cudaStream_t stream) {
  const Input& input = design.input;
  const Staging in{input.format, input.channels, input.swap_iq, design.staging_samples()};
  if (input.holds_spectra()) {
    with_component_type(input.format, [&](auto type) {
      decode_spectra<decltype(type)><<<count, 256, 0, stream>>>(arrays, in, first);
    });
    return check_launch("decode_spectra");
  }
  fused::with_length(design.bands.length, [&](auto length) {
    constexpr int N = decltype(length)::value;
    using Shape = fused::Shape<N>;
    fused::allow_shared_memory<N>(channelise<N>);
    channelise<N>
        <<<count, Shape::kThreads, Shape::kSharedBytes, stream>>>(arrays, in, design.bands, first);
    check_launch("channelise");
  });
}

void launch_step(const incoherent::Step& step, const Arrays& arrays, int width, int height,
                 cudaStream_t stream) {
  constexpr std::int64_t kThreads = 64;
  const std::int64_t count = std::int64_t{width} * height;
  const auto blocks = static_cast<unsigned>(divide_up(count, kThreads));
  std::visit(
      [&](const auto& own) {
        run_step<<<blocks, kThreads, 0, stream>>>(arrays, own, width, count);
      },
      step);
  check_launch("run_step");
}

void launch_row_sums(const RowSums& sums, cudaStream_t stream) { launch_tiles<8, 8>(sums, stream); }

}  // namespace chirpd::dsp::cuda
