#include "dsp/detectors/burst/engine.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "dsp/front/cpu/conditioner.hpp"

namespace chirpd::dsp::cpu {
namespace {

using burst::BurstDesign;
using burst::kEpochFrames;
using burst::Stretches;

/// Epochs whose sums the longest box takes, before the one that it ends in.
constexpr int kEarlierEpochs = burst::kLongestBox / kEpochFrames - 1;

void add_rows(const float* __restrict a, const float* __restrict b, float* __restrict out,
              int size) {
  for (int i = 0; i < size; ++i) out[i] = a[i] + b[i];
}

void add_to(float* __restrict sums, const float* __restrict row, int size, float gain = 1) {
  for (int i = 0; i < size; ++i) sums[i] += gain * row[i];
}

/// Offers the boxes of every width in a row of sums over 2^time_level frames.
/// `spare` is as long.
void search_row(const burst::Gate& gate, int time_level, int last_frame, const float* row, int size,
                float* spare, burst::Slot* slots) {
  for (int level = 0; gate.least[time_level][level] < INFINITY; ++level) {
    // From level 1 on, `row` holds half boxes.
    const float least = gate.least[time_level][level];
    const float other = level > 0 ? 1 : 0;
    const float* next = row + (level > 0 ? 1 : 0);
    const int count = size - (level > 0 ? 1 : 0);
    constexpr int kRun = 128;
    for (int run = 0; run < count; run += kRun) {
      const int end = std::min(run + kRun, count);
      // Nearly always none is over, which a count in vectors shows.
      int over = 0;
      for (int i = run; i < end; ++i) over += row[i] + other * next[i] >= least ? 1 : 0;
      for (int i = run; over > 0 && i < end; ++i) {
        const float sum = row[i] + other * next[i];
        if (sum < least) continue;
        const burst::Trigger trigger{time_level, level, last_frame, i * burst::box_step(level),
                                     sum / static_cast<float>(1 << (time_level + level))};
        slots[trigger.tile()] = std::max(slots[trigger.tile()], trigger.packed());
      }
    }
    if (level == 0) continue;
    size /= 2;
    for (std::int64_t i = 0; i < size; ++i) spare[i] = row[2 * i] + row[2 * i + 1];
    row = spare;
    spare += size;
  }
}

struct BurstArrays {
  BurstArrays(const BurstDesign& design, int workers, Arena& arena)
      : conditioner(design, 1, arena),
        rows(design.take_rows(arena)),
        means(arena.take<float>(std::int64_t{burst::most_stretches(design)} *
                                design.input.channels * design.columns)),
        live_frames(
            arena.take<float>(std::int64_t{burst::most_stretches(design)} * design.input.channels)),
        epoch_ring(design.most_epochs + kEarlierEpochs),
        epoch_sums(arena.take<float>(std::int64_t{epoch_ring} * design.columns)) {
    for (int worker = 0; worker < workers; ++worker) {
      scratch.emplace_back(design.bins, arena);
      work.push_back(arena.take<float>(
          std::int64_t{std::max(3 * kEpochFrames, design.input.channels)} * design.columns));
    }
  }

  static std::size_t bytes(const BurstDesign& design, int workers) {
    Arena sizes;
    const BurstArrays unused(design, workers, sizes);
    return sizes.used();
  }

  Conditioner conditioner;
  burst::Rows rows;
  float* means;
  float* live_frames;
  int epoch_ring;
  float* epoch_sums;  ///< Of whitened rows.
  std::vector<Scratch> scratch;
  std::vector<float*> work;
};

class BurstEngine final : public burst::Engine {
 public:
  BurstEngine(const BurstDesign& design, int workers)
      : design_(design),
        columns_(design.columns),
        fft_(design.bins),
        memory_(BurstArrays::bytes(design, workers) / sizeof(float)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, workers, arena_),
        pool_(workers) {
    arrays_.conditioner.fill_window();
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    arrays_.conditioner.upload(offset, bytes);
  }

  void transform(const front::Batch& batch) override {
    nonfinite_ += arrays_.conditioner.count_nonfinite(batch);
    if (batch.run.frames == 0) return;
    arrays_.conditioner.transform(batch, fft_, pool_, arrays_.scratch,
                                  [&](int index, int channel, const Scratch& /*scratch*/) {
                                    keep(batch.run.first + index, channel,
                                         arrays_.conditioner.frame(index, channel));
                                  });
  }

  std::uint64_t nonfinite() override { return nonfinite_; }

