#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dsp/core/arena.hpp"
#include "dsp/detectors/chirp/drift/engine.hpp"

namespace chirpd::dsp::drift {

/// The arrays that both back ends lay out alike.
struct Arrays {
  Arrays(const DriftDesign& design, Arena& arena)
      : planes(arena.take<float>(design.kept_planes * design.layout.floats())),
        summed(arena.take<float>(design.layout.floats())),
        wanted(arena.take<std::uint8_t>(std::ssize(design.wanted))),
        reached(arena.take<std::uint8_t>(std::ssize(design.planes) * design.layout.tiles())),
        best(arena.take<Key>(design.layout.cells)),
        hits(arena.take<Hit>(design.layout.cells / kCrestCells)),
        hit_count(arena.take<int>(1)),
        footprints(arena.take<Footprint>(design.most_lines)),
        paths(arena.take<Path>(design.strips_at_once)),
        strips(arena.take<float>(design.strips_at_once * design.sum_frames * kStripColumns)),
        scales(arena.take<RowScale>(design.sum_frames)) {
    if (!design.spectra()) return;
    const std::int64_t channels = spectra.channels = design.input.channels;
    const int reach = Smear::reach_for(design.planes.back().smear);
    spectra.margin = reach + 16;  // And a vector.
    staging = arena.take<std::byte>(design.staging_samples *
                                    static_cast<std::int64_t>(design.input.sample_bytes()));
    decoded = arena.take<float>(design.batch_frames * channels);
    nonfinite = arena.take<std::uint8_t>(design.batch_frames);
    taps = arena.take<float>(4 * reach + 2);
    spectra.powers = ring = arena.take<float>(design.sum_frames * channels);
    spectra.standard = arena.take<float>(design.sum_frames * spectra.pitch());
    spectra.moments = arena.take<Moments>(std::int64_t{design.sum_frames} * spectra.bands());
    for (float** array : {&mask, &spectra.ceiling, &spectra.floor, &spectra.deviation,
                          &spectra.work[0], &spectra.work[1]})
      *array = arena.take<float>(channels);
  }

  float* planes;
  float* summed;  ///< A plane as the trees read it.
  std::uint8_t* wanted;
  std::uint8_t* reached;
  Key* best;
  Hit* hits;
  int* hit_count;
  Footprint* footprints;
  Path* paths;
  float* strips;
  RowScale* scales;
  // For spectra:
  std::byte* staging = nullptr;
  float* mask = nullptr;
  float* decoded = nullptr;
  std::uint8_t* nonfinite = nullptr;
  float* ring = nullptr;
  float* taps = nullptr;
  SpectraBlock spectra;
};

/// The engine, over what a back end does its own way. A `Device` owns the Arrays, copies and clears
/// memory in order with its work, runs steps, and has the front end and the kernels that need its
/// vectors.
template <class Device>
class EngineOn final : public Engine {
 public:
  /// `where` is the Device's threads or GPU.
  EngineOn(const DriftDesign& design, int where)
      : design_(design), device_(design, where), held_(design.kept_planes) {
    send<std::uint8_t>(arrays_.wanted, design.wanted);
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    design_.spectra() ? send(arrays_.staging + offset, bytes) : device_.upload(offset, bytes);
  }
  void await_uploads() override { device_.wait(); }

  void set_mask(std::span<const float> mask) override {
    design_.spectra() ? send(arrays_.mask, mask) : device_.set_mask(mask);
  }

  std::uint64_t prepare(const front::Batch& batch) override {
    if (!design_.spectra()) return device_.condition(batch);
    const Input& input = design_.input;
    std::vector<std::uint8_t> nonfinite(batch.run.frames);
    device_.clear(arrays_.nonfinite, nonfinite.size());
    with_component_type(input.format, [&](auto type) {
      device_.each(batch.run.frames, input.channels,
                   DecodeSpectra<decltype(type)>{
                       arrays_.staging, batch.position % design_.staging_samples,
                       design_.staging_samples, input.channels, input.format.big_endian,
                       arrays_.mask, arrays_.decoded, arrays_.nonfinite});
    });
    fetch(nonfinite.data(), arrays_.nonfinite, nonfinite.size());
    return std::count(nonfinite.begin(), nonfinite.end(), 1);
  }

