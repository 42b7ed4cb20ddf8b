#include "dsp/front/cuda/condition_kernels.hpp"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/row_tiles.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/front/cuda/warp_team.cuh"
#include "dsp/front/decode.hpp"
#include "dsp/front/level_step.hpp"
#include "dsp/front/retaper.hpp"
#include "dsp/front/shape_steps.hpp"
#include "dsp/front/shared_noise.hpp"

// A row is one channel of one frame, or of one item of a noise step.
namespace chirpd::dsp::cuda {
namespace {

using noise::Model;
using noise::Run;
using noise::SliceSums;

constexpr int kThreads = RowTiles::kThreads;

/// One row's raw samples in the circular buffer.
template <class T>
class RawRow {
 public:
  __device__ RawRow(const Conditioning& c, std::int64_t position, int row)
      : input_(c.input), stride_(input_.channels * (input_.format.complex ? 2 : 1)) {
    const std::int64_t start =
        (position + std::int64_t{row / input_.channels} * c.hop) % c.staging_samples;
    wrap_ = static_cast<int>(smaller<std::int64_t>(c.staging_samples - start, c.model.grid.bins));
    wrapped_ =
        reinterpret_cast<const T*>(c.staging + row % input_.channels * input_.format.bytes());
    first_ = wrapped_ + start * stride_;
  }

  __device__ Sample operator[](int n) const {
    const SampleFormat& format = input_.format;
    const T* at =
        (n < wrap_ ? first_ : wrapped_) + std::int64_t{n < wrap_ ? n : n - wrap_} * stride_;
    // Loaded whatever the format, so that no branch keeps the loads of several samples apart.
    const T pair[2] = {__ldg(at), __ldg(at + (format.complex ? 1 : 0))};
    Sample x =
        decode_as<T>(reinterpret_cast<const std::byte*>(pair), format.complex, format.big_endian);
    if constexpr (std::is_floating_point_v<T>) x = x.or_zero();
    return input_.swap_iq ? Sample{x.im, x.re} : x;
  }

 private:
  const Input& input_;
  int stride_;
  int wrap_;  ///< The sample that lies at the buffer's start.
  const T* first_;
  const T* wrapped_;
};

template <class T>
__global__ void count_nonfinite(Conditioning c, std::int64_t first, std::int64_t count,
                                unsigned long long* total) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const std::int64_t sample_bytes = c.input.channels * c.input.format.bytes();
  const bool bad =
      i < count &&
      holds_nonfinite<T>(c.staging + wrap_once(first + i, c.staging_samples) * sample_bytes,
                         c.input.format, c.input.channels);
  const int in_block = __syncthreads_count(bad);
  if (threadIdx.x == 0 && in_block > 0) atomicAdd(total, static_cast<unsigned long long>(in_block));
}

struct AddSums {
  __device__ SliceSums operator()(const SliceSums& a, const SliceSums& b) const {
    return {a.origin_re,
            a.origin_im,
            a.re + b.re,
            a.im + b.im,
            a.weight + b.weight,
            a.flips + b.flips,
            a.variation + b.variation,
            larger(a.peak, b.peak)};
  }
};

/// Block (row, slice).
template <class T>
__global__ void sum_slices(const __grid_constant__ Conditioning c, std::int64_t position) {
  const noise::Grid& grid = c.model.grid;
  const RawRow<T> raw(c, position, blockIdx.x);
  const Sample origin = raw[0];
  const int length = divide_up(grid.bins, grid.slices);
  const int first = blockIdx.y * length;
  SliceSums sums{origin.re, origin.im, 0, 0, 0, 0, 0, 0};
  const int end = min(first + length, grid.bins);
  bool zeros = false;
#pragma unroll 8
  for (int n = first + threadIdx.x; n < end; n += kThreads) {
    const Sample x = raw[n];
    const float tap = __ldg(c.window + n);
    const float weight = x.zero() ? 0 : tap;
    sums.re += weight * (x.re - origin.re);
    sums.im += weight * (x.im - origin.im);
    sums.weight += weight;
    sums.peak = fmaxf(sums.peak, fmaxf(fabsf(x.re), fabsf(x.im)));
    zeros |= x.zero();
    sums.variation += tap * (fabsf(x.re - origin.re) + fabsf(x.im - origin.im));
  }
  // A change counts with the tap before it, and is found from the side that is zero. Zeros follow
  // the frame.
  if (end == grid.bins && threadIdx.x == 0 && !raw[end - 1].zero()) sums.flips = c.window[end - 1];
  for (int n = first + threadIdx.x; std::is_integral_v<T> && zeros && n < end; n += kThreads) {
    if (!raw[n].zero()) continue;
    if (n > 0 && !raw[n - 1].zero()) sums.flips += c.window[n - 1];
    if (n + 1 < grid.bins && !raw[n + 1].zero()) sums.flips += c.window[n];
  }
  using Reduce = cub::BlockReduce<SliceSums, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  sums = Reduce(storage).Reduce(sums, AddSums{});
  if (threadIdx.x == 0)
    c.model.slice_sums[std::int64_t{blockIdx.x} * grid.slices + blockIdx.y] = sums;
}

struct RowSlots {
  __device__ RowSlots(const Model& m, const Run& run, std::int64_t row)
      : index(static_cast<int>(row) / m.grid.channels),
        channel(static_cast<int>(row) % m.grid.channels),
        frame(m.frame_slot(run.first + index, channel)),
        epoch(m.epoch_slot(run.epoch_of(index), channel)) {}