  std::span<const float> average(const Stretches& stretches) override {
    const int channels = design_.input.channels;
    const std::int64_t count = std::int64_t{stretches.count} * channels;
    pool_.run(count, [&](std::int64_t task, int /*worker*/) {
      float* mean = arrays_.means + task * columns_;
      std::fill_n(mean, columns_, 0.0F);
      const std::int64_t first = stretches.start_of(static_cast<int>(task / channels));
      float live = 0;
      for (auto frame = first; frame < std::min(first + stretches.frames_each, stretches.end);
           ++frame) {
        const std::int64_t slot = model().frame_slot(frame, static_cast<int>(task % channels));
        live += model().frames[slot].gain;
        const float* power = model().row(model().frame_power, slot);
        each_half([&](int column, int bin, int size) { add_to(mean + column, power + bin, size); });
      }
      for (int i = 0; i < columns_; ++i) mean[i] /= std::max(live, 1.0F);
      arrays_.live_frames[task] = live;
    });
    return {arrays_.means, static_cast<std::size_t>(count * columns_)};
  }

  [[nodiscard]] const float* live_frames() const override { return arrays_.live_frames; }

  void start(const Stretches& epochs, std::span<const float> floors,
             std::span<const burst::Gate> gates) override {
    const std::int64_t floats = std::int64_t{design_.input.channels} * design_.bins;
    pool_.run(epochs.count, [&](std::int64_t index, int worker) {
      whiten(epochs.start_of(static_cast<int>(index)), epochs.end,
             floors.subspan(index * floats, floats), gates[index].quiet, worker);
    });
    pool_.run(epochs.count, [&](std::int64_t index, int worker) {
      search(epochs.start_of(static_cast<int>(index)), gates[index], arrays_.work[worker]);
    });
  }

  void collect() override {}
  [[nodiscard]] burst::Rows rows() const override { return arrays_.rows; }

  picture::Frames frames(const noise::Run& run) override {
    return {{.pool = &pool_}, model(), run};
  }

 private:
  [[nodiscard]] const noise::Model& model() const { return arrays_.conditioner.model(); }
  [[nodiscard]] float* powers(std::int64_t frame) const {
    return arrays_.rows.powers + arrays_.rows.cell(frame);
  }
  [[nodiscard]] float* epoch_sum(std::int64_t epoch) const {
    return arrays_.epoch_sums + epoch % arrays_.epoch_ring * columns_;
  }

  /// Calls `visit(column, bin, size)` for two stretches in which columns and bins run alike.
  template <class Visit>
  void each_half(Visit visit) const {
    for (const int column : {0, columns_ / 2}) visit(column, design_.bin_of(column), columns_ / 2);
  }

  void keep(std::int64_t frame, int channel, Planar x) const {
    const std::int64_t slot = model().frame_slot(frame, channel);
    noise::Frame& state = model().frames[slot];
    const float gain = state.gain = state.informative() ? 1 : 0;
    const float least = state.least;
    float* __restrict power = model().row(model().frame_power, slot);
    const float* __restrict re = x.re;
    const float* __restrict im = x.im;
    for (int bin = 0, bins = design_.bins; bin < bins; ++bin)
      power[bin] = gain * larger(re[bin] * re[bin] + im[bin] * im[bin], least);
    if (channel > 0) return;
    std::uint32_t* values = arrays_.rows.values + arrays_.rows.cell(frame);
    each_half([&](int column, int bin, int size) {
      for (int i = 0; i < size; ++i)
        values[column + i] = burst::pack_value(re[bin + i], im[bin + i]);
    });
  }

  /// Gives the powers over the floor in `out`, and returns their level.
  float divide(const float* power, const float* weights, burst::Sectors quiet,
               float* __restrict out) const {
    each_half([&](int column, int bin, int size) {
      for (int i = 0; i < size; ++i) out[column + i] = power[bin + i] * weights[column + i];
    });
    using Four = float __attribute__((vector_size(16), aligned(4)));
    std::array<float, burst::kLevelSectors> sectors{};
    const int each = columns_ / burst::kLevelSectors;
    for (float& sector : sectors) {
      Four sum{};
      for (int i = 0; i < each; i += 4, out += 4) sum += *reinterpret_cast<const Four*>(out);
      sector = (sum[0] + sum[1] + sum[2] + sum[3]) / static_cast<float>(each);
    }
    return design_.level_rule(sectors.data(), quiet);
  }

