#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/chirp/cuda/transforms.hpp"
#include "dsp/detectors/chirp/drift/cuda/tree_kernels.hpp"
#include "dsp/detectors/chirp/drift/engine_on.hpp"
#include "dsp/front/cuda/condition_kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

using drift::DriftDesign;

constexpr int kStepThreads = 256;
constexpr int kMostGridRows = 65535;

/// Block (columns, row), and further rows in turn.
template <class Step>
__global__ void __launch_bounds__(kStepThreads)
    run_step(int rows, int columns, const __grid_constant__ Step step) {
  const int column = static_cast<int>(blockIdx.x * kStepThreads + threadIdx.x);
  if (column >= columns) return;
  for (int row = static_cast<int>(blockIdx.y); row < rows; row += kMostGridRows) step(row, column);
}

/// Some rows of a block on their way to a plane, for the cells on the bins or those between them.
struct Piece {
  drift::Block block;
  int first_row;
  int between;
  int bins;
  int channels;
  float2* spectra;  ///< [row of the piece][channel][bin]
};

/// [row][sample]
struct Dechirp : Piece {
  chirp::PhaseStep step;
  const float2* frames;

  __device__ void operator()(int row, int n) const {
    float2 turn;
    sincospif(chirp::dechirp_half_turns(step, n, bins) -
                  static_cast<float>(between * n) / static_cast<float>(bins),
              &turn.y, &turn.x);
    for (int channel = 0; channel < channels; ++channel) {
      const float2 x = frames[(block.slot(first_row + row) * channels + channel) * bins + n];
      spectra[(std::int64_t{row} * channels + channel) * bins + n] = {x.x * turn.x - x.y * turn.y,
                                                                      x.x * turn.y + x.y * turn.x};
    }
  }
};

/// [row][bin]
struct StoreCells : Piece {
  drift::Layout layout;
  const drift::RowScale* scales;
  float* plane;

  __device__ void operator()(int row, int bin) const {
    float power = 0;
    for (int channel = 0; channel < channels; ++channel) {
      const float2 x = spectra[(std::int64_t{row} * channels + channel) * bins + bin];
      power += norm(x);
    }
    plane[(first_row + row) * layout.pitch() + 2 * bin + between] = scales[first_row + row](power);
  }
};

/// [row][channel]
struct SmearCells {
  drift::SpectraBlock spectra;
  drift::Smear smear;
  drift::Layout layout;
  float* plane;

  __device__ void operator()(int row, int channel) const {
    const int taps = 2 * smear.reach + 1;
    const float* values = spectra.row(row) + channel - smear.reach;
    float2 cells{};
    for (int tap = 0; tap < taps; ++tap) {
      cells.x = fmaf(values[tap], smear.taps[tap], cells.x);
      cells.y = fmaf(values[tap], smear.taps[taps + tap], cells.y);
    }
    reinterpret_cast<float2*>(plane + row * layout.pitch())[channel] = cells;
  }
};

struct GpuArrays : drift::Arrays {
  GpuArrays(const DriftDesign& design, int device_index, Arena& device, Arena& pinned)
      : Arrays(design, device),
        work(device.take<float>(tree_work_floats(design.layout))),
        counted(pinned.take<unsigned long long>(1)) {
    if (design.spectra()) return;
    static_cast<front::Framing&>(one_rate) = design;
    one_rate.rate_units = {0};
    one_rate.phase_steps = {0};
    one_rate.rules.trials = 1;
    transforms.emplace(one_rate, device_index, device);
    samples = device.take<std::byte>(design.staging_samples *
                                     static_cast<std::int64_t>(design.input.sample_bytes()));
    window = device.take<float>(design.bins);
    bin_mask = device.take<float>(design.bins);
    total = device.take<unsigned long long>(1);
    model = noise::Model(design.grid, device);
    batch = device.take<float2>(transforms->frame_rows() * design.bins);
    piece = device.take<float2>(transforms->frame_rows() * design.bins);
    frames =
        device.take<float2>(std::int64_t{design.sum_frames} * design.input.channels * design.bins);
  }

  float* work;
  unsigned long long* counted;  ///< Pinned: `total`, the non-finite samples so far.
  std::array<int, 0> slots{};   ///< No batch outlasts a call.
  // For voltages:
  chirp::ChirpDesign one_rate;  ///< Whose transforms these are.
  std::optional<Transforms> transforms;
  std::byte* samples = nullptr;
  float* window = nullptr;
  float* bin_mask = nullptr;
  unsigned long long* total = nullptr;
  noise::Model model;
  float2* batch = nullptr;
  float2* piece = nullptr;
  float2* frames = nullptr;  ///< [slot][channel][sample], whitened.
};