  int index, channel;
  std::int64_t frame, epoch;
};

template <class T>
__global__ void apply_window(const __grid_constant__ Conditioning c, std::int64_t position, Run run,
                             RowTiles tiles, float2* __restrict__ frames) {
  tiles.each([&](std::int64_t row, int first, int end) {
    const RawRow<T> raw(c, position, static_cast<int>(row));
    const RowSlots slots(c.model, run, row);
    const Sample offset = c.model.offset(run, slots.index, slots.channel);
    const bool zeros_too = c.model.frames[slots.frame].zeros_count;
#pragma unroll 8
    for (int n = first; n < end; n += kThreads) {
      const Sample x = raw[n];
      const float tap = __ldg(c.window + n);
      const float weight = x.zero() && !zeros_too ? 0 : tap;
      frames[row * tiles.width + n] = {(x.re - offset.re) * weight, (x.im - offset.im) * weight};
    }
  });
}

struct Powers {
  const float2* spectrum;
  __device__ float operator()(int bin) const { return norm(__ldg(spectrum + bin)); }
};

struct RetaperedPowers {
  const float2* spectrum;
  int bins;
  __device__ float operator()(int bin) const {
    return noise::retapered_power([&](int offset) {
      const float2 x = __ldg(spectrum + wrap_once(bin + offset, bins));
      return Sample{x.x, x.y};
    });
  }
};

/// The mean of the noise among `total` powers, from their median. The whole block calls it.
template <class Power>
__device__ float noise_mean(int total, Power power) {
  constexpr int kOwn = noise::kPowerBuckets / kThreads;
  using Scan = cub::BlockScan<int, kThreads>;
  __shared__ typename Scan::TempStorage storage;
  __shared__ int counts[noise::kPowerBuckets];

  __shared__ float mean;

  for (int i = threadIdx.x; i < noise::kPowerBuckets; i += kThreads) counts[i] = 0;
  __syncthreads();
#pragma unroll 4
  for (int i = threadIdx.x; i < total; i += kThreads)
    atomicAdd(&counts[noise::power_bucket(power(i))], 1);
  __syncthreads();

  int inside[kOwn];
  int below[kOwn];
  for (int i = 0; i < kOwn; ++i) inside[i] = counts[threadIdx.x * kOwn + i];
  Scan(storage).ExclusiveSum(inside, below);

  for (int i = 0; i < kOwn; ++i) {
    if (2 * below[i] < total && 2 * (below[i] + inside[i]) >= total) {
      mean = noise::mean_from_median(threadIdx.x * kOwn + i, below[i], inside[i], total);
    }
  }
  __syncthreads();
  return mean;
}

/// Block (row, slice of its bands). Each measures the frame's gain, and stores its powers over
/// that.
__global__ void store_frame_power(const __grid_constant__ Model m, Run run, const float2* spectra) {
  const noise::Grid& grid = m.grid;
  const std::int64_t slot = RowSlots(m, run, blockIdx.x).frame;
  noise::Frame& frame = m.frames[slot];
  const float least = frame.least;
  const Powers powers{spectra + std::int64_t{blockIdx.x} * grid.bins};
  float scale = 0;
  if (frame.informative()) {
    const auto measured = [&](int i) { return powers(i * grid.median_stride); };
    const float gain = larger(noise_mean(grid.median_count(), measured), least);
    if (threadIdx.x == 0 && blockIdx.y == 0) frame.gain = gain;
    scale = 1 / gain;
  }

  float* means = m.row(m.frame_power, slot);
  const int length = divide_up(grid.bands, grid.slices);
  const int first = blockIdx.y * length + threadIdx.x;
  const int end = min(static_cast<int>(blockIdx.y + 1) * length, grid.bands);
  if (!grid.has_own_peaks()) {
#pragma unroll 8
    for (int bin = first; bin < end; bin += kThreads)
      means[bin] = larger(powers(bin), least) * scale;
    return;
  }
  for (int band = first; band < end; band += kThreads) {
    noise::BandPower power = noise::band_power(grid, band, powers);
    if (grid.retapered)
      power.mean = noise::band_power(grid, band, RetaperedPowers{powers.spectrum, grid.bins}).mean;
    means[band] = larger(power.mean, least) * scale;
    m.row(m.frame_peak, slot)[band] = larger(power.peak, least) * scale;
  }
}

/// Block (row). For the sectors, 16 neighbouring threads take each.
__global__ void measure_level(Model m, Run run, const float2* spectra) {
  constexpr int kTeam = kThreads / noise::kSectors;
  __shared__ int below[noise::kSectors];
  const RowSlots slots(m, run, blockIdx.x);
  noise::Frame& frame = m.frames[slots.frame];
  if (frame.dc_weight == 0) return;
  if (threadIdx.x < noise::kSectors) below[threadIdx.x] = 0;

  const Powers powers{spectra + std::int64_t{blockIdx.x} * m.grid.bins};
  const float* weight = m.row(m.level_weight, slots.epoch);
  const auto measured = [&](int i) {
    const int bin = i * m.grid.median_stride;
    return powers(bin) * weight[bin >> m.grid.band_shift];
  };
  const int total = m.grid.median_count();
  const float mean = larger(noise_mean(total, measured), frame.least);

  const int sector = threadIdx.x / kTeam;
  const int end = noise::sector_start(sector + 1, total);
  int count = 0;
#pragma unroll 4
  for (int i = noise::sector_start(sector, total) + threadIdx.x % kTeam; i < end; i += kTeam) {
    count += measured(i) < mean ? 1 : 0;
  }
  atomicAdd(&below[sector], count);
  __syncthreads();
  if (threadIdx.x < WarpTeam::kLanes)
    frame.measured = noise::mean_from_sectors<WarpTeam>(m.grid, mean, below);
}

/// Block (row).
__global__ void measure_contrast(const __grid_constant__ Model m, Run run, const float2* spectra) {
  const RowSlots slots(m, run, blockIdx.x);
  const noise::Contrast contrast(m, run, slots.index, slots.channel);
  const Powers own{spectra + std::int64_t{blockIdx.x} * m.grid.bins};
  const Powers other{own.spectrum +
                     std::int64_t{contrast.other_channel() - slots.channel} * m.grid.bins};
  const int stride = noise::Contrast::stride(m.grid);
  noise::Contrast::Sum sum;
  for (int bin = threadIdx.x * stride; bin < m.grid.bins; bin += kThreads * stride) {
    sum = sum + contrast.at(bin, own(bin), other(bin));
  }
  using Reduce = cub::BlockReduce<noise::Contrast::Sum, kThreads>;
  __shared__ Reduce::TempStorage storage;
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) m.frames[slots.frame].contrast = sum.mean();
}