  void whiten(std::int64_t first, std::int64_t end, std::span<const float> floors,
              burst::Sectors quiet, int worker) const {
    const int channels = design_.input.channels;
    std::ranges::copy(floors,
                      model().row(model().shape, model().epoch_slot(first / kEpochFrames, 0)));
    float* weights = arrays_.work[worker];
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (int column = 0; column < columns_; ++column) {
        const float floor = floors[channel * design_.bins + design_.bin_of(column)];
        weights[channel * columns_ + column] = floor > 0 ? 1 / floor : 0;
      }
    }
    float* own = arrays_.scratch[worker].power;
    float* total = epoch_sum(first / kEpochFrames);
    std::fill_n(total, columns_, 0.0F);
    const float share = 1.0F / static_cast<float>(channels);
    for (std::int64_t frame = first; frame < first + kEpochFrames; ++frame) {
      float* row = powers(frame);
      burst::RowFacts facts{};
      int live = 0;
      std::fill_n(row, columns_, 0.0F);
      for (int channel = 0; channel < channels && frame < end; ++channel) {
        const std::int64_t slot = model().frame_slot(frame, channel);
        noise::Frame& state = model().frames[slot];
        state.level = divide(model().row(model().frame_power, slot),
                             weights + std::int64_t{channel} * columns_, quiet, own);
        if (channel == 0) facts = {0, 0, state.dc_re, state.dc_im};
        facts.level += share * state.level;
        facts.peak = std::max(facts.peak, state.peak);
        if (!(state.level > 0)) continue;
        add_to(row, own, columns_, share / state.level);
        ++live;
      }
      // What is dead or missing counts as noise that happens to be flat.
      for (int i = 0; i < columns_ && live < channels; ++i)
        row[i] += share * static_cast<float>(channels - live);
      arrays_.rows.facts[frame % arrays_.rows.frames] = facts;
      add_to(total, row, columns_);
    }
  }

  /// The boxes that end in one epoch. Each is two halves, and each level's halves are the sums of
  /// pairs of those of the level before. They begin an epoch earlier.
  void search(std::int64_t first, const burst::Gate& gate, float* work) const {
    const burst::Rows& rows = arrays_.rows;
    const auto take = [&] { return std::exchange(work, work + columns_); };
    float* box = take();
    float* spare = take();
    const auto offer = [&](int level, std::int64_t end, const float* sums) {
      search_row(gate, level, static_cast<int>((end - 1) % burst::kTileFrames), sums, columns_,
                 spare, rows.slots_of(end - 1));
    };
    std::fill_n(rows.slots_of(first),
                kEpochFrames / burst::kTileFrames * columns_ / burst::kTileColumns, 0);
    std::array<const float*, 2UL * kEpochFrames> halves{};
    const std::int64_t origin = first - kEpochFrames;
    for (std::int64_t frame = std::max<std::int64_t>(origin, 0); frame < first + kEpochFrames;
         ++frame) {
      halves[frame - origin] = powers(frame);
      if (frame >= first) offer(0, frame + 1, powers(frame));
    }
    int level = 1;
    for (int count = 2 * kEpochFrames; count >= 2; count /= 2, ++level) {
      const std::int64_t step = burst::box_step(level);
      for (int i = 1; i < count; ++i) {
        const bool kept = i % 2 == 1;
        const bool searched = 2 * i >= count;
        float* sums = halves[i - 1] == nullptr || !(kept || searched) ? nullptr
                      : kept                                          ? take()
                                                                      : box;
        if (sums != nullptr) add_rows(halves[i - 1], halves[i], sums, columns_);
        if (sums != nullptr && searched) offer(level, origin + (i + 1) * step, sums);
        if (kept) halves[i / 2] = sums;
      }
    }
    const std::int64_t end = first + kEpochFrames;
    for (; level < burst::kTimeLevels; ++level) {
      if (end % burst::box_step(level) != 0 || end < 1 << level) continue;
      std::fill_n(box, columns_, 0.0F);
      for (std::int64_t frame = end - (1 << level); frame < end; frame += kEpochFrames)
        add_to(box, epoch_sum(frame / kEpochFrames), columns_);
      offer(level, end, box);
    }
  }

  const BurstDesign& design_;
  int columns_;
  Fft fft_;
  Floats memory_;
  Arena arena_;
  BurstArrays arrays_;
  ThreadPool pool_;
  std::uint64_t nonfinite_ = 0;
};

}  // namespace

MemoryNeed burst_memory(const BurstDesign& design, int threads) {
  return {BurstArrays::bytes(design, threads) + Fft::table_bytes(design.bins), 0};
}

std::unique_ptr<burst::Engine> make_burst_engine(const BurstDesign& design, int threads) {
  return std::make_unique<BurstEngine>(design, threads);
}

}  // namespace chirpd::dsp::cpu
