// The radar baselines on the GPU: what a good engineer would write with cuFFT.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <type_traits>

#include "dsp/core/host_device.hpp"
#include "dsp/core/window.hpp"
#include "dsp/detectors/range_doppler/axis.hpp"
#include "tools/bench/chain_parts.cuh"
#include "tools/bench/range_doppler/radar_benchmark.hpp"

namespace chirpd::bench {
namespace {

using dsp::divide_up;
using dsp::cuda::check_launch;
using dsp::cuda::make_device_memory;

// The workloads' shapes are fixed, so the chains have them as constants.
struct Beats {
  static constexpr int kSamples = 512;
  static constexpr int kChannels = 8;
};
struct Echoes {
  static constexpr int kSamples = 9000;
  static constexpr int kChannels = 16;
};
constexpr int kFramePulses = 128;
constexpr int kGuard = 2;
constexpr int kReach = 8;
constexpr int kThreads = 256;

/// A thread to an instant. From [frame][pulse][sample][channel] to [frame][channel][pulse][sample].
__global__ void window(const int4* __restrict__ in, const float* __restrict__ sample_taps,
                       const float* __restrict__ pulse_taps, float2* __restrict__ out) {
  constexpr int kChannels = Beats::kChannels;
  constexpr int kMapCells = Beats::kSamples * kFramePulses;
  const int cell = blockIdx.x * kThreads + threadIdx.x;
  const float tap = sample_taps[cell % Beats::kSamples] * pulse_taps[cell / Beats::kSamples];
  const std::size_t instant = std::size_t{blockIdx.y} * kMapCells + cell;
  const int4 low = in[2 * instant];
  const int4 high = in[2 * instant + 1];
  const int pairs[kChannels] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int channel = 0; channel < kChannels; ++channel) {
    out[(std::size_t{blockIdx.y} * kChannels + channel) * kMapCells + cell] = {
        tap * static_cast<short>(pairs[channel]), tap * static_cast<short>(pairs[channel] >> 16)};
  }
}

constexpr int kCancelSamples = 2 * kThreads / Echoes::kChannels;

/// Block (samples, frame). A thread takes two channels of a sample through the pulses. It applies
/// mti3 and the Doppler window, and pads the rows to `length`, in the order that window() gives.
__global__ void cancel(const float4* __restrict__ in, const float* __restrict__ pulse_taps,
                       int length, float2* __restrict__ out) {
  constexpr int kPairs = Echoes::kChannels / 2;
  const int sample = blockIdx.x * kCancelSamples + threadIdx.x % 16 + threadIdx.x / 128 * 16;
  const int pair = threadIdx.x / 16 % kPairs;
  if (sample >= length) return;
  in += (std::size_t{blockIdx.y} * kFramePulses * Echoes::kSamples + sample) * kPairs + pair;
  out += (std::size_t{blockIdx.y} * kPairs + pair) * 2 * kFramePulses * length + sample;
  const auto at = [&](int pulse) {
    return sample < Echoes::kSamples ? in[min(pulse, kFramePulses - 1) * Echoes::kSamples * kPairs]
                                     : float4{};
  };
  float4 a = at(0);
  float4 b = at(1);
  constexpr int kFetched = 8;
  for (int first = 0; first < kFramePulses; first += kFetched) {
    float4 later[kFetched];
#pragma unroll
    for (int i = 0; i < kFetched; ++i) later[i] = at(first + i + 2);
#pragma unroll
    for (int i = 0; i < kFetched; ++i) {
      const float4 c = later[i];
      const float tap = pulse_taps[first + i];
      float2* to = out + (first + i) * length;
      to[0] = {tap * (a.x - 2 * b.x + c.x), tap * (a.y - 2 * b.y + c.y)};
      to[kFramePulses * length] = {tap * (a.z - 2 * b.z + c.z), tap * (a.w - 2 * b.w + c.w)};
      a = b;
      b = c;
    }
  }
}

/// Block (part of a row, row). A thread takes two bins times the conjugate of the filter's.
__global__ void compress(const float4* __restrict__ filter, int pairs, float4* __restrict__ rows) {
  const int pair = blockIdx.x * kThreads + threadIdx.x;
  if (pair >= pairs) return;
  const float4 h = filter[pair];
  float4& x = rows[std::size_t{blockIdx.y} * pairs + pair];
  const float2 a = times({x.x, x.y}, {h.x, -h.y});
  const float2 b = times({x.z, x.w}, {h.z, -h.w});
  x = {a.x, a.y, b.x, b.y};
}

/// A thread to two cells. A row of `spectra` holds `pairs` of them.
template <class Shape>
__global__ void power(const float4* __restrict__ spectra, int pairs, float2* __restrict__ maps) {
  constexpr int kPairs = Shape::kSamples / 2;
  static_assert(kPairs * kFramePulses % kThreads == 0);
  const int pair = blockIdx.x * kThreads + threadIdx.x;
  spectra += (std::size_t{blockIdx.y} * Shape::kChannels * kFramePulses + pair / kPairs) * pairs +
             pair % kPairs;
  float2 sum{};
#pragma unroll
  for (int channel = 0; channel < Shape::kChannels; ++channel) {
    const float4 x = spectra[channel * kFramePulses * pairs];
    sum = {sum.x + x.x * x.x + x.y * x.y, sum.y + x.z * x.z + x.w * x.w};
  }
  maps[std::size_t{blockIdx.y} * kFramePulses * kPairs + pair] = sum;
}

constexpr int kSide = 32;
constexpr int kHalo = kSide + 2 * kReach;

/// A block to a square of cells. Cell averaging, by sums along range and then along Doppler.
template <int kPulseSamples>
__global__ void cfar(const float* __restrict__ maps, int first_frame, float multiplier,
                     HitList list) {
  __shared__ float cells[kHalo][kHalo];
  __shared__ float outer[kHalo][kSide];
  __shared__ float all[kHalo][kSide];
  const float* map = maps + std::size_t{blockIdx.z} * kFramePulses * kPulseSamples;
  const int first_range = blockIdx.x * kSide;
  const int first_bin = blockIdx.y * kSide;
  for (int i = threadIdx.x; i < kHalo * kHalo; i += kThreads) {
    const int range = first_range - kReach + i % kHalo;
    const int bin = (first_bin - kReach + i / kHalo) & (kFramePulses - 1);
    cells[i / kHalo][i % kHalo] =
        range >= 0 && range < kPulseSamples ? map[bin * kPulseSamples + range] : 0;
  }
  __syncthreads();
  const int x = threadIdx.x % kSide;
  for (int y = threadIdx.x / kSide; y < kHalo; y += kThreads / kSide) {
    float sums[2] = {};
#pragma unroll
    for (int i = -kReach; i <= kReach; ++i) sums[abs(i) > kGuard] += cells[y][x + kReach + i];
    outer[y][x] = sums[1];
    all[y][x] = sums[0] + sums[1];
  }
  __syncthreads();
  const int range = first_range + x;
  if (range >= kPulseSamples) return;
  const auto within = [&](int reach) {
    return min(range, reach) + min(kPulseSamples - 1 - range, reach) + 1;
  };
  const int count = within(kReach) * (2 * kReach + 1) - within(kGuard) * (2 * kGuard + 1);
  for (int y = kReach + threadIdx.x / kSide; y < kReach + kSide; y += kThreads / kSide) {
    float sum = 0;
#pragma unroll
    for (int i = -kReach; i <= kReach; ++i) sum += (abs(i) > kGuard ? all : outer)[y + i][x];
    const float own = cells[y][x + kReach];
    if (own * count <= multiplier * sum) continue;
    bool summit = true;
    for (int i = 0; i < 9; ++i) summit &= own >= cells[y + i / 3 - 1][x + kReach + i % 3 - 1];
    if (summit) {
      list.add({first_frame + static_cast<int>(blockIdx.z), first_bin + y - kReach, range, 1, own});
    }
  }
}

/// The Doppler transform commutes with pulse compression. So echoes, like beats, take one
/// two-dimensional transform, and the canceller costs no pass of its own.
template <class Shape>
class Chain {
 public:
  /// Rows are padded to `length`.
  Chain(const RadarWorkload& workload, std::shared_ptr<const std::byte> recording, int batch,
        int length)
      : frames_(workload.frames()),
        batch_(batch),
        length_(length),
        recording_(std::move(recording)),
        work_area_(make_device_memory(
            dsp::cuda::CufftPlan::work_bytes(length, rows(), kFramePulses).value_or(0))),
        plan_(length, rows(), work_area_.get(), stream_.get(), kFramePulses) {
    const auto send = [&](const dsp::cuda::DeviceMemory& to, const auto& values) {
      dsp::cuda::copy_now(to.get(), values.data(), sizeof values[0] * values.size(), stream_.get());
    };
    send(pulse_taps_, dsp::window_taps(dsp::Window::hann, kFramePulses - (kPulsed ? 2 : 0)));
    if constexpr (kPulsed) {
      inverse_.emplace(length, rows(), stream_.get());
      const auto made = dsp::radar::compression_of(workload.radar(), workload.search().input);
      send(range_table_, dsp::radar::filter_spectrum(made.filter, length, 0));
    } else {
      send(range_table_, dsp::window_taps(dsp::Window::hann, length));
    }
  }