/// Block (group, part of its cells).
__global__ void draw_outlines(const __grid_constant__ Model m, Run run, float* outlines) {
  const int cells = m.grid.outline_cells();
  const int cell = blockIdx.y * kThreads + threadIdx.x;
  if (cell >= cells) return;
  outlines[std::int64_t{blockIdx.x} * cells + cell] = noise::outline_cell(m, run, blockIdx.x, cell);
}

__global__ void whiten(const __grid_constant__ Whitening whitening, RowTiles tiles) {
  const int channels = whitening.conditioning.input.channels;
  tiles.each([&](std::int64_t row, int first, int end) {
    const int frame = static_cast<int>(row) / channels;
    const int channel = static_cast<int>(row) % channels;
    const auto plain = whitening.of(frame, channel, false);
    const auto without_lines = whitening.of(frame, channel, true);
    float2* __restrict__ spectrum = whitening.spectra + row * tiles.width;
    float2* __restrict__ notched = whitening.notched;
#pragma unroll 4
    for (int bin = first; bin < end; bin += kThreads) {
      const float2 x = spectrum[bin];
      spectrum[bin] = plain(bin, x);
      if (notched != nullptr) notched[row * tiles.width + bin] = without_lines(bin, x);
    }
  });
}

/// Threads for each item of a step.
template <class Step>
constexpr int kTeamSize = 1;
template <template <class> class Step>
constexpr int kTeamSize<Step<WarpTeam>> = WarpTeam::kLanes;