  void keep(int frame, int slot) override {
    if (!design_.spectra()) return device_.keep(frame, slot);
    const std::size_t channels = design_.input.channels;
    send<float>(arrays_.ring + slot * channels, {arrays_.decoded + frame * channels, channels});
  }

  void open_voltages(const Block& block, std::span<const RowScale> rows) override {
    open(block);
    send(arrays_.scales, rows);
  }

  std::vector<Moments> open_spectra(const Block& block) override {
    open(block);
    standardise(arrays_.spectra, [&](int rows, int columns, const auto& step) {
      device_.each(rows, columns, step);
    });
    std::vector<Moments> moments(static_cast<std::size_t>(block.frames) * arrays_.spectra.bands());
    fetch(moments.data(), arrays_.spectra.moments, moments.size() * sizeof(Moments));
    return moments;
  }

  void select(int plane, std::span<const float> taps) override {
    const int slot = std::min(plane, design_.kept_planes - 1);
    selected_ = plane;
    plane_ = arrays_.planes + slot * design_.layout.floats();
    if (std::exchange(held_[slot], plane) == plane) return;
    if (!design_.spectra())
      return device_.dechirp(block_, design_.planes[plane].phase_step, plane_);
    send(arrays_.taps, taps);
    device_.smear(Smear{arrays_.taps, static_cast<int>(taps.size() / 4)}, plane_);
  }

  void sum(const Round& round) override {
    const Layout& layout = design_.layout;
    device_.each(layout.rows, layout.cells,
                 Compress{layout, block_.frames, round.knee, plane_, arrays_.summed});
    send(arrays_.footprints, round.taken);
    device_.each(block_.frames, static_cast<int>(round.taken.size()),
                 Erase{layout, arrays_.footprints, arrays_.summed});
    const Plane& plane = design_.planes[selected_];
    device_.sum_trees({layout, arrays_.summed, arrays_.wanted, round.threshold, arrays_.best,
                       arrays_.reached + std::int64_t{selected_} * layout.tiles(), round.number},
                      plane.first_tree, plane.end_tree);
  }

  void cut(std::span<const Path> paths, float* strips) override {
    const int lines = static_cast<int>(paths.size()) * block_.frames;
    send(arrays_.paths, paths);
    device_.each(lines, kStripColumns,
                 CutStrips{design_.layout, block_.frames, design_.planes[selected_].grain(), plane_,
                           arrays_.paths, arrays_.strips});
    fetch(strips, arrays_.strips, sizeof(float) * lines * kStripColumns);
  }

  const RoundResult& end_round() override {
    const int cells = design_.layout.cells;
    int count = 0;
    device_.each(1, cells, ListCrests{cells, arrays_.best, arrays_.hits, arrays_.hit_count});
    fetch(&count, arrays_.hit_count, sizeof count);
    result_.hits.resize(count);
    if (count == 0) return result_;
    result_.reached.resize(design_.planes.size() * design_.layout.tiles());
    fetch(result_.hits.data(), arrays_.hits, count * sizeof(Hit));
    fetch(result_.reached.data(), arrays_.reached, result_.reached.size());
    device_.clear(arrays_.best, cells * sizeof(Key));
    device_.clear(arrays_.hit_count, sizeof count);
    return result_;
  }

  picture::Frames frames(const noise::Run& run) override {
    return {device_.lane(), device_.model(), run};
  }
  picture::Maps spectra() override {
    return {device_.lane(), arrays_.decoded, design_.input.channels};
  }
  const float* deviations() override { return arrays_.spectra.deviation; }

  void fetch(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) device_.copy(to, from, bytes);
    device_.wait();
  }

 private:
  template <class T>
  void send(T* to, std::span<const T> values) {
    if (!values.empty()) device_.copy(to, values.data(), values.size_bytes());
  }

  void open(const Block& block) {
    arrays_.spectra.block = block_ = block;
    std::fill(held_.begin(), held_.end(), -1);
    device_.clear(arrays_.reached, design_.planes.size() * design_.layout.tiles());
  }

  const DriftDesign& design_;
  Device device_;
  Arrays& arrays_ = device_.arrays();
  std::vector<int> held_;  ///< The plane in each slot.
  Block block_;
  int selected_ = 0;
  float* plane_ = nullptr;
  RoundResult result_;
};

}  // namespace chirpd::dsp::drift
