#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/range_doppler/cuda/engine.hpp"
#include "dsp/detectors/range_doppler/cuda/transforms.hpp"

namespace chirpd::dsp::cuda {
namespace {

using radar::RadarDesign;

template <class T>
Listed<T> listed(std::int64_t most, Arena& device, Arena& pinned) {
  return {pinned.take<T>(std::min<std::int64_t>(most, kPinnedPeaks)), device.take<T>(most)};
}

/// `flood` takes a list that is too long for its pinned part.
template <class T>
std::span<T> fetched(const Listed<T>& list, std::size_t count, std::vector<T>& flood,
                     cudaStream_t stream) {
  if (count <= kPinnedPeaks) return {list.pinned, count};
  flood.resize(count);
  copy_now(flood.data(), list.on_device, sizeof(T) * count, stream);
  return flood;
}

/// What a batch needs until it is collected.
struct Slot {
  Slot(const RadarDesign& design, const RadarRoute& route, Arena& device, Arena& pinned)
      : transforms(design, route, device),
        maps{device.take<float>(std::int64_t{design.batch_frames} * design.doppler.size *
                                design.bare_rules.pitch),
             0, design.range.size, design.bare_rules.pitch},
        list{device.take<unsigned>(std::int64_t{design.batch_frames} * design.doppler.size *
                                   design.range.size),
             listed<radar::Peak>(design.most_peaks(), device, pinned),
             listed<radar::Bearings>(design.array.bare.size > 0 ? design.most_peaks() : 0, device,
                                     pinned),
             device.take<RadarCounts>(1), pinned.take<RadarCounts>(1)},
        surveys(pinned.take<radar::ChannelSurvey>(design.batch_frames * design.order.channels)),
        sharing(pinned.take<radar::EigenMoments>(design.batch_frames)) {}

  cudaStream_t stream = nullptr;
  RadarTransforms transforms;
  RadarMaps maps;
  PeakList list;
  radar::ChannelSurvey* surveys;
  radar::EigenMoments* sharing;
};

struct Arrays {
  /// With arenas that have no memory, it only measures.
  Arrays(const RadarDesign& design, int /*index*/, Arena& device, Arena& pinned) : route(design) {
    const auto place = [&]<class T>(const std::vector<T>& table) {
      T* copy = device.take<T>(std::ssize(table));
      if (copy != nullptr)
        copy_now(copy, table.data(), sizeof(T) * table.size(), cudaStreamPerThread);
      return copy;
    };
    rules = design.rules(place);
    array = design.array.placed(place);
    survey = design.bare_survey;
    survey.taps = place(design.range.taps);
    frames = {.order = design.order,
              .blanking = design.blanking,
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
  radar::Array array;
  radar::Survey survey;
  RadarFrames frames;
  std::byte* staging;
  std::deque<Slot> slots;
};

/// Each batch in flight has a stream of its own. Its kernels fill the gaps in the others', and the
/// next batch's samples are copied meanwhile.
class RadarEngine final : public radar::Engine {
 public:
  RadarEngine(const RadarDesign& design, int device)
      : design_(design), device_(device), shell_(design, device) {
    for (Slot& slot : arrays_.slots) {
      slot.stream = shell_.keep(make_stream());
      slot.transforms.attach(slot.stream);
    }
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    shell_.send(arrays_.staging + offset, bytes, copy_);
    copying_ = true;
  }

  [[nodiscard]] const std::byte* staging() const override { return arrays_.staging; }

  [[nodiscard]] bool reaches(const std::byte* frames) const override {
    shell_.use();
    cudaPointerAttributes memory{};
    check(cudaPointerGetAttributes(&memory, frames), "cudaPointerGetAttributes");
    return memory.type == cudaMemoryTypeDevice && memory.device == device_ &&
           reinterpret_cast<std::uintptr_t>(frames) % design_.order.format.bytes() == 0;
  }

  void await_uploads() override {
    if (std::exchange(copying_, false)) await(copy_, "copying samples");
    if (std::exchange(reading_in_place_, false)) {
      for (const Slot& slot : arrays_.slots) await(slot.stream, kWork);
    }
  }

  void start(const std::byte* frames, int count) override {
    const std::size_t index = shell_.begin_batch();
    Slot& slot = arrays_.slots[index];
    cudaStream_t stream = slot.stream;
    if (copying_) shell_.follow(stream, copy_);
    const std::byte* staging_end = staging() + design_.staging_frames() * design_.frame_bytes();
    reading_in_place_ |= std::less{}(frames, staging()) || !std::less{}(frames, staging_end);

    RadarFrames batch = arrays_.frames;
    batch.bytes = frames;
    batch.count = slot.maps.frames = count;
    batch.counts = slot.list.counts;
    slot.transforms.make_maps(batch, arrays_.survey, slot.surveys, slot.sharing, slot.maps);
    const radar::SentPulses sent{frames, batch.order, batch.sample_taps, arrays_.array.gather};
    launch_find_peaks(arrays_.rules, slot.maps, slot.transforms.channels(sent), slot.list, stream);
    if (arrays_.array.size > 0) {
      launch_find_bearings(arrays_.rules, arrays_.array, slot.transforms.doppler_rows(), slot.list,
                           stream);
    }
    shell_.end_batch(index, stream);
  }

  radar::BatchResult collect() override {
    const Slot& slot = arrays_.slots[shell_.collect(kWork)];
    const unsigned peaks = slot.list.totals->peaks;
    return {fetched(slot.list.peaks, peaks, flood_, slot.stream),
            fetched(slot.list.bearings, arrays_.array.size > 0 ? peaks : 0, flood_bearings_,
                    slot.stream),
            {slot.surveys, static_cast<std::size_t>(slot.maps.frames * design_.order.channels)},
            {slot.sharing, static_cast<std::size_t>(slot.maps.frames)},
            slot.list.totals->nonfinite,
            slot.list.totals->blanked};
  }

  picture::Maps latest_maps() override {
    const Slot& slot = arrays_.slots[shell_.latest_slot()];
    return {{.stream = slot.stream}, slot.maps.powers, slot.maps.pitch};
  }

 private:
  static constexpr const char* kWork = "the range-Doppler search";

  const RadarDesign& design_;
  int device_;
  Shell<Arrays> shell_;
  Arrays& arrays_ = shell_.arrays();
  cudaStream_t copy_ = shell_.keep(make_stream());
  std::vector<radar::Peak> flood_;
  std::vector<radar::Bearings> flood_bearings_;

  bool copying_ = false;           ///< From the caller's memory.
  bool reading_in_place_ = false;  ///< Kernels are reading the caller's memory.
};

}  // namespace

MemoryNeed radar_memory(const RadarDesign& design, int device) {
  const Measured<Arrays> sizes(design, device);
  return {sizes.pinned.used(),
          sizes.device.used() + design.depth * sizes.arrays.route.hidden_bytes};
}

std::unique_ptr<radar::Engine> make_radar_engine(const RadarDesign& design, int device) {
  return std::make_unique<RadarEngine>(design, device);
}

}  // namespace chirpd::dsp::cuda