template <class Step>
__global__ void item_step(const __grid_constant__ Model m, Run run, int rows) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / kTeamSize<Step>;
  if (row < rows) Step{}(m, run, row / m.grid.channels, row % m.grid.channels);
}

/// Block (row, part of its bands).
template <class Step>
__global__ void band_step(const __grid_constant__ Model m, Run run) {
  const int row = blockIdx.x;
  const int band = blockIdx.y * kThreads + threadIdx.x;
  if (band >= m.grid.bands) return;
  Step(m, run, row / m.grid.channels, row % m.grid.channels).template at<float>(band);
}

struct EachItem {
  template <class Step>
  void operator()(int items, Step /*step*/) const {
    const int rows = items * model.grid.channels;
    if (rows == 0) return;
    item_step<Step><<<divide_up(rows * kTeamSize<Step>, 32), 32, 0, stream>>>(model, run, rows);
    check_launch("item_step");
  }

  const Model& model;
  const Run& run;
  cudaStream_t stream;
};

struct EachBand {
  template <class Step>
  void operator()(int items, std::type_identity<Step> /*step*/) const {
    if (items == 0) return;
    const dim3 grid(items * model.grid.channels, divide_up(model.grid.bands, kThreads));
    band_step<Step><<<grid, kThreads, 0, stream>>>(model, run);
    check_launch("band_step");
  }

  const Model& model;
  const Run& run;
  cudaStream_t stream;
};

}  // namespace

void launch_count_nonfinite(const Conditioning& c, const front::Batch& batch,
                            unsigned long long* count, cudaStream_t stream) {
  const std::int64_t samples = batch.count_to - batch.count_from;
  if (samples == 0 || c.input.format.kind != SampleFormat::Kind::floating) return;
  const auto kernel = c.input.format.bits == 32 ? count_nonfinite<float> : count_nonfinite<double>;
  const auto blocks = static_cast<unsigned>(divide_up<std::int64_t>(samples, kThreads));
  kernel<<<blocks, kThreads, 0, stream>>>(c, batch.count_from % c.staging_samples, samples, count);
  check_launch("count_nonfinite");
}

void launch_windowing(const Conditioning& c, const front::Batch& batch, float2* frames,
                      cudaStream_t stream) {
  const int rows = batch.run.frames * c.input.channels;
  const RowTiles tiles{rows, c.model.grid.bins};
  with_component_type(c.input.format, [&](auto type) {
    using T = decltype(type);
    sum_slices<T><<<dim3(rows, c.model.grid.slices), kThreads, 0, stream>>>(c, batch.position);
    check_launch("sum_slices");
    noise::estimate_offsets<WarpTeam>(batch.run, EachItem{c.model, batch.run, stream});
    apply_window<T>
        <<<tiles.blocks(), kThreads, 0, stream>>>(c, batch.position, batch.run, tiles, frames);
    check_launch("apply_window");
  });
}

void launch_noise_steps(const Model& m, const Run& run, const float2* spectra,
                        cudaStream_t stream) {
  const int rows = run.frames * m.grid.channels;
  store_frame_power<<<dim3(rows, m.grid.slices), kThreads, 0, stream>>>(m, run, spectra);
  check_launch("store_frame_power");
  noise::estimate_shapes(run, EachBand{m, run, stream});
  measure_level<<<rows, kThreads, 0, stream>>>(m, run, spectra);
  check_launch("measure_level");
  EachItem{m, run, stream}(run.frames, noise::SettleLevel{});
  if (m.grid.channels > 1) {
    measure_contrast<<<rows, kThreads, 0, stream>>>(m, run, spectra);
    check_launch("measure_contrast");
    EachItem{m, run, stream}(run.frames, noise::SettleSharing{});
  }
}

void launch_whitening(const Whitening& whitening, cudaStream_t stream) {
  const noise::Grid& grid = whitening.conditioning.model.grid;
  const RowTiles bins{std::int64_t{whitening.run.frames} * grid.channels, grid.bins};
  whiten<<<bins.blocks(), kThreads, 0, stream>>>(whitening, bins);
  check_launch("whiten");
}

void launch_outlines(const Model& model, const Run& run, float* outlines, cudaStream_t stream) {
  if (run.groups() == 0) return;
  const dim3 blocks(run.groups(), divide_up(model.grid.outline_cells(), kThreads));
  draw_outlines<<<blocks, kThreads, 0, stream>>>(model, run, outlines);
  check_launch("draw_outlines");
}

}  // namespace chirpd::dsp::cuda