  std::vector<RadarMark> pass() const {
    cudaStream_t stream = stream_.get();
    const HitList list{reinterpret_cast<unsigned*>(count_.get()),
                       reinterpret_cast<Hit*>(hits_.get())};
    dsp::cuda::check(cudaMemsetAsync(list.count, 0, sizeof(unsigned), stream), "cudaMemsetAsync");
    for (int frame = 0; frame < frames_; frame += batch_) search(frame, list);

    unsigned count = 0;
    dsp::cuda::copy_now(&count, list.count, sizeof count, stream);
    std::vector<Hit> hits(std::min(count, HitList::kMost));
    dsp::cuda::copy_now(hits.data(), list.hits, hits.size() * sizeof(Hit), stream);
    std::vector<RadarMark> marks;
    for (const Hit& hit : hits) marks.push_back({hit.frame, 1.0 * hit.index, 1.0 * hit.trial});
    return marks;
  }

 private:
  static constexpr bool kPulsed = std::is_same_v<Shape, Echoes>;
  static constexpr int kMapCells = Shape::kSamples * kFramePulses;

  std::int64_t rows() const { return std::int64_t{batch_} * Shape::kChannels * kFramePulses; }

  void transform(int first_frame, int frames, float2* spectra) const {
    cudaStream_t stream = stream_.get();
    const auto* pulse_taps = reinterpret_cast<const float*>(pulse_taps_.get());
    const std::size_t skipped = std::size_t{Shape::kChannels} * first_frame * kMapCells;
    if constexpr (kPulsed) {
      cancel<<<dim3(divide_up(length_, kCancelSamples), frames), kThreads, 0, stream>>>(
          reinterpret_cast<const float4*>(recording_.get()) + skipped / 2, pulse_taps, length_,
          spectra);
      check_launch("cancel");
      plan_.forward(spectra);
      const dim3 grid(divide_up(length_ / 2, kThreads), frames * Shape::kChannels * kFramePulses);
      compress<<<grid, kThreads, 0, stream>>>(reinterpret_cast<const float4*>(range_table_.get()),
                                              length_ / 2, reinterpret_cast<float4*>(spectra));
      check_launch("compress");
      inverse_->plan.inverse(spectra);
    } else {
      window<<<dim3(kMapCells / kThreads, frames), kThreads, 0, stream>>>(
          reinterpret_cast<const int4*>(recording_.get()) + skipped / 4,
          reinterpret_cast<const float*>(range_table_.get()), pulse_taps, spectra);
      check_launch("window");
      plan_.forward(spectra);
    }
  }

