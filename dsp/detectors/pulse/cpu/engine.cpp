#include "dsp/detectors/pulse/cpu/engine.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>

#include "dsp/cpu/array_kernels.hpp"
#include "dsp/detectors/pulse/cpu/kernels.hpp"
#include "dsp/detectors/pulse/cpu/samples.hpp"
#include "dsp/detectors/pulse/filters.hpp"

namespace chirpd::dsp::cpu {
namespace {

using pulse::PulseDesign;
using pulse::Range;

/// Every worker holds several blocks' worth of scratch, so very long blocks get fewer workers.
int workers_for(const PulseDesign& design, int threads) {
  return std::clamp((1 << 26) / design.block, 1, threads);
}

/// Making a trial's factors costs more than a block's transform, but a large bank does not fit.
bool stores_bank(const PulseDesign& design) {
  return std::int64_t{design.trials()} * design.block <= (1 << 24);
}

struct Arrays {
  /// One worker's.
  struct Scratch {
    float* values;  ///< A trial's factors, or the envelope's samples.
    float* fft;
    float* power;
  };

  Arrays(const PulseDesign& design, int workers, Arena& arena) : samples(design, workers, arena) {
    const std::int64_t row = 2 * padded(design.block);
    if (design.filtered()) {
      response = arena.take<float>(row);
      spectra = arena.take<float>(row * design.ring_blocks * design.input.channels);
      outputs = arena.take<float>(row * design.input.channels);
    }
    if (design.dispersed) turns = arena.take<double>(design.block);
    if (design.dispersed && stores_bank(design)) bank = arena.take<float>(row * design.trials());
    slots = arena.take<pulse::Slot>(std::int64_t{design.cells.slots()} * design.batch_blocks);
    fired = arena.take<int>(design.batch_blocks);
    triggers = arena.take<pulse::Trigger>(std::int64_t{design.cells.slots()} * design.batch_blocks);
    for (int worker = 0; worker < workers; ++worker) {
      scratch.push_back(
          {arena.take<float>(row),
           arena.take<float>(design.filtered() ? Fft::scratch_floats(design.block) : 0),
           arena.take<float>(padded(design.block) + kCoAddPadding)});
    }
  }

  static std::size_t bytes(const PulseDesign& design, int workers) {
    Arena sizes;
    const Arrays unused(design, workers, sizes);
    return sizes.used();
  }

  PulseSamples samples;
  float* response = nullptr;
  float* spectra = nullptr;  ///< [block of the ring][channel], times the response.
  float* outputs = nullptr;  ///< [channel] of the trial and block read last.
  double* turns = nullptr;
  float* bank = nullptr;
  pulse::Slot* slots;  ///< [block of the batch]
  int* fired;
  pulse::Trigger* triggers;
  std::vector<Scratch> scratch;
};

class PulseEngine final : public pulse::Engine {
 public:
  PulseEngine(const PulseDesign& design, int workers)
      : design_(design),
        memory_(Arrays::bytes(design, workers) / sizeof(float)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, workers, arena_),
        pool_(workers) {
    arrays_.samples.fill_window();
    if (!design.filtered()) return;
    const std::vector<std::complex<float>> response = pulse::block_response(design);
    const Planar stored = row(arrays_.response, 0);
    for (int bin = 0; bin < design.block; ++bin) {
      stored.re[bin] = response[bin].real();
      stored.im[bin] = response[bin].imag();
    }
    fft_.emplace(design.block);
    if (design.dispersed)
      pulse::fill_dispersion_turns(design, {arrays_.turns, static_cast<std::size_t>(design.block)});
    pool_.run(arrays_.bank != nullptr ? design.trials() : 0, [&](std::int64_t trial,
                                                                 int /*worker*/) {
      fill_dedispersion(design.dms[trial], arrays_.turns, row(arrays_.bank, trial), design.block);
    });
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    arrays_.samples.upload(offset, bytes);
  }
  void survey(Range tiles, std::int64_t end) override { arrays_.samples.survey(tiles, end, pool_); }
  const pulse::TileSurvey* surveys() override { return arrays_.samples.surveys(); }
  void centre(Range tiles, std::span<const pulse::TileOffset> offsets) override {
    arrays_.samples.centre(tiles, offsets, pool_);
  }
  picture::Tiles centred_tiles() override {
    return {
        {.pool = &pool_}, arrays_.samples.centred(), design_.ring_samples, design_.input.channels};
  }
  std::span<const pulse::TileSpectrum> spectra(
      std::span<const pulse::TileChoice> choices) override {
    return arrays_.samples.spectra(choices, pool_);
  }
  const float* periodograms(std::int64_t start, std::int64_t step, int count,
                            std::int64_t end) override {
    return arrays_.samples.periodograms(start, step, count, end);
  }
  void set_whitening(int channel, std::span<const float> gains) override {
    arrays_.samples.set_whitening(channel, gains);
  }
  void whiten(Range hops, std::int64_t end) override { arrays_.samples.whiten(hops, end, pool_); }
  void measure(Range tiles, int slot) override { arrays_.samples.measure(tiles, slot, pool_); }
  const pulse::TileNoise* noise(int slot) override { return arrays_.samples.noise(slot); }
  void scale(Range tiles, std::span<const float> gains) override {
    arrays_.samples.scale(tiles, gains, pool_);
  }

