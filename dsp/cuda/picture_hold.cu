#include <algorithm>
#include <array>

#include "dsp/core/picture_hold.hpp"
#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/pulse/tile.hpp"

// Peaks are held as [slot][line][cell]. Powers are not negative, so their bits sort as integers,
// and an atomic maximum gives the same in any order.
namespace chirpd::dsp::cuda {
namespace {

using picture::Shape;
using picture::Steps;

constexpr int kHoldThreads = 256;
constexpr int kStepsInThread = 16;

__device__ void hold_peak(float* cell, float power) {
  atomicMax(reinterpret_cast<int*>(cell), __float_as_int(fmaxf(power, 0)));
}

/// Takes one cell through the block's steps. All the loads come first, to be in flight together.
template <class Power>
__device__ void hold_cell(const Shape& shape, const Steps& steps, float* cell, Power power) {
  const int first = blockIdx.y * kStepsInThread;
  const int count = min(kStepsInThread, steps.count - first);
  float powers[kStepsInThread];
#pragma unroll
  for (int i = 0; i < kStepsInThread; ++i) powers[i] = power(min(i, count - 1), first);
  int left = shape.row_steps - (steps.phase + first) % shape.row_steps;
  float peak = 0;
#pragma unroll
  for (int i = 0; i < kStepsInThread; ++i) {
    peak = fmaxf(peak, powers[i]);
    if (i < count && (--left == 0 || i == count - 1)) {
      hold_peak(cell + steps.slot(shape, first + i) * shape.row_cells(), peak);
      peak = 0;
      left = shape.row_steps;
    }
  }
}

/// Block (part of the cells, part of the steps).
__global__ void hold_maps(Shape shape, Steps steps, const float* __restrict__ powers, int pitch,
                          float* held) {
  const std::int64_t cell = std::int64_t{blockIdx.x} * kHoldThreads + threadIdx.x;
  if (cell >= shape.row_cells()) return;
  const float* own = powers + cell / shape.along.size * pitch + cell % shape.along.size;
  const std::int64_t map = std::int64_t{pitch} * shape.across.size;
  hold_cell(shape, steps, held + cell, [&](int i, int first) { return own[(first + i) * map]; });
}

/// Block (part of the bands, part of the steps).
__global__ void hold_frames(Shape shape, Steps steps, const __grid_constant__ noise::Model m,
                            noise::Run run, float* held) {
  const int band = blockIdx.x * kHoldThreads + threadIdx.x;
  if (band >= shape.along.size) return;
  const int channels = m.grid.channels;
  const int first_step = blockIdx.y * kStepsInThread;
  const auto first_frame = static_cast<int>((run.first + first_step) % m.grid.frame_ring);
  const auto row_of = [&](int i) {
    return wrap_once(first_frame + i, m.grid.frame_ring) * channels;
  };
  const auto power = [&](int row) { return m.row(m.frame_peak, row)[band] * m.frames[row].gain; };
  if (channels == 1) {
    hold_cell(shape, steps, held + band, [&](int i, int) { return power(row_of(i)); });
  } else {
    hold_cell(shape, steps, held + band, [&](int i, int) {
      float sum = 0;
#pragma unroll 1
      for (int channel = 0; channel < channels; ++channel) sum += power(row_of(i) + channel);
      return sum;
    });
  }

  for (int step = first_step; step < min(first_step + kStepsInThread, steps.count);
       step += shape.row_steps - (steps.phase + step) % shape.row_steps) {
    if (!steps.opens_row(shape, step)) continue;
    float floor = 0;
    for (int channel = 0; channel < channels; ++channel) {
      floor += m.row(m.shape, m.epoch_slot(run.epoch_of(step), channel))[band] *
               m.frames[row_of(step - first_step) + channel].level;
    }
    held[steps.slot(shape, step) * shape.row_cells() + shape.along.size + band] = floor;
  }
}

using TileFft = BlockFft<pulse::kTile>;

/// Block (chosen tile).
__global__ void __launch_bounds__(TileFft::kThreads)
    hold_tiles(Shape shape, Steps steps, const float2* ring, std::int64_t ring_samples,
               int channels, std::int64_t first, const picture::ChosenTile* chosen, float* held) {
  constexpr int kSize = pulse::kTile;
  __shared__ float2 shared[TileFft::kSharedPoints];
  const picture::ChosenTile tile = chosen[blockIdx.x];
  const int thread = threadIdx.x;
  const TileFft fft(thread, shared);
  const float2* samples = ring + (first + tile.step) * kSize % ring_samples;
  float powers[16] = {};
#pragma unroll 1
  for (int channel = 0; channel < channels; ++channel, samples += ring_samples) {
    float2 x[16];
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int at = thread + TileFft::kThreads * n;
      const float weight = (tile.flat ? 1 : 1 - cospif(at * (2.0F / kSize))) / kSize;
      x[n] = {samples[at].x * weight, samples[at].y * weight};
    }
    fft(x);
    __syncthreads();
#pragma unroll
    for (int n = 0; n < 16; ++n) powers[n] += norm(x[n]);
  }
  // Through shared memory, so that a warp's atomics fall on neighbouring cells.
  auto* by_bin = reinterpret_cast<float*>(shared);
#pragma unroll
  for (int n = 0; n < 16; ++n) by_bin[fft.bin(n)] = powers[n];
  __syncthreads();
  float* peaks = held + steps.slot(shape, tile.step) * shape.row_cells();
  const bool opens = steps.opens_row(shape, tile.step);
  for (int bin = thread; bin < kSize; bin += TileFft::kThreads) {
    hold_peak(peaks + bin, by_bin[bin]);
    if (opens) peaks[kSize + bin] = by_bin[bin];
  }
}

/// Block (row, part of its points). It clears the peaks that it reads.
__global__ void close_rows(Shape shape, Steps steps, const float* along_weights,
                           const float* across_weights, float* held, float* out) {
  const int index = blockIdx.y * kHoldThreads + threadIdx.x;
  if (index >= shape.row_points()) return;
  const int point = index % shape.along.points;
  const int line_point = index / shape.along.points;
  float* row = held + steps.slot_of_row(shape, blockIdx.x) * shape.row_cells();
  float peak = 0;
  if (shape.floors && line_point == 1) {
    peak = row[shape.along.size + shape.along.middle_cell(point)] * across_weights[0];
  } else {
    const int first = shape.along.first_place(point);
    const int end = shape.along.first_place(point + 1);
    const int lines_end = shape.across.first_place(line_point + 1);
    for (int across = shape.across.first_place(line_point); across < lines_end; ++across) {
      const int line = shape.across.cell(across);
      float* cells = row + std::int64_t{line} * shape.along.size;
      for (int place = first; place < end; ++place) {
        const int cell = shape.along.cell(place);
        peak = fmaxf(peak, cells[cell] * across_weights[line] * along_weights[cell]);
        cells[cell] = 0;
      }
    }
  }
  out[std::int64_t{blockIdx.x} * shape.row_points() + index] = picture::decibels(peak);
}

class GpuHold final : public picture::Hold {
 public:
  GpuHold(const Shape& shape, const picture::Weights& weights, int device)
      : shape_(shape),
        device_(device),
        along_(on_device(weights.along)),
        across_(on_device(weights.across)),
        held_(make_device_memory(sizeof(float) * shape.row_cells() * shape.most_rows())) {
    for (Call& call : calls_) {
      call = {make_event(),
              make_pinned_memory(sizeof(float) * shape.row_points() * shape.most_rows()),
              make_pinned_memory(sizeof(picture::ChosenTile) * shape.most_steps)};
    }
  }