  void search(int first_frame, const HitList& list) const {
    cudaStream_t stream = stream_.get();
    const int frames = std::min(batch_, frames_ - first_frame);
    transform(first_frame, frames, reinterpret_cast<float2*>(spectra_.get()));
    power<Shape><<<dim3(kMapCells / 2 / kThreads, frames), kThreads, 0, stream>>>(
        reinterpret_cast<const float4*>(spectra_.get()), length_ / 2,
        reinterpret_cast<float2*>(maps_.get()));
    check_launch("power");
    const dim3 squares(divide_up(Shape::kSamples, kSide), kFramePulses / kSide, frames);
    cfar<Shape::kSamples><<<squares, kThreads, 0, stream>>>(
        reinterpret_cast<const float*>(maps_.get()), first_frame,
        static_cast<float>(std::pow(10, RadarWorkload::kThresholdDb / 10)), list);
    check_launch("cfar");
  }

  int frames_;
  int batch_;
  int length_;
  std::shared_ptr<const std::byte> recording_;
  dsp::cuda::Stream stream_ = dsp::cuda::make_stream();
  dsp::cuda::DeviceMemory pulse_taps_ = make_device_memory(sizeof(float) * kFramePulses);
  /// The window of a beat, or the spectrum of the waveform.
  dsp::cuda::DeviceMemory range_table_ = make_device_memory(sizeof(float2) * length_);
  dsp::cuda::DeviceMemory spectra_ = make_device_memory(sizeof(float2) * rows() * length_);
  dsp::cuda::DeviceMemory maps_ = make_device_memory(sizeof(float) * batch_ * kMapCells);
  dsp::cuda::DeviceMemory count_ = make_device_memory(sizeof(unsigned));
  dsp::cuda::DeviceMemory hits_ = make_device_memory(sizeof(Hit) * HitList::kMost);
  dsp::cuda::DeviceMemory work_area_;
  dsp::cuda::CufftPlan plan_;
  std::optional<RowTransform> inverse_;
};

}  // namespace

