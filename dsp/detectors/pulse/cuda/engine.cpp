#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "dsp/core/window.hpp"
#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/pulse/cuda/blocks.hpp"
#include "dsp/detectors/pulse/cuda/engine.hpp"
#include "dsp/detectors/pulse/cuda/tile_kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

using pulse::kTile;
using pulse::PulseDesign;
using pulse::Range;

constexpr std::size_t kMostBlanks = 4096;  ///< In one launch.
constexpr const char* kPreparing = "preparing samples for the pulse search";

/// What a batch needs until it is collected.
struct Slot {
  pulse::Gate* gates = nullptr;
  pulse::Gate* host_gates = nullptr;  ///< Pinned, as are those below.
  pulse::Trigger* triggers = nullptr;
  unsigned* count = nullptr;
};

struct Arrays {
  Arrays(const PulseDesign& design, int device_index, Arena& device, Arena& pinned)
      : blocks(design, device_index, device) {
    const int channels = design.input.channels;
    const std::int64_t rows = std::int64_t{design.batch_tiles} * channels;
    const auto ring = [&] {
      return SampleRing{device.take<float2>(design.ring_samples * channels), design.ring_samples,
                        channels};
    };
    staging = device.take<std::byte>(design.staging_samples *
                                     static_cast<std::int64_t>(design.input.sample_bytes()));
    samples = {design.input, staging, design.staging_samples,
               ring(),       {},      device.take<std::uint64_t>(design.ring_tiles() * channels)};
    samples.scaled = design.shaped ? ring() : samples.centred;
    offsets = pinned.take<pulse::TileOffset>(design.ring_tiles() * channels);
    gains = pinned.take<float>(design.ring_tiles() * channels);
    count = device.take<unsigned>(1);
    surveys = pinned.take<pulse::TileSurvey>(rows);
    for (auto& slot : noise) slot = pinned.take<pulse::TileNoise>(rows);
    blanks = device.take<pulse::Span>(kMostBlanks);
    sources = device.take<ChunkSource>(design.batch_chunks);
    read_rows = device.take<PulseRow>(design.batch_chunks);
    if (design.shaped) {
      window = device.take<float>(kTile);
      whitening = device.take<float>(std::int64_t{pulse::kWhiteningSize} * channels);
      choices = device.take<pulse::TileChoice>(design.batch_choices);
      chosen =
          device.take<float2>(std::max<std::int64_t>(design.batch_choices * pulse::kSpectrumTiles,
                                                     design.batch_probes * channels) *
                              kTile);
      periodograms = pinned.take<float>(std::int64_t{design.batch_probes} * kTile);
      spectra = pinned.take<pulse::TileSpectrum>(design.batch_choices);
    }
    for (Slot& slot : slots) {
      slot = {device.take<pulse::Gate>(design.batch_blocks),
              pinned.take<pulse::Gate>(design.batch_blocks),
              pinned.take<pulse::Trigger>(std::int64_t{design.cells.slots()} * design.batch_blocks),
              pinned.take<unsigned>(1)};
    }
  }

  PulseBlocks blocks;
  std::byte* staging;
  PulseSamples samples;
  unsigned* count;
  pulse::Span* blanks;
  ChunkSource* sources;
  PulseRow* read_rows;
  float* window = nullptr;
  float* whitening = nullptr;
  pulse::TileChoice* choices = nullptr;
  float2* chosen = nullptr;
  std::array<Slot, 2> slots;
  // Pinned:
  pulse::TileSurvey* surveys;
  pulse::TileOffset* offsets;  ///< [tile of the ring][channel], as are the gains.
  float* gains;
  std::array<pulse::TileNoise*, pulse::kNoiseSlots> noise{};
  pulse::TileSpectrum* spectra = nullptr;
  float* periodograms = nullptr;
};

