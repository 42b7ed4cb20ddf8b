#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/range_doppler/cuda/engine.hpp"
#include "dsp/detectors/range_doppler/cuda/transforms.hpp"

namespace chirpd::dsp::cuda {
namespace {

using radar::RadarDesign;

/// What a batch needs until it is collected.
struct Slot {
  Slot(const RadarDesign& design, const RadarRoute& route, Arena& device, Arena& pinned)
      : transforms(design, route, device),
        maps{device.take<float>(std::int64_t{design.batch_frames} * design.doppler.size *
                                design.bare_rules.pitch),
             0, design.range.size, design.bare_rules.pitch},
        list{device.take<unsigned>(std::int64_t{design.batch_frames} * design.doppler.size *
                                   design.range.size),
             pinned.take<radar::Peak>(PeakList::kPinned),
             device.take<radar::Peak>(design.most_peaks()), device.take<RadarCounts>(1),
             pinned.take<RadarCounts>(1)},
        surveys(pinned.take<radar::ChannelSurvey>(design.batch_frames * design.order.channels)) {}

  Stream stream;
  RadarTransforms transforms;
  RadarMaps maps;
  PeakList list;
  radar::ChannelSurvey* surveys;
};

struct Arrays {
  /// With arenas that have no memory, it only measures.
  Arrays(const RadarDesign& design, Arena& device, Arena& pinned) : route(design) {
    const auto place = [&]<class T>(const std::vector<T>& table) {
      T* copy = device.take<T>(std::ssize(table));
      if (copy != nullptr)
        copy_now(copy, table.data(), sizeof(T) * table.size(), cudaStreamPerThread);
      return copy;
    };
    rules = design.rules(place);
    survey = design.bare_survey;
    survey.taps = place(design.range.taps);
    frames = {.order = design.order,
              .clutter = design.radar().clutter,
              .pulse_taps = place(design.doppler.taps),
              .sample_taps = survey.taps};
    if (!design.filter.empty()) {
      route.filter.spectrum = reinterpret_cast<const float2*>(place(
          radar::filter_spectrum(design.filter, route.length, design.lead - route.filter.lead)));
    }
    staging = device.take<std::byte>(design.staging_frames() *
                                     static_cast<std::int64_t>(design.frame_bytes()));
    for (int i = 0; i < design.depth; ++i) slots.emplace_back(design, route, device, pinned);
  }

  RadarRoute route;
  radar::Rules rules;
  radar::Survey survey;
  RadarFrames frames;
  std::byte* staging;
  std::deque<Slot> slots;
};

struct Sizes {
  Sizes(const RadarDesign& design, int device_index) {
    use_device(device_index);
    hidden_bytes = design.depth * Arrays(design, device, pinned).route.hidden_bytes;
  }

  Arena device;
  Arena pinned;
  std::size_t hidden_bytes;
};

/// Each batch in flight has a stream of its own. Its kernels fill the gaps in the others', and the
/// next batch's samples are copied meanwhile.
class RadarEngine final : public radar::Engine {
 public:
  RadarEngine(const RadarDesign& design, int device, const Sizes& sizes)
      : design_(design),
        device_(device),
        device_memory_(make_device_memory(sizes.device.used())),
        pinned_memory_(make_pinned_memory(sizes.pinned.used())),
        device_arena_(device_memory_.get()),
        pinned_arena_(pinned_memory_.get()),
        arrays_(design, device_arena_, pinned_arena_) {
    for (Slot& slot : arrays_.slots) {
      slot.stream = make_stream();
      slot.transforms.attach(slot.stream.get());
    }
  }

  ~RadarEngine() override {
    static_cast<void>(cudaSetDevice(device_));
    static_cast<void>(cudaStreamSynchronize(copy_.get()));
    for (const Slot& slot : arrays_.slots)
      static_cast<void>(cudaStreamSynchronize(slot.stream.get()));
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    use_device(device_);
    check(cudaMemcpyAsync(arrays_.staging + offset, bytes.data(), bytes.size(), cudaMemcpyDefault,
                          copy_.get()),
          "cudaMemcpyAsync");
    copying_ = true;
  }

  [[nodiscard]] const std::byte* staging() const override { return arrays_.staging; }

