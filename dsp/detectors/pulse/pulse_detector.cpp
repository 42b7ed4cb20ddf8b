#include "dsp/detectors/pulse/pulse_detector.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "dsp/core/batch_detector.hpp"
#include "dsp/core/sample_joiner.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/detectors/pulse/blanker.hpp"
#include "dsp/detectors/pulse/conditioner.hpp"
#include "dsp/detectors/pulse/cpu/engine.hpp"
#include "dsp/detectors/pulse/cuda/engine.hpp"
#include "dsp/detectors/pulse/long_pulses.hpp"
#include "dsp/detectors/pulse/reporter.hpp"
#include "dsp/detectors/pulse/sections.hpp"
#include "dsp/detectors/pulse/waterfall.hpp"
#include "dsp/front/leading_filler.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// A search with its tables, but no back end yet.
struct Tables {
  Tables(const Search& search, const Backend& backend)
      : design(with_memory_checked(make_design(search, backend), backend)),
        response(response_traits(design)),
        model(design, response, search.threshold) {
    const Thresholds ideal = model({.channels = design.input.channels});
    const auto decibels = [&](int level) {
      return 10 * std::log10(ideal.gate.least[level] / ideal.noise[level].mean());
    };
    Plan& plan = design.plan;
    plan.threshold_db = decibels(ideal.min_level);
    plan.pulses->widest_threshold_db = decibels(ideal.max_level);
    plan.threshold_sigma = ideal.sigma;
    plan.pfa = std::exp(log_tail_for_sigma(ideal.sigma));
    plan.false_alarms_per_s = ideal.false_alarms_per_s;
  }

  PulseDesign design;
  ResponseTraits response;
  ThresholdModel model;
};

/// A back end, and the threads and the memory with which the host reads from it.
struct Resources {
  Resources(const PulseDesign& design, const Backend& backend)
      : engine(make_engine(design, backend)),
        following(design.overlapped ? std::min(backend.threads, 2) : 1),
        fitting(design.fitting_threads),
        look(SharedNoise::look_bytes(design.input.channels), backend.kind),
        sections(design, *engine, backend.kind, fitting) {
    while (std::ssize(samples) < design.blanking_threads())
      samples.emplace_back(design, *engine, Series::Of::samples, backend.kind);
  }

  std::unique_ptr<Engine> engine;
  cpu::ThreadPool following;
  cpu::ThreadPool fitting;
  SampleMemory look;
  std::deque<Series> samples;
  Sections sections;
};

/// What a retune forgets.
struct NoiseEstimate {
  NoiseEstimate(Tables& tables, const Search& search, Resources& resources)
      : conditioner(tables.design, search, tables.response, *resources.engine, resources.look,
                    tables.model),
        blanker(tables.design, *resources.engine, resources.samples, conditioner.record(),
                resources.fitting),
        long_pulses(tables.design, resources.sections.series(), conditioner.record()) {
    resources.sections.attach(tables.response, conditioner.record());
  }

  Conditioner conditioner;
  LeadingFiller filler;
  Blanker blanker;
  LongPulses long_pulses;
};

/// What a retune replaces in a search for DMs, whose smear depends on the frequency.
struct Machine {
  Machine(const Search& search, const Backend& backend, Stages& stages)
      : tables(search, backend),
        resources(tables.design, backend),
        pulse_reporter(tables.design, search, stages),
        long_reporter(tables.design, search, stages),
        estimate(std::in_place, tables, search, resources) {}

  Tables tables;
  Resources resources;
  Reporter pulse_reporter;
  Reporter long_reporter;
  std::optional<NoiseEstimate> estimate;
};

class PulseDetector final : public BatchDetector<Range> {
 public:
  PulseDetector(const Search& search, const Backend& backend, std::uint64_t first_track)
      : BatchDetector(search, backend, search.input.sample_rate_hz, first_track),
        machine_(std::make_unique<Machine>(search_, backend_, stages_)),
        viewer_(design(), search_.input, backend_),
        joiner_(search_.input.sample_bytes()) {}

  void push(std::span<const std::byte> bytes, Findings& out) override {
    joiner_.push(
        bytes, [&](auto samples) { take_in(samples, out); }, [&] { engine().await_uploads(); });
  }

  void drain(Findings& out) override {
    search_all(false, out);
    waiting_nonfinite_ = conditioner().waiting_nonfinite(received_);
  }