/// Everything runs on one stream.
class Gpu {
 public:
  Gpu(const DriftDesign& design, int device) : design_(design), shell_(design, device) {
    if (design.spectra()) return;
    arrays_.transforms->attach(stream_);
    copy(arrays_.window, window_taps(design.window, design.bins).data(),
         design.bins * sizeof(float));
  }

  drift::Arrays& arrays() { return arrays_; }
  picture::Lane lane() { return {.stream = stream_}; }

  void copy(void* to, const void* from, std::size_t bytes) {
    shell_.send(static_cast<std::byte*>(to), {static_cast<const std::byte*>(from), bytes}, stream_);
  }
  void clear(void* memory, std::size_t bytes) {
    shell_.use();
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "cudaMemsetAsync");
  }
  void wait() { await(stream_, "the drift search"); }

  template <class Step>
  void each(int rows, int columns, const Step& step) {
    if (rows == 0 || columns == 0) return;
    const dim3 grid(divide_up(columns, kStepThreads), std::min(rows, kMostGridRows));
    run_step<<<grid, kStepThreads, 0, stream_>>>(rows, columns, step);
    check_launch("run_step");
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) {
    shell_.send(arrays_.samples + offset, bytes, stream_);
  }
  void set_mask(std::span<const float> mask) { shell_.send(arrays_.bin_mask, mask, stream_); }
  [[nodiscard]] const noise::Model& model() const { return arrays_.model; }

  std::uint64_t condition(const front::Batch& batch) {
    shell_.use();
    const Conditioning c{
        design_.input, arrays_.model,  arrays_.samples,  design_.staging_samples,
        design_.hop,   arrays_.window, arrays_.bin_mask, design_.whitening_scale()};
    launch_count_nonfinite(c, batch, arrays_.total, stream_);
    copy(arrays_.counted, arrays_.total, sizeof *arrays_.total);
    if (const noise::Run& run = batch.run; run.frames > 0) {
      launch_windowing(c, batch, arrays_.batch, stream_);
      arrays_.transforms->transform(arrays_.batch, run.frames, false);
      launch_noise_steps(c.model, run, arrays_.batch, stream_);
      launch_whitening({c, run, arrays_.batch}, stream_);
      arrays_.transforms->transform(arrays_.batch, run.frames, true);
    }
    wait();
    return *arrays_.counted - std::exchange(nonfinite_, *arrays_.counted);
  }

  void keep(int frame, int slot) {
    const std::int64_t values = std::int64_t{design_.input.channels} * design_.bins;
    copy(arrays_.frames + slot * values, arrays_.batch + frame * values, values * sizeof(float2));
  }

  void dechirp(const drift::Block& block, chirp::PhaseStep step, float* plane) {
    for (int first = 0; first < block.frames; first += design_.batch_frames) {
      const int rows = std::min(design_.batch_frames, block.frames - first);
      for (const int between : {0, 1}) {
        const Piece piece{block,        first, between, design_.bins, design_.input.channels,
                          arrays_.piece};
        each(rows, design_.bins, Dechirp{piece, step, arrays_.frames});
        arrays_.transforms->transform(arrays_.piece, rows, false);
        each(rows, divide_up(design_.layout.cells, 2),
             StoreCells{piece, design_.layout, arrays_.scales, plane});
      }
    }
  }

  void smear(drift::Smear weights, float* plane) {
    const drift::SpectraBlock& spectra = arrays_.spectra;
    each(spectra.block.frames, spectra.channels,
         SmearCells{spectra, weights, design_.layout, plane});
  }

  void sum_trees(const drift::TreeSearch& search, int first, int end) {
    for (int tree = first; tree < end; ++tree)
      launch_tree(search, tree, design_.shears[tree], arrays_.work, stream_);
  }

 private:
  const DriftDesign& design_;
  Shell<GpuArrays> shell_;
  GpuArrays& arrays_ = shell_.arrays();
  cudaStream_t stream_ = shell_.keep(make_stream());
  std::uint64_t nonfinite_ = 0;
};

}  // namespace

MemoryNeed drift_memory(const DriftDesign& design, int device) {
  const Measured<GpuArrays> sizes(design, device);
  const auto& transforms = sizes.arrays.transforms;
  if (transforms && !transforms->possible())
    throw SettingError("fft-size", "is a length that cuFFT cannot plan. Use a power of two");
  return {sizes.pinned.used(), sizes.device.used() + (transforms ? transforms->hidden_bytes() : 0)};
}

std::unique_ptr<drift::Engine> make_drift_engine(const DriftDesign& design, int device) {
  return std::make_unique<drift::EngineOn<Gpu>>(design, device);
}

}  // namespace chirpd::dsp::cuda