/// The host waits for several steps of preparing each batch. Those run on a stream of their own,
/// ahead of the search of the batch before, which keeps the GPU busy meanwhile. Samples
/// cross the bus on a third.
class PulseEngine final : public pulse::Engine {
 public:
  PulseEngine(const PulseDesign& design, int device) : design_(design), shell_(design, device) {
    arrays_.blocks.attach(preparing_, searching_);
    if (design.shaped)
      copy_now(arrays_.window, window_taps(Window::blackman_harris, kTile).data(),
               kTile * sizeof(float), preparing_);
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    shell_.send(arrays_.staging + offset, bytes, uploading_);
    uploads_ = true;
  }
  void await_uploads() override {
    if (!std::exchange(uploads_, false)) return;
    shell_.use();
    await(uploading_, "copying samples for the pulse search");
  }

  void survey(Range tiles, std::int64_t end) override {
    if (uploads_) shell_.follow(preparing(), uploading_);
    launch_survey(arrays_.samples, tiles, end, arrays_.surveys, preparing());
    check(cudaEventRecord(surveyed_.get(), preparing_), "cudaEventRecord");
  }
  const pulse::TileSurvey* surveys() override {
    wait_for(surveyed_);
    return arrays_.surveys;
  }

  void centre(Range tiles, std::span<const pulse::TileOffset> offsets) override {
    place(arrays_.offsets, tiles, offsets);
    launch_centre(arrays_.samples, tiles, arrays_.offsets, preparing());
  }

  picture::Tiles centred_tiles() override {
    const SampleRing& ring = arrays_.samples.centred;
    return {
        {.stream = preparing_}, reinterpret_cast<float*>(ring.samples), ring.size, ring.channels};
  }

  std::span<const pulse::TileSpectrum> spectra(
      std::span<const pulse::TileChoice> choices) override {
    send(arrays_.choices, choices);
    launch_spectra(arrays_.samples, arrays_.choices, static_cast<int>(choices.size()),
                   arrays_.window, arrays_.chosen, arrays_.spectra, preparing());
    wait();
    return {arrays_.spectra, choices.size()};
  }

  const float* periodograms(std::int64_t start, std::int64_t step, int count,
                            std::int64_t end) override {
    launch_periodograms(arrays_.samples.centred, start, step, count, end, arrays_.window,
                        arrays_.chosen, arrays_.periodograms, preparing());
    wait();
    return arrays_.periodograms;
  }

  void set_whitening(int channel, std::span<const float> gains) override {
    send(arrays_.whitening + channel * gains.size(), gains);
  }
  void whiten(Range hops, std::int64_t end) override {
    launch_whiten(arrays_.samples, hops, end, arrays_.whitening, preparing());
  }

  void measure(Range tiles, int slot) override {
    launch_measure(arrays_.samples, tiles, arrays_.noise.at(slot), preparing());
    check(cudaEventRecord(measured_.at(slot).get(), preparing_), "cudaEventRecord");
  }
  const pulse::TileNoise* noise(int slot) override {
    wait_for(measured_.at(slot));
    return arrays_.noise.at(slot);
  }

  void scale(Range tiles, std::span<const float> gains) override {
    place(arrays_.gains, tiles, gains);
    launch_scale(arrays_.samples, tiles, arrays_.gains, preparing());
  }

  void blank(std::span<const pulse::Span> spans) override {
    for (std::size_t first = 0; first < spans.size(); first += kMostBlanks) {
      const auto part = spans.subspan(first, std::min(kMostBlanks, spans.size() - first));
      send(arrays_.blanks, part);
      launch_blank(arrays_.samples.scaled, arrays_.blanks, static_cast<int>(part.size()),
                   preparing());
    }
  }

  void start(Range blocks, std::span<const pulse::Gate> gates, std::int64_t end) override {
    const std::size_t index = shell_.begin_batch();
    const Slot& slot = arrays_.slots.at(index);
    std::ranges::copy(gates, slot.host_gates);
    send<pulse::Gate>(slot.gates, {slot.host_gates, gates.size()});
    made_.clear();
    arrays_.blocks.prepare(arrays_.samples.scaled, blocks, end);
    cudaStream_t stream = searching_;
    shell_.follow(stream, preparing_);
    check(cudaMemsetAsync(arrays_.count, 0, sizeof(unsigned), stream), "cudaMemsetAsync");
    arrays_.blocks.search(arrays_.samples.scaled, blocks, end, slot.gates, slot.triggers,
                          arrays_.count);
    check(cudaMemcpyAsync(slot.count, arrays_.count, sizeof(unsigned), cudaMemcpyDeviceToHost,
                          stream),
          "cudaMemcpyAsync");
    shell_.end_batch(index, stream);
  }

