#include "dsp/detectors/chirp/chirp_detector.hpp"

#include <algorithm>
#include <utility>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/batch_detector.hpp"
#include "dsp/core/sample_joiner.hpp"
#include "dsp/detectors/chirp/cpu/engine.hpp"
#include "dsp/detectors/chirp/cuda/engine.hpp"
#include "dsp/detectors/chirp/memory_check.hpp"
#include "dsp/detectors/chirp/tracker.hpp"
#include "dsp/front/framer.hpp"
#include "dsp/front/waterfall.hpp"

namespace chirpd::dsp::chirp {
namespace {

using front::Framer;
using front::Waterfall;

class ChirpDetector final : public BatchDetector<Batch> {
 public:
  ChirpDetector(const Search& search, ChirpDesign design, const Backend& backend,
                std::uint64_t first_track)
      : BatchDetector(search, backend, search.input.sample_rate_hz, first_track),
        design_(std::move(design)),
        engine_(make_engine(design_, backend)),
        viewer_(design_, search_.input, design_.plan.threshold_db, backend),
        framer_(design_),
        tracker_(design_, search_, stages_, backend.threads) {
    engine_->set_mask(band_mask(search_, design_.bins));
  }

  void push(std::span<const std::byte> bytes, Findings& out) override {
    joiner_.push(
        bytes,
        [&](auto samples) {
          framer_.feed(samples, *engine_, [&] { start_batches(Framer::Urgency::full_batch, out); });
        },
        [&] { engine_->await_uploads(); });
  }

  void drain(Findings& out) override { search_all(Framer::Urgency::whole_frames, out); }

  void finish(Findings& out) override {
    viewer_.expect_break(origin_ + framer_.position());
    search_all(Framer::Urgency::everything, out);
    viewer_.finish();
    tracker_.close_all();
    stages_.advance({framer_.position() - std::exchange(searched_to_, framer_.position()), true},
                    out);
    framer_.mark_break();
    joiner_.discard_partial();
  }

  void seek(std::int64_t sample) override { origin_ = sample - framer_.position(); }

  void retune(double center_freq_hz) override {
    search_.input.center_freq_hz = center_freq_hz;
    if (!search_.ignore.empty()) engine_->set_mask(band_mask(search_, design_.bins));
    framer_.forget_noise();
    latest_run_ = {};
  }

  std::optional<double> noise_dbfs() override {
    if (latest_run_.frames == 0) return std::nullopt;
    return front::noise_dbfs(design_, engine_->latest_bands(latest_run_));
  }

  [[nodiscard]] const Plan& plan() const override { return design_.plan; }

 private:
  picture::Viewer& viewer() override { return viewer_; }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    if (latest_run_.frames == 0) return std::nullopt;
    return Waterfall(design_, search_.input, design_.plan.threshold_db, backend_)
        .of_last_frame(engine_->frames(latest_run_), request, latest_sample_);
  }

  void start_batches(Framer::Urgency urgency, Findings& out) {
    while (const auto batch = framer_.next(urgency)) {
      engine_->start(*batch);
      if (batch->run.frames > 0) {
        viewer_.add_run(engine_->frames(batch->run), origin_ + batch->position);
        latest_run_ = batch->run;
        latest_sample_ = origin_ + batch->position + design_.span(batch->run.frames) - design_.bins;
      }
      started(*batch, design_.depth, out);
    }
  }

  void search_all(Framer::Urgency urgency, Findings& out) {
    start_batches(urgency, out);
    collect_all(out);
  }

  void collect(const Batch& batch, Findings& out) override {
    const BatchResult result = engine_->collect(batch);
    nonfinite_ += result.nonfinite;
    std::int64_t position = batch.position;
    std::int64_t age = batch.run.first;
    std::span<const float> outline(result.outlines, design_.grid.outline_cells());
    for (std::size_t frame = 0; frame < result.frames.size(); ++frame) {
      const std::int64_t sample = origin_ + position;
      tracker_.add_frame(result, frame, sample, age);
      if (++age % batch.run.group_frames == 0) {
        tracker_.add_outline(outline);
        outline = {std::to_address(outline.end()), outline.size()};
      }
      if (const auto lost = result.frames[frame].lost; lost > 0)
        stages_.lose_candidates(sample, design_.bins, lost);
      const std::int64_t end = position + design_.bins;
      stages_.advance({end - std::exchange(searched_to_, end)}, out);
      position += design_.hop;
    }
  }

  ChirpDesign design_;
  std::unique_ptr<Engine> engine_;
  Waterfall viewer_;
  Framer framer_;
  Tracker tracker_;
  SampleJoiner joiner_{search_.input.sample_bytes()};

  std::int64_t origin_ = 0;       ///< The sample index of position 0.
  std::int64_t searched_to_ = 0;  ///< The position that the stages were last told of.
  noise::Run latest_run_;
  std::int64_t latest_sample_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const ChirpDesign& design, const Backend& backend) {
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) return cuda::make_chirp_engine(design, backend.device);
  }
  return cpu::make_chirp_engine(design, backend.threads);
}

Plan plan(const Search& search, const Backend& backend) {
  return with_memory_checked(make_design(search, backend), backend).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<ChirpDetector>(
      search, with_memory_checked(make_design(search, backend), backend), backend, first_track);
}

}  // namespace chirpd::dsp::chirp