  ~GpuHold() override {
    static_cast<void>(cudaSetDevice(device_));
    for (const Call& call : calls_) static_cast<void>(cudaEventSynchronize(call.done.get()));
  }

  [[nodiscard]] int depth() const override { return static_cast<int>(calls_.size()); }

  void start(const picture::Source& source, const Steps& steps) override {
    use_device(device_);
    std::visit([&](const auto& each) { add(each, steps); }, source);
    Call& call = call_of(started_++);
    if (steps.closed > 0) {
      const dim3 blocks(steps.closed, divide_up(shape_.row_points(), kHoldThreads));
      close_rows<<<blocks, kHoldThreads, 0, stream_>>>(
          shape_, steps, floats(along_), floats(across_), floats(held_), floats(call.rows));
      check_launch("close_rows");
    }
    check(cudaEventRecord(call.done.get(), stream_), "cudaEventRecord");
  }

  const float* collect() override {
    const Call& call = call_of(collected_++);
    check(cudaEventSynchronize(call.done.get()), "making pictures");
    return floats(call.rows);
  }

 private:
  struct Call {
    Event done;
    PinnedMemory rows;
    PinnedMemory chosen;
  };

  template <class Memory>
  static float* floats(const Memory& memory) {
    return reinterpret_cast<float*>(memory.get());
  }
  static DeviceMemory on_device(const std::vector<float>& values) {
    DeviceMemory memory = make_device_memory(sizeof(float) * values.size());
    copy_now(memory.get(), values.data(), sizeof(float) * values.size(), cudaStreamPerThread);
    return memory;
  }
  Call& call_of(std::size_t number) { return calls_.at(number % calls_.size()); }

