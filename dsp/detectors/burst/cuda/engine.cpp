#include "dsp/detectors/burst/engine.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dsp/cuda/fused_transform.hpp"
#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/burst/cuda/kernels.hpp"
#include "dsp/front/cuda/condition_kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

using burst::BurstDesign;
using burst::kEpochFrames;
using burst::Stretches;

struct BurstArrays {
  BurstArrays(const BurstDesign& design, int /*device_index*/, Arena& device, Arena& pinned)
      : view{noise::Model(design.grid, device), design.take_rows(device), design.first_bin,
             design.level_rule},
        staging(device.take<std::byte>(design.staging_samples *
                                       static_cast<std::int64_t>(design.input.sample_bytes()))),
        window(device.take<float>(design.bins)),
        frames(device.take<float2>(std::int64_t{design.batch_frames} * design.input.channels *
                                   design.bins)),
        nonfinite(device.take<unsigned long long>(1)),
        rows(design.take_rows(pinned)),
        means(pinned.take<float>(std::int64_t{burst::most_stretches(design)} *
                                 design.input.channels * design.columns)),
        live_frames(pinned.take<float>(std::int64_t{burst::most_stretches(design)} *
                                       design.input.channels)),
        counted(pinned.take<unsigned long long>(1)) {
    for (burst::Gate*& gates : slots) gates = device.take<burst::Gate>(design.most_epochs);
  }

  BurstView view;
  std::byte* staging;
  float* window;
  float2* frames;
  unsigned long long* nonfinite;
  std::array<burst::Gate*, 2> slots{};
  // Pinned:
  burst::Rows rows;
  float* means;
  float* live_frames;
  unsigned long long* counted;
};

/// The host waits once in a batch, for the means that the floor follows. The rows of a search go
/// back on a stream of their own, while the next batch comes in.
class BurstEngine final : public burst::Engine {
 public:
  BurstEngine(const BurstDesign& design, int device) : design_(design), shell_(design, device) {
    *arrays_.counted = 0;
    copy_now(arrays_.window, window_taps(design.window, design.bins).data(),
             design.bins * sizeof(float), compute_);
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    shell_.use();
    shell_.follow(inward_, transformed_);
    shell_.send(arrays_.staging + offset, bytes, inward_);
  }
  void await_uploads() override { await(inward_, "copying samples"); }

  void transform(const front::Batch& batch) override {
    shell_.use();
    shell_.follow(compute_, inward_);
    const Conditioning conditioning{design_.input,           arrays_.view.model, arrays_.staging,
                                    design_.staging_samples, design_.hop,        arrays_.window};
    if (design_.input.format.kind == SampleFormat::Kind::floating) {
      launch_count_nonfinite(conditioning, batch, arrays_.nonfinite, compute_);
      shell_.send<unsigned long long>(arrays_.counted, {arrays_.nonfinite, 1}, compute_);
      counting_ = true;
    }
    if (batch.run.frames > 0) {
      launch_windowing(conditioning, batch, arrays_.frames, compute_);
      launch_fused_transform(arrays_.frames, design_.bins,
                             std::int64_t{batch.run.frames} * design_.input.channels, false,
                             compute_);
      launch_keep_spectra(arrays_.view, batch.run, arrays_.frames, compute_);
    }
    shell_.follow(transformed_, compute_);
  }

  std::uint64_t nonfinite() override {
    if (std::exchange(counting_, false)) await(transformed_, "counting non-finite samples");
    return *arrays_.counted;
  }

  std::span<const float> average(const Stretches& stretches) override {
    launch_average(arrays_.view, stretches, arrays_.means, arrays_.live_frames, compute_);
    await(compute_, "measuring the floor");
    return {arrays_.means,
            static_cast<std::size_t>(stretches.count) * design_.input.channels * design_.columns};
  }

  [[nodiscard]] const float* live_frames() const override { return arrays_.live_frames; }

  void start(const Stretches& epochs, std::span<const float> floors,
             std::span<const burst::Gate> gates) override {
    const std::size_t slot = shell_.begin_batch();
    const noise::Model& model = arrays_.view.model;
    const std::int64_t floats = std::int64_t{design_.input.channels} * design_.bins;
    each_part(epochs.first / kEpochFrames, epochs.count, model.grid.epoch_ring,
              [&](std::int64_t at, std::int64_t done, std::int64_t count) {
                shell_.send(model.shape + at * floats,
                            floors.subspan(done * floats, count * floats), compute_);
              });
    shell_.send(arrays_.slots.at(slot), gates, compute_);
    launch_box_search(arrays_.view, epochs, arrays_.slots.at(slot), compute_);

    shell_.follow(outward_, compute_);
    const burst::Rows& from = arrays_.view.rows;
    const burst::Rows& to = arrays_.rows;
    each_part(epochs.first, std::int64_t{epochs.count} * kEpochFrames, from.frames,
              [&](std::int64_t at, std::int64_t /*done*/, std::int64_t count) {
                const auto fetch = [&]<class T>(T* pinned, const T* device, std::size_t size) {
                  shell_.send<T>(pinned, {device, size}, outward_);
                };
                const std::int64_t cells = count * from.columns;
                fetch(to.powers + to.cell(at), from.powers + from.cell(at), cells);
                fetch(to.values + to.cell(at), from.values + from.cell(at), cells);
                fetch(to.facts + at, from.facts + at, count);
                fetch(to.slots_of(at), from.slots_of(at),
                      cells / burst::kTileFrames / burst::kTileColumns);
              });
    shell_.end_batch(slot, outward_);
  }

  void collect() override { static_cast<void>(shell_.collect("the burst search")); }
  [[nodiscard]] burst::Rows rows() const override { return arrays_.rows; }

  picture::Frames frames(const noise::Run& run) override {
    return {{.stream = compute_}, arrays_.view.model, run};
  }

 private:
  /// Calls `visit(place, done, count)` for the one or two parts of a range in a circle.
  template <class Visit>
  static void each_part(std::int64_t first, std::int64_t count, std::int64_t size, Visit visit) {
    const std::int64_t part = std::min(count, size - first % size);
    visit(first % size, 0, part);
    if (part < count) visit(0, part, count - part);
  }

  const BurstDesign& design_;
  Shell<BurstArrays> shell_;
  BurstArrays& arrays_ = shell_.arrays();
  cudaStream_t inward_ = shell_.keep(make_stream());
  cudaStream_t compute_ = shell_.keep(make_stream());
  cudaStream_t outward_ = shell_.keep(make_stream());
  /// It has no work of its own, and waits until the latest samples have been used.
  cudaStream_t transformed_ = shell_.keep(make_stream());
  bool counting_ = false;
};

}  // namespace

MemoryNeed burst_memory(const BurstDesign& design, int device) {
  const Measured<BurstArrays> sizes(design, device);
  return {sizes.pinned.used(), sizes.device.used()};
}

std::unique_ptr<burst::Engine> make_burst_engine(const BurstDesign& design, int device) {
  return std::make_unique<BurstEngine>(design, device);
}

}  // namespace chirpd::dsp::cuda
