#include "dsp/detectors/chirp/drift/drift_detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/band_mask.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/drift/block_search.hpp"
#include "dsp/detectors/chirp/drift/spectra_waterfall.hpp"
#include "dsp/detectors/chirp/drift/tracker.hpp"
#include "dsp/front/framed_detector.hpp"
#include "dsp/front/waterfall.hpp"

namespace chirpd::dsp::drift {
namespace {

using front::Batch;

std::unique_ptr<Engine> make_engine(const DriftDesign& design, const Backend& backend) {
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) return cuda::make_drift_engine(design, backend.device);
  }
  return cpu::make_drift_engine(design, backend.threads);
}

DriftDesign checked_design(const Search& search, const Backend& backend) {
  DriftDesign design = make_design(search, backend);
  const MemoryNeed need = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda) return cuda::drift_memory(design, backend.device);
    }
    return cpu::drift_memory(design, backend.threads);
  }();
  if (const auto shortage = plan_memory(need, backend, design.plan)) {
    throw SettingError("sum-frames", fmt::format("{} {}.\n  Add fewer frames, or smaller ones.",
                                                 design.sum_frames, *shortage));
  }
  return design;
}

/// Each channel's gain: 0 in ignored bands.
std::vector<float> channel_mask(const Search& search) {
  std::vector<float> mask(search.input.channels, 1.0F);
  const auto place = [&](double freq_hz) {
    const Input& input = search.input;
    return (freq_hz - input.center_freq_hz - input.channel_offset_hz(0)) / input.channel_hz;
  };
  const auto within = [&](double channel) {
    return mask.begin() + static_cast<int>(std::clamp<double>(channel, 0, search.input.channels));
  };
  for (const Band& band : search.ignore)
    std::fill(within(std::ceil(place(band.low_hz))), within(std::floor(place(band.high_hz)) + 1),
              0.0F);
  return mask;
}

/// Keeps the latest frames, and searches them as a block each time a step's worth is new.
class DriftDetector final : public front::FramedDetector<DriftDesign, Engine> {
 public:
  DriftDetector(const Search& search, DriftDesign design, const Backend& backend,
                std::uint64_t first_track)
      : FramedDetector(search, std::move(design), backend, first_track, make_engine) {
    set_mask();
  }

  std::optional<double> noise_dbfs() override {
    if (latest_run_.frames == 0 || design_.spectra()) return std::nullopt;
    return front::noise_dbfs(design_, noise_.latest_bands(latest_run_));
  }

 private:
  void set_mask() override {
    engine_->set_mask(design_.spectra() ? channel_mask(search_) : band_mask(search_, design_.bins));
  }

  [[nodiscard]] front::Waterfall make_waterfall() const {
    // A frame's power where a steady tone would be detected.
    const double excess = std::pow(10, design_.plan.threshold_db / 10) /
                          std::sqrt(1.0 * design_.sum_frames * design_.input.channels);
    return {design_, search_.input, 10 * std::log10(1 + excess), backend_};
  }

  picture::Viewer& viewer() override {
    return design_.spectra() ? static_cast<picture::Viewer&>(spectra_waterfall_) : waterfall_;
  }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    if (latest_run_.frames == 0) return std::nullopt;
    if (!design_.spectra())
      return make_waterfall().of_last_frame(engine_->frames(latest_run_), request, latest_sample_);
    return SpectraWaterfall(search_.input, 1, backend_)
        .of_last(engine_->spectra(), latest_run_.frames, request, latest_sample_);
  }

  void start(const Batch& batch) override {
    nonfinite_ += engine_->prepare(batch);
    if (batch.run.frames == 0) return;
    const std::int64_t sample = origin_ + batch.position;
    design_.spectra() ? spectra_waterfall_.add_spectra(engine_->spectra(), batch.run.frames, sample)
                      : waterfall_.add_run(engine_->frames(batch.run), sample);
  }

  void close_tracks() override {
    if (kept_ > searched_) search_block();
    tracker_.close_all();
    kept_ = searched_ = 0;
  }

  void collect(const Batch& batch, Findings& out) override {
    if (batch.run.frames == 0) return;
    if (kept_ == 0) first_position_ = batch.position;
    // A frame that is moved to end on the last sample lies on no path.
    if (batch.position != first_position_ + kept_ * design_.hop) return;
    noise_.add_run(batch.run);
    for (int frame = 0; frame < batch.run.frames; ++frame) {
      const auto slot = static_cast<int>(kept_++ % design_.sum_frames);
      engine_->keep(frame, slot);
      noise_.keep(frame, slot);
      if (kept_ == std::max<std::int64_t>(searched_ + design_.step_frames, design_.sum_frames))
        search_block();
      advance_to(first_position_ + design_.span(kept_), out);
    }
  }

  void search_block() {
    const auto frames = static_cast<int>(std::min<std::int64_t>(kept_, design_.sum_frames));
    const std::int64_t first = kept_ - frames;
    const std::int64_t origin = origin_ + first_position_;
    searched_ = kept_;
    if (!noise_.open({static_cast<int>(first % design_.sum_frames), frames, design_.sum_frames}))
      return tracker_.add_block({}, nullptr, first, origin);
    tracker_.add_block(block_search_.search(frames), &block_search_, first, origin);
    if (const std::uint64_t lost = block_search_.lost(); lost > 0)
      stages_.lose_candidates(origin + first * design_.hop, design_.span(frames), lost);
  }

  front::Waterfall waterfall_ = make_waterfall();
  SpectraWaterfall spectra_waterfall_{search_.input, design_.batch_frames, backend_};
  BlockNoise noise_{design_, *engine_};
  BlockSearch block_search_{design_, *engine_, noise_, backend_.threads};
  Tracker tracker_{design_, search_, stages_};

  // Since the last break:
  std::int64_t first_position_ = 0;
  std::int64_t kept_ = 0;      ///< Frames.
  std::int64_t searched_ = 0;  ///< The end of the latest block.
};

}  // namespace

Plan plan(const Search& search, const Backend& backend) {
  return checked_design(search, backend).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<DriftDetector>(search, checked_design(search, backend), backend,
                                         first_track);
}

}  // namespace chirpd::dsp::drift