  /// Batches may have streams of their own, but they share the open row.
  void use(cudaStream_t stream) {
    if (stream != stream_ && started_ > 0)
      check(cudaStreamWaitEvent(stream, call_of(started_ - 1).done.get()), "cudaStreamWaitEvent");
    stream_ = stream;
  }
  static dim3 blocks_for(std::int64_t cells, const Steps& steps) {
    return {static_cast<unsigned>(divide_up<std::int64_t>(cells, kHoldThreads)),
            static_cast<unsigned>(divide_up(steps.count, kStepsInThread))};
  }

  void add(std::monostate /*nothing*/, const Steps& /*steps*/) {}

  void add(const picture::Maps& maps, const Steps& steps) {
    use(maps.lane.stream);
    hold_maps<<<blocks_for(shape_.row_cells(), steps), kHoldThreads, 0, stream_>>>(
        shape_, steps, maps.powers, maps.pitch, floats(held_));
    check_launch("hold_maps");
  }

  void add(const picture::Frames& frames, const Steps& steps) {
    use(frames.lane.stream);
    hold_frames<<<blocks_for(shape_.along.size, steps), kHoldThreads, 0, stream_>>>(
        shape_, steps, frames.model, frames.run, floats(held_));
    check_launch("hold_frames");
  }

  void add(const picture::Tiles& tiles, const Steps& steps) {
    use(tiles.lane.stream);
    if (tiles.chosen.empty()) return;
    auto* chosen = reinterpret_cast<picture::ChosenTile*>(call_of(started_).chosen.get());
    std::copy(tiles.chosen.begin(), tiles.chosen.end(), chosen);
    hold_tiles<<<static_cast<unsigned>(tiles.chosen.size()), TileFft::kThreads, 0, stream_>>>(
        shape_, steps, reinterpret_cast<const float2*>(tiles.samples), tiles.ring_samples,
        tiles.channels, tiles.first, chosen, floats(held_));
    check_launch("hold_tiles");
  }

  Shape shape_;
  int device_;
  DeviceMemory along_;
  DeviceMemory across_;
  DeviceMemory held_;
  std::array<Call, 4> calls_;      ///< One more than the batches that any search has running.
  cudaStream_t stream_ = nullptr;  ///< The latest source's.
  std::size_t started_ = 0;
  std::size_t collected_ = 0;
};

}  // namespace

std::unique_ptr<picture::Hold> make_hold(const Shape& shape, const picture::Weights& weights,
                                         int device) {
  use_device(device);
  return std::make_unique<GpuHold>(shape, weights, device);
}

}  // namespace chirpd::dsp::cuda