  std::span<pulse::Trigger> collect(Range /*blocks*/) override {
    const Slot& slot = arrays_.slots.at(shell_.collect("the pulse search"));
    return {slot.triggers, *slot.count};
  }

  void read(std::span<const pulse::Chunk> chunks) override {
    std::unique_lock lock(reading_);
    while (!chunks.empty()) {
      // As many chunks as have their rows made at once.
      rows_.clear();
      sources_.clear();
      for (const pulse::Chunk& chunk : chunks) {
        if (chunk.trial == pulse::Chunk::kNoFilter) {
          sources_.push_back({chunk, arrays_.samples.scaled, chunk.span.start, false});
          continue;
        }
        const PulseRow row{design_.block_at(chunk.span.start), chunk.trial};
        const auto place = std::ranges::find(rows_, row) - rows_.begin();
        if (place == arrays_.blocks.most_rows()) break;
        if (place == std::ssize(rows_)) rows_.push_back(row);
        sources_.push_back({chunk, arrays_.blocks.outputs(place),
                            chunk.span.start - design_.block_start(row.block), true});
      }
      if (!rows_.empty() && rows_ != made_) {
        made_ = rows_;
        send<PulseRow>(arrays_.read_rows, rows_);
        arrays_.blocks.make_outputs(arrays_.read_rows, static_cast<int>(rows_.size()));
      }
      send<ChunkSource>(arrays_.sources, sources_);
      launch_fill_chunks(arrays_.sources, static_cast<int>(sources_.size()), preparing());
      chunks = chunks.subspan(sources_.size());
    }
    lock.unlock();  // The stream keeps the reads in order.
    wait();
  }

 private:
  [[nodiscard]] cudaStream_t preparing() const {
    shell_.use();
    return preparing_;
  }

  template <class T>
  void send(T* to, std::span<const T> values) const {
    shell_.send(to, values, preparing_);
  }

  /// Into an array that goes round with the ring. Kernels read it where it is, since a copy would
  /// wait for the samples on the bus.
  template <class T>
  void place(T* ring, Range tiles, std::span<const T> values) const {
    const std::size_t channels = design_.input.channels;
    const std::size_t first = tiles.first % design_.ring_tiles() * channels;
    const std::size_t to_end = std::min(values.size(), design_.ring_tiles() * channels - first);
    std::ranges::copy(values.first(to_end), ring + first);
    std::ranges::copy(values.subspan(to_end), ring);
  }

  void wait() const { await(preparing_, kPreparing); }
  void wait_for(const Event& event) const {
    shell_.use();
    check(cudaEventSynchronize(event.get()), kPreparing);
  }

  const PulseDesign& design_;
  Shell<Arrays> shell_;
  Arrays& arrays_ = shell_.arrays();
  cudaStream_t preparing_ = shell_.keep(make_urgent_stream());
  cudaStream_t searching_ = shell_.keep(make_stream());
  cudaStream_t uploading_ = shell_.keep(make_stream());
  Event surveyed_ = make_event();
  std::array<Event, pulse::kNoiseSlots> measured_{make_event(), make_event()};
  bool uploads_ = false;  ///< Some may not have ended.

  std::mutex reading_;
  std::vector<ChunkSource> sources_;
  std::vector<PulseRow> rows_;
  std::vector<PulseRow> made_;  ///< Those whose outputs are on the GPU.
};

}  // namespace

MemoryNeed pulse_memory(const PulseDesign& design, int device) {
  const Measured<Arrays> sizes(design, device);
  const std::size_t tables = design.filtered() ? sizeof(double) * design.block : 0;
  return {sizes.pinned.used() + tables, sizes.device.used()};
}

std::unique_ptr<pulse::Engine> make_pulse_engine(const PulseDesign& design, int device) {
  return std::make_unique<PulseEngine>(design, device);
}

}  // namespace chirpd::dsp::cuda