  void finish(Findings& out) override {
    viewer_.expect_break(origin_ + received_);
    if (!estimate().filler.ended()) {
      pass_over_filler();
    } else if (received_ > 0) {
      search_all(true, out);
      conditioner().mark_break();
    }
    viewer_.finish();
    origin_ += std::exchange(received_, 0);
    next_block_ = 0;
    waiting_nonfinite_ = 0;
    stages_.advance({.at_break = true}, out);
    joiner_.discard_partial();
  }

  void seek(std::int64_t sample) override { origin_ = sample; }

  void retune(double center_freq_hz) override {
    const bool moved =
        std::exchange(search_.input.center_freq_hz, center_freq_hz) != center_freq_hz;
    if (moved && design().dispersed) {
      machine_.reset();  // First, so that the new one may have its memory.
      machine_ = std::make_unique<Machine>(search_, backend_, stages_);
    } else {
      machine_->estimate.emplace(machine_->tables, search_, machine_->resources);
    }
    viewer_.restart(design());
  }

  std::optional<double> noise_dbfs() override { return conditioner().noise_dbfs(); }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override {
    return nonfinite_ + waiting_nonfinite_;
  }

  [[nodiscard]] const Plan& plan() const override { return design().plan; }

 private:
  [[nodiscard]] const PulseDesign& design() const { return machine_->tables.design; }
  [[nodiscard]] Engine& engine() const { return *machine_->resources.engine; }
  [[nodiscard]] NoiseEstimate& estimate() const { return *machine_->estimate; }
  [[nodiscard]] Conditioner& conditioner() const { return estimate().conditioner; }