  [[nodiscard]] bool reaches(const std::byte* frames) const override {
    use_device(device_);
    cudaPointerAttributes memory{};
    check(cudaPointerGetAttributes(&memory, frames), "cudaPointerGetAttributes");
    return memory.type == cudaMemoryTypeDevice && memory.device == device_ &&
           reinterpret_cast<std::uintptr_t>(frames) % design_.order.format.bytes() == 0;
  }

  void release_input() override {
    if (std::exchange(copying_, false)) {
      check(cudaStreamSynchronize(copy_.get()), "cudaStreamSynchronize");
    }
    if (std::exchange(reading_in_place_, false)) {
      for (const Slot& slot : arrays_.slots) await(slot);
    }
  }

  void start(const std::byte* frames, int count) override {
    use_device(device_);
    Slot& slot = slot_of(started_++);
    cudaStream_t stream = slot.stream.get();
    if (copying_) {
      check(cudaEventRecord(uploaded_.get(), copy_.get()), "cudaEventRecord");
      check(cudaStreamWaitEvent(stream, uploaded_.get()), "cudaStreamWaitEvent");
    }
    const std::byte* staging_end = staging() + design_.staging_frames() * design_.frame_bytes();
    reading_in_place_ |= std::less{}(frames, staging()) || !std::less{}(frames, staging_end);

    RadarFrames batch = arrays_.frames;
    batch.bytes = frames;
    batch.count = slot.maps.frames = count;
    batch.counts = slot.list.counts;
    slot.transforms.make_maps(batch, arrays_.survey, slot.surveys, slot.maps);
    launch_find_peaks(arrays_.rules, slot.maps, slot.list, stream);
  }

  radar::BatchResult collect() override {
    use_device(device_);
    const Slot& slot = slot_of(collected_++);
    await(slot);
    std::span peaks(slot.list.pinned, slot.list.totals->peaks);
    if (peaks.size() > PeakList::kPinned) {
      flood_.resize(peaks.size());
      std::copy_n(slot.list.pinned, PeakList::kPinned, flood_.data());
      copy_now(&flood_[PeakList::kPinned], slot.list.spilled + PeakList::kPinned,
               sizeof(radar::Peak) * (peaks.size() - PeakList::kPinned), slot.stream.get());
      peaks = flood_;
    }
    return {peaks,
            {slot.surveys, static_cast<std::size_t>(slot.maps.frames * design_.order.channels)},
            slot.list.totals->nonfinite};
  }

  std::vector<float> latest_map() override {
    use_device(device_);
    const Slot& slot = slot_of(started_ - 1);
    std::vector<float> map(arrays_.rules.map_floats());
    copy_now(map.data(), slot.maps.powers + (slot.maps.frames - 1) * map.size(),
             sizeof(float) * map.size(), slot.stream.get());
    return map;
  }

  picture::Maps latest_maps() override {
    const Slot& slot = slot_of(started_ - 1);
    return {{.stream = slot.stream.get()}, slot.maps.powers, slot.maps.pitch};
  }

 private:
  Slot& slot_of(std::size_t batch) { return arrays_.slots[batch % arrays_.slots.size()]; }

  static void await(const Slot& slot) {
    check(cudaStreamSynchronize(slot.stream.get()), "the range-Doppler search");
  }

  const RadarDesign& design_;
  int device_;
  Stream copy_ = make_stream();
  Event uploaded_ = make_event();
  DeviceMemory device_memory_;
  PinnedMemory pinned_memory_;
  Arena device_arena_;
  Arena pinned_arena_;
  Arrays arrays_;
  std::vector<radar::Peak> flood_;
  std::size_t started_ = 0;
  std::size_t collected_ = 0;
  bool copying_ = false;           ///< From the caller's memory.
  bool reading_in_place_ = false;  ///< Kernels are reading the caller's memory.
};

}  // namespace

MemoryNeed radar_memory(const RadarDesign& design, int device) {
  const Sizes sizes(design, device);
  return {sizes.pinned.used(), sizes.device.used() + sizes.hidden_bytes};
}

std::unique_ptr<radar::Engine> make_radar_engine(const RadarDesign& design, int device) {
  const Sizes sizes(design, device);
  return std::make_unique<RadarEngine>(design, device, sizes);
}

}  // namespace chirpd::dsp::cuda