std::shared_ptr<const std::byte> on_device(const RadarWorkload& workload, int device) {
  dsp::cuda::use_device(device);
  const std::span<const std::byte> distinct = workload.distinct_frames();
  const std::size_t bytes = workload.frames() * workload.frame_bytes();
  dsp::cuda::DeviceMemory memory = make_device_memory(bytes);
  for (std::size_t at = 0; at < bytes; at += distinct.size()) {
    dsp::cuda::copy_now(memory.get() + at, distinct.data(), std::min(distinct.size(), bytes - at),
                        cudaStreamPerThread);
  }
  return memory;
}

std::vector<Contender> cufft_contenders(const std::shared_ptr<const RadarWorkload>& workload,
                                        const std::shared_ptr<const std::byte>& recording) {
  std::vector<Contender> contenders;
  const auto add = [&]<class Shape>(Shape, int batch, int length, const std::string& padding) {
    contenders.emplace_back("cuFFT chain, batches of " + std::to_string(batch) + padding, workload,
                            [chain = std::make_shared<Chain<Shape>>(
                                 *workload, recording, batch, length)] { return chain->pass(); });
  };
  if (workload->radar().slope_hz_s) {
    // From a batch that fits in the second-level cache, to one whose launches cost nothing.
    for (const int batch : {4, 8, 32, 128}) add(Beats{}, batch, Beats::kSamples, "");
    return contenders;
  }
  // An echo and the waveform take 9999 points, and cuFFT is fastest at these lengths. One frame
  // is already several times any cache.
  for (const int length : {10000, 10368}) {
    for (const int batch : {1, 4})
      add(Echoes{}, batch, length, ", " + std::to_string(length) + " points");
  }
  return contenders;
}

}  // namespace chirpd::bench