  void blank(std::span<const pulse::Span> spans) override {
    for (const pulse::Span span : spans) arrays_.samples.blank(span);
  }

  void start(Range blocks, std::span<const pulse::Gate> gates, std::int64_t end) override {
    read_last_ = {-1, 0};
    if (!design_.filtered()) {
      pool_.run(blocks.count, [&](std::int64_t index, int worker) {
        fill_envelope(blocks.first + index, end, arrays_.scratch[worker]);
        co_add_block(static_cast<int>(index), gates[index], 0, arrays_.scratch[worker]);
      });
      return;
    }
    const int channels = design_.input.channels;
    pool_.run(std::int64_t{blocks.count} * channels, [&](std::int64_t index, int worker) {
      transform(blocks.first + index / channels, static_cast<int>(index % channels), end,
                arrays_.scratch[worker]);
    });
    // A task's spectra stay in the second-level cache while trials go past, unless that would mean
    // making their factors again.
    const int cached =
        arrays_.bank != nullptr ? std::max(1, 32768 / design_.block / channels) : blocks.count;
    const int part_blocks = std::min(
        cached,
        divide_up(blocks.count * std::min(design_.trials(), pool_.workers()), pool_.workers()));
    pool_.run(std::int64_t{divide_up(blocks.count, part_blocks)} * design_.trials(),
              [&](std::int64_t task, int worker) {
                const Arrays::Scratch& own = arrays_.scratch[worker];
                const auto trial = static_cast<int>(task % design_.trials());
                const int first = static_cast<int>(task / design_.trials()) * part_blocks;
                const Planar factors = factors_of(trial, own);
                for (int index = first; index < std::min(first + part_blocks, blocks.count);
                     ++index) {
                  for (int channel = 0; channel < channels; ++channel) {
                    fft_->power(spectrum(blocks.first + index, channel).swapped(), factors,
                                channel > 0, own.power, own.fft);
                  }
                  co_add_block(index, gates[index], trial, own);
                }
              });
  }

  std::span<pulse::Trigger> collect(Range blocks) override {
    const pulse::Cells& cells = design_.cells;
    std::atomic<std::size_t> count = 0;
    pool_.run(blocks.count, [&](std::int64_t index, int /*worker*/) {
      if (std::exchange(arrays_.fired[index], 0) == 0) return;
      pulse::Slot* slots = arrays_.slots + index * cells.slots();
      for (int span = 0, spans = cells.spans(); span < spans; ++span) {
        cells.lead_clusters(
            slots, static_cast<int>(index), span,
            [&](const pulse::Trigger& leader) { arrays_.triggers[count++] = leader; });
      }
      std::fill_n(slots, cells.slots(), 0);
    });
    return {arrays_.triggers, count};
  }

