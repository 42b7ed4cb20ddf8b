#include "dsp/detectors/chirp/cpu/engine.hpp"

#include <algorithm>

#include "dsp/detectors/chirp/cpu/bank_search.hpp"
#include "dsp/detectors/chirp/cpu/candidate_list.hpp"
#include "dsp/front/cpu/conditioner.hpp"

namespace chirpd::dsp::cpu {
namespace {

using chirp::ChirpDesign;

/// Every worker holds several frames' worth of scratch, so very long frames get fewer workers.
int workers_for(const ChirpDesign& design, int threads) {
  return std::clamp((1 << 26) / design.bins, 1, threads);
}

/// noise::outline_cell() for all cells, a row at a time.
void draw_outline(const noise::Model& model, std::int64_t index, float* __restrict outline) {
  const noise::Grid& grid = model.grid;
  const int width = 1 << grid.outline_shift;
  const int cells = grid.outline_cells();
  std::fill_n(outline, cells, 0.0F);
  for (int channel = 0; channel < grid.channels; ++channel) {
    const noise::Group& group = model.groups[model.group_slot(index, channel)];
    if (group.live_frames == 0) continue;
    const float* power =
        model.row(model.history_power, model.group_slot(group.live_groups - 1, channel));
    for (int band = 0; band < grid.bands; ++band)
      outline[band >> grid.outline_shift] += power[band];
  }
  for (int cell = 0; cell < cells; ++cell)
    outline[cell] /= static_cast<float>(std::min(width, grid.bands - cell * width) * grid.channels);
}

struct Arrays {
  Arrays(const ChirpDesign& design, int workers, Arena& arena)
      : conditioner(design, design.versions(), arena),
        bank(design, workers, arena),
        candidates(
            arena.take<chirp::Candidate>(2L * design.rules.max_candidates * design.batch_frames)),
        peaks(arena.take<chirp::Peak>(std::int64_t{design.rules.max_peaks} * design.batch_frames)),
        outlines(arena.take<float>(std::int64_t{design.grid.batch_groups()} *
                                   design.grid.outline_cells())) {
    for (int worker = 0; worker < workers; ++worker)
      scratch.emplace_back(design.bins, arena, TrialScreen::work_floats(design.bins));
  }

  static std::size_t bytes(const ChirpDesign& design, int workers) {
    Arena sizes;
    const Arrays unused(design, workers, sizes);
    return sizes.used();
  }

  Conditioner conditioner;
  BankSearch bank;
  chirp::Candidate* candidates;
  chirp::Peak* peaks;
  float* outlines;
  std::vector<Scratch> scratch;
};

class ChirpEngine final : public chirp::Engine {
 public:
  ChirpEngine(const ChirpDesign& design, int workers)
      : rules_(design.rules),
        fft_(design.bins),
        memory_(Arrays::bytes(design, workers) / sizeof(float)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, workers, arena_),
        lists_(design.batch_frames),
        results_(design.batch_frames),
        pool_(workers) {
    rules_.rate_units = design.rate_units.data();
    arrays_.conditioner.fill_window();
    arrays_.bank.make_tables();
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    arrays_.conditioner.upload(offset, bytes);
  }
  void set_mask(std::span<const float> mask) override { arrays_.conditioner.set_mask(mask); }

  void start(const chirp::Batch& batch) override {
    const noise::Run& run = batch.run;
    if (run.frames == 0) return;
    arrays_.conditioner.condition(batch, fft_, pool_, arrays_.scratch);
    const noise::Model& model = arrays_.conditioner.model();
    const int cells = model.grid.outline_cells();
    pool_.run(run.groups(), [&](std::int64_t group, int /*worker*/) {
      draw_outline(model, run.first_group() + group, arrays_.outlines + group * cells);
    });
    const std::size_t list_size = 2UL * rules_.max_candidates;
    for (int frame = 0; frame < run.frames; ++frame) {
      lists_[frame].reset({arrays_.candidates + frame * list_size, list_size},
                          chirp::frame_threshold(rules_, model, run, frame));
    }
    arrays_.bank.search(
        {arrays_.conditioner, fft_, std::span(lists_).first(run.frames), arrays_.scratch}, pool_);
    pool_.run(run.frames, [&](std::int64_t frame, int /*worker*/) {
      CandidateList& list = lists_[frame];
      const chirp::FrameSelection selection(rules_, model, run, static_cast<int>(frame),
                                            list.threshold());
      results_[frame] = list.select(rules_, selection, arrays_.peaks + frame * rules_.max_peaks);
    });
  }

  chirp::BatchResult collect(const chirp::Batch& batch) override {
    return {std::span(results_).first(batch.run.frames), arrays_.peaks, arrays_.outlines,
            arrays_.conditioner.count_nonfinite(batch)};
  }

  chirp::LatestBands latest_bands(const noise::Run& run) override {
    return front::read_latest_bands(
        arrays_.conditioner.model(), run,
        [](auto* to, const auto* from, std::size_t count) { std::copy_n(from, count, to); });
  }

  picture::Frames frames(const noise::Run& run) override {
    return {{.pool = &pool_}, arrays_.conditioner.model(), run};
  }

 private:
  chirp::Rules rules_;
  Fft fft_;
  Floats memory_;
  Arena arena_;
  Arrays arrays_;
  std::vector<CandidateList> lists_;
  std::vector<chirp::FrameResult> results_;
  ThreadPool pool_;
};

}  // namespace

MemoryNeed chirp_memory(const ChirpDesign& design, int threads) {
  const std::size_t set_up = sizeof(float) * design.bins;  // The window, and then the mask.
  return {Arrays::bytes(design, workers_for(design, threads)) + Fft::table_bytes(design.bins) +
              BankSearch::table_bytes(design) + set_up,
          0};
}

std::unique_ptr<chirp::Engine> make_chirp_engine(const ChirpDesign& design, int threads) {
  return std::make_unique<ChirpEngine>(design, workers_for(design, threads));
}

}  // namespace chirpd::dsp::cpu
