#include "dsp/detectors/chirp/chirp_detector.hpp"

#include <algorithm>
#include <functional>
#include <future>
#include <utility>

#include "dsp/core/band_mask.hpp"
#include "dsp/detectors/chirp/cpu/engine.hpp"
#include "dsp/detectors/chirp/cuda/engine.hpp"
#include "dsp/detectors/chirp/memory_check.hpp"
#include "dsp/detectors/chirp/tracker.hpp"
#include "dsp/front/framed_detector.hpp"
#include "dsp/front/waterfall.hpp"

namespace chirpd::dsp::chirp {
namespace {

using front::Waterfall;

class ChirpDetector final : public front::FramedDetector<ChirpDesign, Engine> {
 public:
  ChirpDetector(const Search& search, ChirpDesign design, const Backend& backend,
                std::uint64_t first_track)
      : FramedDetector(search, std::move(design), backend, first_track, make_engine) {
    set_mask();
  }

  std::optional<double> noise_dbfs() override {
    if (latest_run_.frames == 0) return std::nullopt;
    return front::noise_dbfs(design_, engine_->latest_bands(latest_run_));
  }

  [[nodiscard]] std::uint64_t next_track() const override {
    if (tracking_.valid()) tracking_.wait();
    return stages_.next_track();
  }

 private:
  picture::Viewer& viewer() override { return viewer_; }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    if (latest_run_.frames == 0) return std::nullopt;
    return Waterfall(design_, search_.input, design_.plan.threshold_db, backend_)
        .of_last_frame(engine_->frames(latest_run_), request, latest_sample_);
  }

  void set_mask() override { engine_->set_mask(band_mask(search_, design_.bins)); }
  void close_tracks() override { tracker_.close_all(); }

  void start(const Batch& batch) override {
    if (tracking_.valid()) tracking_.wait();  // The new batch overwrites its peaks.
    engine_->start(batch);
    if (batch.run.frames > 0) viewer_.add_run(engine_->frames(batch.run), origin_ + batch.position);
  }

  /// A crowded batch is tracked while the caller publishes findings and fetches samples.
  void collect(const Batch& batch, Findings& out) override {
    settle(out);
    const BatchResult result = engine_->collect(batch);
    nonfinite_ += result.nonfinite;
    if (!tracker_.is_crowded(result)) return track(batch, result, out);
    tracking_ =
        std::async(std::launch::async, [this, batch, result] { track(batch, result, found_); });
  }

  void settle(Findings& out) override {
    if (!tracking_.valid()) return;
    tracking_.get();
    if (out.empty()) out.swap(found_);
    out.insert(out.end(), found_.begin(), found_.end());
    found_.clear();
  }

  void track(const Batch& batch, const BatchResult& result, Findings& out) {
    const auto position_of = [&](std::size_t frame) {
      return batch.position + static_cast<std::int64_t>(frame) * design_.hop;
    };
    // A frame's reports go through the stages while the next frame is tracked.
    std::size_t tracked = 0;
    const std::function<void()> pass_on_last = [&] {
      if (tracked == 0) return;
      if (const auto lost = result.frames[tracked - 1].lost; lost > 0)
        stages_.lose_candidates(origin_ + position_of(tracked - 1), design_.bins, lost);
      advance_to(position_of(tracked - 1) + design_.bins, out);
    };
    const float* outlines = result.outlines;
    for (std::int64_t age = batch.run.first; tracked < result.frames.size(); ++tracked, ++age) {
      const bool ends_group = (age + 1) % batch.run.group_frames == 0;
      const std::span<const float> outline(outlines, ends_group ? design_.grid.outline_cells() : 0);
      outlines += outline.size();
      tracker_.add_frame(result, tracked, origin_ + position_of(tracked), age, outline,
                         pass_on_last);
    }
    pass_on_last();
  }

  Waterfall viewer_{design_, search_.input, design_.plan.threshold_db, backend_};
  Tracker tracker_{design_, search_, stages_, backend_.threads};
  Findings found_;
  /// Until it ends, it alone uses the tracker, the stages and `found_`. It is last, since its
  /// destructor waits.
  std::future<void> tracking_;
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
