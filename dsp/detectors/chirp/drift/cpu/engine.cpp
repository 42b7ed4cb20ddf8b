#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <optional>

#include "dsp/cpu/array_kernels.hpp"
#include "dsp/detectors/chirp/cpu/sweep_kernels.hpp"
#include "dsp/detectors/chirp/drift/cpu/kernels.hpp"
#include "dsp/detectors/chirp/drift/engine_on.hpp"
#include "dsp/front/cpu/conditioner.hpp"

namespace chirpd::dsp::cpu {
namespace {

using drift::DriftDesign;

/// Every worker holds several frames' worth of scratch, so very long frames get fewer workers.
int drift_workers(const DriftDesign& design, int threads) {
  return std::clamp((1 << 26) / design.bins, 1, threads);
}

struct HostArrays : drift::Arrays {
  HostArrays(const DriftDesign& design, int workers, Arena& arena) : Arrays(design, arena) {
    for (int worker = 0; worker < workers; ++worker)
      tiles.push_back(arena.take<float>(tree_scratch_floats(design.layout)));
    if (design.spectra()) return;
    conditioner.emplace(design, 1, arena);
    const std::int64_t floats = 2 * padded(design.bins);
    frames = arena.take<float>(floats * design.input.channels * design.sum_frames);
    for (Planar* table : {&half_bin, &on_bins, &between_bins})
      *table = {arena.take<float>(floats / 2), arena.take<float>(floats / 2)};
    for (int worker = 0; worker < workers; ++worker) {
      scratch.emplace_back(design.bins, arena);
      between.push_back(arena.take<float>(floats / 2));
    }
  }

  static std::size_t bytes(const DriftDesign& design, int workers) {
    Arena sizes;
    const HostArrays unused(design, workers, sizes);
    return sizes.used();
  }

  std::vector<float*> tiles;
  // For voltages:
  std::optional<Conditioner> conditioner;
  float* frames = nullptr;  ///< [slot][channel], whitened.
  Planar half_bin, on_bins, between_bins;
  std::vector<Scratch> scratch;
  std::vector<float*> between;
};

class Host {
 public:
  Host(const DriftDesign& design, int workers)
      : design_(design),
        memory_(HostArrays::bytes(design, workers) / sizeof(float)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, workers, arena_),
        pool_(workers) {
    if (design.spectra()) return;
    fft_.emplace(design.bins);
    arrays_.conditioner->fill_window();
    for (int n = 0; n < design.bins; ++n) {
      const double angle = -std::numbers::pi * n / design.bins;
      arrays_.half_bin.re[n] = static_cast<float>(std::cos(angle));
      arrays_.half_bin.im[n] = static_cast<float>(std::sin(angle));
    }
  }

  drift::Arrays& arrays() { return arrays_; }
  picture::Lane lane() { return {.pool = &pool_}; }
  static void copy(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
  static void clear(void* memory, std::size_t bytes) { std::memset(memory, 0, bytes); }
  static void wait() {}

  template <class Step>
  void each(int rows, int columns, const Step& step) {
    constexpr int kPart = 2048;
    const int parts = divide_up(columns, kPart);
    pool_.run(std::int64_t{rows} * parts, [&](std::int64_t task, int /*worker*/) {
      const Step own = step;  // Which no store can then change.
      const auto row = static_cast<int>(task / parts);
      const int first = static_cast<int>(task % parts) * kPart;
      const int end = std::min(first + kPart, columns);
      for (int column = first; column < end; ++column) own(row, column);
    });
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) {
    arrays_.conditioner->upload(offset, bytes);
  }
  void set_mask(std::span<const float> mask) { arrays_.conditioner->set_mask(mask); }
  [[nodiscard]] const noise::Model& model() const { return arrays_.conditioner->model(); }

  std::uint64_t condition(const front::Batch& batch) {
    if (batch.run.frames > 0) arrays_.conditioner->condition(batch, *fft_, pool_, arrays_.scratch);
    return arrays_.conditioner->count_nonfinite(batch);
  }

  void keep(int frame, int slot) {
    std::copy_n(arrays_.conditioner->frame(frame, 0).re,
                2 * padded(design_.bins) * design_.input.channels, kept(slot, 0).re);
  }

  void dechirp(const drift::Block& block, chirp::PhaseStep step, float* plane) {
    fill_dechirp(step, arrays_.on_bins, design_.bins);
    multiply(arrays_.on_bins, arrays_.half_bin, arrays_.between_bins, design_.bins);
    pool_.run(block.frames, [&](std::int64_t row, int worker) {
      const Scratch& own = arrays_.scratch[worker];
      for (int channel = 0; channel < design_.input.channels; ++channel) {
        const Planar x = kept(block.slot(static_cast<int>(row)), channel);
        fft_->power(x, arrays_.on_bins, channel > 0, own.power, own.fft);
        fft_->power(x, arrays_.between_bins, channel > 0, arrays_.between[worker], own.fft);
      }
      interleave_cells(own.power, arrays_.between[worker], arrays_.scales[row],
                       plane + row * design_.layout.pitch(), divide_up(design_.layout.cells, 2));
    });
  }

  void smear(drift::Smear weights, float* plane) {
    const drift::SpectraBlock& spectra = arrays_.spectra;
    pool_.run(spectra.block.frames, [&](std::int64_t row, int /*worker*/) {
      smear_cells(spectra.row(static_cast<int>(row)), weights, plane + row * design_.layout.pitch(),
                  spectra.channels);
    });
  }

  void sum_trees(const drift::TreeSearch& search, int first, int end) {
    pool_.run(search.layout.tiles(), [&](std::int64_t tile, int worker) {
      if (search.reached[tile] < search.round) return;
      for (int tree = first; tree < end; ++tree)
        sum_tile(search, tree, design_.shears[tree], static_cast<int>(tile), arrays_.tiles[worker]);
    });
  }

 private:
  [[nodiscard]] Planar kept(std::int64_t slot, int channel) const {
    return Planar::at(
        arrays_.frames + 2 * padded(design_.bins) * (slot * design_.input.channels + channel),
        design_.bins);
  }

  const DriftDesign& design_;
  Floats memory_;
  Arena arena_;
  HostArrays arrays_;
  std::optional<Fft> fft_;
  ThreadPool pool_;
};

}  // namespace

MemoryNeed drift_memory(const DriftDesign& design, int threads) {
  return {HostArrays::bytes(design, drift_workers(design, threads)) +
              (design.spectra() ? 0 : Fft::table_bytes(design.bins)),
          0};
}

std::unique_ptr<drift::Engine> make_drift_engine(const DriftDesign& design, int threads) {
  return std::make_unique<drift::EngineOn<Host>>(design, drift_workers(design, threads));
}

}  // namespace chirpd::dsp::cpu