  void read(std::span<const pulse::Chunk> chunks) override {
    for (const pulse::Chunk& chunk : chunks) {
      if (chunk.trial == pulse::Chunk::kNoFilter) {
        fill_chunk(chunk, [&](int channel, Planar to) {
          arrays_.samples.read(channel, chunk.span.start, chunk.span.width(), kMaxSampleIndex, to);
        });
        continue;
      }
      const std::lock_guard lock(reading_);
      const std::int64_t block = design_.block_at(chunk.span.start);
      if (const std::pair own(block, chunk.trial); std::exchange(read_last_, own) != own) {
        const Arrays::Scratch& scratch = arrays_.scratch.front();
        const Planar factors = factors_of(chunk.trial, scratch);
        for (int channel = 0; channel < design_.input.channels; ++channel) {
          fft_->forward(spectrum(block, channel).swapped(), factors,
                        row(arrays_.outputs, channel).swapped(), scratch.fft);
        }
      }
      fill_chunk(chunk, [&](int channel, Planar to) {
        const Planar from =
            row(arrays_.outputs, channel).from(chunk.span.start - design_.block_start(block));
        std::copy_n(from.re, chunk.span.width(), to.re);
        std::copy_n(from.im, chunk.span.width(), to.im);
      });
    }
  }

 private:
  [[nodiscard]] Planar row(float* rows, std::int64_t index) const {
    return Planar::at(rows + 2 * padded(design_.block) * index, design_.block);
  }
  [[nodiscard]] Planar spectrum(std::int64_t block, int channel) const {
    return row(arrays_.spectra, block % design_.ring_blocks * design_.input.channels + channel);
  }

  template <class Copy>
  void fill_chunk(const pulse::Chunk& chunk, Copy copy) const {
    for (int channel = 0; channel < design_.input.channels; ++channel) {
      const Planar values{chunk.re(channel), chunk.im(channel)};
      copy(channel, values);
      square_magnitudes(values, channel > 0, chunk.power, chunk.span.width());
    }
    for (std::int64_t first = 0; first < chunk.span.width(); first += pulse::kSegment) {
      chunk.segment_sums()[first / pulse::kSegment] =
          std::reduce(chunk.power + first, chunk.power + first + pulse::kSegment);
    }
  }

  [[nodiscard]] Planar factors_of(int trial, const Arrays::Scratch& own) const {
    if (design_.dms[trial] == 0) return {};
    if (arrays_.bank != nullptr) return row(arrays_.bank, trial);
    fill_dedispersion(design_.dms[trial], arrays_.turns, row(own.values, 0), design_.block);
    return row(own.values, 0);
  }

  void fill_envelope(std::int64_t block, std::int64_t end, const Arrays::Scratch& own) const {
    const Planar values = row(own.values, 0);
    for (int channel = 0; channel < design_.input.channels; ++channel) {
      arrays_.samples.read(channel, design_.block_start(block), design_.block, end, values);
      square_magnitudes(values, channel > 0, own.power, design_.block);
    }
  }

  void transform(std::int64_t block, int channel, std::int64_t end,
                 const Arrays::Scratch& own) const {
    const Planar x = spectrum(block, channel);
    const std::int64_t start = design_.block_start(block);
    const int after = design_.block - design_.lead;
    arrays_.samples.read(channel, start, after, end, x);
    arrays_.samples.read(channel, start - design_.lead, design_.lead, end, x.from(after));
    fft_->forward(x, {}, x, own.fft);
    multiply(x, row(arrays_.response, 0), x, design_.block);
  }

  void co_add_block(int index, const pulse::Gate& gate, int trial,
                    const Arrays::Scratch& own) const {
    if (co_add(own.power, design_.cells, gate, trial,
               arrays_.slots + std::int64_t{index} * design_.cells.slots())) {
      std::atomic_ref(arrays_.fired[index]).store(1, std::memory_order_relaxed);
    }
  }

  const PulseDesign& design_;
  Floats memory_;
  Arena arena_;
  Arrays arrays_;
  std::optional<Fft> fft_;
  std::pair<std::int64_t, int> read_last_{-1, 0};
  std::mutex reading_;
  ThreadPool pool_;
};

}  // namespace

MemoryNeed pulse_memory(const PulseDesign& design, int threads) {
  const std::size_t tables = design.filtered() ? Fft::table_bytes(design.block) +
                                                     sizeof(std::complex<float>) * design.block
                                               : 0;
  return {Arrays::bytes(design, workers_for(design, threads)) + tables, 0};
}

std::unique_ptr<pulse::Engine> make_pulse_engine(const PulseDesign& design, int threads) {
  return std::make_unique<PulseEngine>(design, workers_for(design, threads));
}

}  // namespace chirpd::dsp::cpu