  picture::Viewer& viewer() override { return viewer_; }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    const std::int64_t position = conditioner().scaled() - kTile;
    if (position < 0) return std::nullopt;
    Waterfall once(design(), search_.input, backend_);
    once.watch(request);
    once.add_tile(engine(), position / kTile, origin_);
    Picture picture = once.take_latest().value();
    // Samples that are not whitened have since been scaled where they lay.
    const float floor = design().shaped ? 1 : conditioner().record().floor_at(position);
    auto& row = std::get<SpectrumRow>(picture);
    for (auto* levels : {&row.power_dbfs, &row.floor_dbfs}) {
      for (float& level : *levels) level += picture::decibels(floor);
    }
    return picture;
  }

  void take_in(std::span<const std::byte> samples, Findings& out) {
    const Conditioner::Lull upload_next = [&] { upload(samples); };
    for (upload(samples); batch_room() == 0; upload(samples)) take_batch(false, out, upload_next);
  }

  /// The samples that the next batch still lacks.
  [[nodiscard]] std::int64_t batch_room() const {
    return conditioner().surveyed() + std::int64_t{design().batch_tiles} * kTile - received_;
  }

  /// Takes off the front of `samples` as many as the next batch has room for.
  void upload(std::span<const std::byte>& samples) {
    const std::size_t sample_bytes = search_.input.sample_bytes();
    LeadingFiller& filler = estimate().filler;
    while (!samples.empty() && batch_room() > 0) {
      const std::int64_t offset = received_ % design().staging_samples;
      const std::int64_t room =
          std::min(filler.ended() ? batch_room() : kTile - (received_ - conditioner().surveyed()),
                   design().staging_samples - offset);
      const auto part = samples.first(std::min(samples.size(), room * sample_bytes));
      filler.skip(search_.input, part);
      engine().upload(offset * sample_bytes, part);
      received_ += static_cast<std::int64_t>(part.size() / sample_bytes);
      samples = samples.subspan(part.size());
      if (!filler.ended() && received_ == kTile) pass_over_filler();
    }
  }

  void pass_over_filler() {
    if (received_ == kTile) conditioner().note_silence();
    nonfinite_ += conditioner().waiting_nonfinite(received_);
    waiting_nonfinite_ = 0;
    origin_ += std::exchange(received_, 0);
  }

  /// One round of the conditioner. The search is started first and collected last, so that the back
  /// end has work while the next batch is prepared. Without `overlapped` it goes on to the end.
  void take_batch(bool last, Findings& out, const Conditioner::Lull& lull = {}) {
    const std::int64_t received = received_;  // The lull may bring more.
    const std::int64_t surveyed = conditioner().surveyed();
    const auto show = [this](Range tiles, TileRecords& records) {
      viewer_.add_tiles(engine(), tiles, records, origin_);
    };
    conditioner().survey(received, last);
    round(out, [&] { conditioner().prepare(received, last, show, lull); });
    nonfinite_ += conditioner().take_nonfinite();
    if (conditioner().surveyed() > surveyed) waiting_nonfinite_ = 0;
    while (design().overlapped ? conditioner().lags() : conditioner().busy()) round(out, [] {});
  }

  template <class Meanwhile>
  void round(Findings& out, Meanwhile meanwhile) {
    conditioner().follow_beside(machine_->resources.following,
                                [&] { search_scaled(false, out, meanwhile); });
  }

  /// Calls `meanwhile()` once, when the back end has been given all that is ready.
  template <class Meanwhile>
  void search_scaled(bool last, Findings& out, Meanwhile meanwhile) {
    const std::int64_t hop = design().cells.hop;
    const std::int64_t ready =
        estimate().blanker.advance(std::min(conditioner().scaled(), received_), last);
    const std::int64_t room = ready - design().input_end(0);
    const std::int64_t blocks =
        last                     ? divide_up(received_ + design().lead + design().first_start, hop)
        : room < 0 || ready == 0 ? 0
                                 : room / hop + 1;
    last_block_ = last ? blocks - 1 : -1;
    if (next_block_ >= blocks) meanwhile();
    while (next_block_ < blocks) {
      const Range range{next_block_, static_cast<int>(std::min<std::int64_t>(
                                         blocks - next_block_, design().batch_blocks))};
      gates_.clear();
      for (; next_block_ < range.end(); ++next_block_)
        gates_.push_back(conditioner().record().settle(next_block_));
      engine().start(range, gates_, received_);
      if (next_block_ == blocks) meanwhile();
      started(range, design().depth, out);
    }
  }

  void search_all(bool last, Findings& out) {
    take_batch(last, out);
    while (conditioner().busy()) round(out, [] {});
    if (last) search_scaled(true, out, [] {});
    collect_all(out);
  }

  void collect(const Range& range, Findings& out) override {
    const auto end = range.end() - 1 == last_block_ ? std::optional(received_) : std::nullopt;
    std::int64_t block = range.first;
    for (const Sections::Found& found : machine_->resources.sections.run(
             range, engine().collect(range), estimate().blanker.pulses, end))
      report(block++, found, out);
    // Nothing before this is looked at again.
    conditioner().record().forget_before(
        design().block_start(block) -
        2 * (design().block + design().hold_back + design().longest_piece + design().max_width()));
  }

  void report(std::int64_t block, const Sections::Found& found, Findings& out) {
    const bool last = block == last_block_;
    const Span searched{0, last_block_ >= 0 ? received_ : kMaxSampleIndex};
    const Span own =
        Span{design().block_start(block), design().block_start(block + 1)}.within(searched);
    machine_->pulse_reporter.add(found.sightings, false, searched, origin_);
    if (found.lost > 0) stages_.lose_candidates(origin_ + own.start, own.width(), found.lost);
    sightings_.clear();
    estimate().long_pulses.advance(own.end, last, sightings_);
    machine_->long_reporter.add(sightings_, true, searched, origin_);
    const std::size_t before = out.size();
    stages_.advance({own.width()}, out);
    sort_by_time(std::span(out).subspan(before));
  }

  std::unique_ptr<Machine> machine_;
  Waterfall viewer_;
  SampleJoiner joiner_;
  std::vector<Gate> gates_;
  std::vector<Sighting> sightings_;
  std::int64_t origin_ = 0;  ///< The sample index of position 0.
  std::int64_t received_ = 0;
  std::int64_t next_block_ = 0;
  std::int64_t last_block_ = -1;
  std::uint64_t waiting_nonfinite_ = 0;  ///< In a tile that is not whole yet.
};

}  // namespace

std::unique_ptr<Engine> make_engine(const PulseDesign& design, const Backend& backend) {
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) return cuda::make_pulse_engine(design, backend.device);
  }
  return cpu::make_pulse_engine(design, backend.threads);
}

Plan plan(const Search& search, const Backend& backend) {
  return Tables(search, backend).design.plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<PulseDetector>(search, backend, first_track);
}

}  // namespace chirpd::dsp::pulse
