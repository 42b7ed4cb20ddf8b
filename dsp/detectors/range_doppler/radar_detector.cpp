#include "dsp/detectors/range_doppler/radar_detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "dsp/core/batch_detector.hpp"
#include "dsp/detectors/range_doppler/cpu/engine.hpp"
#include "dsp/detectors/range_doppler/cuda/engine.hpp"
#include "dsp/detectors/range_doppler/frame_grid.hpp"
#include "dsp/detectors/range_doppler/map_viewer.hpp"
#include "dsp/detectors/range_doppler/targets.hpp"

namespace chirpd::dsp::radar {
namespace {

/// Frames that follow each other without a break.
struct Batch {
  FrameId first;
  int frames = 0;
};

std::unique_ptr<Engine> make_engine(const RadarDesign& design, const Backend& backend) {
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) return cuda::make_radar_engine(design, backend.device);
  }
  return cpu::make_radar_engine(design, backend.threads);
}

class RadarDetector final : public BatchDetector<Batch> {
 public:
  RadarDetector(RadarDesign design, const Backend& backend, std::uint64_t first_track)
      : BatchDetector(design.search, backend, design.radar().cadence().samples_per_s(),
                      first_track),
        design_(std::move(design)),
        engine_(make_engine(design_, backend)),
        viewer_(design_, backend),
        grid_(design_.plan.frame_samples, design_.search.input.sample_bytes()),
        targets_(design_, stages_) {}

  void push(std::span<const std::byte> bytes, Findings& out) override {
    if (bytes.empty()) return;
    grid_.settle();
    while (!bytes.empty()) {
      const bool in_place = waiting_.frames == 0 && grid_.held() == 0 &&
                            bytes.size() >= design_.frame_bytes() && engine_->reaches(bytes.data());
      bytes = bytes.subspan(!grid_.intact() ? pass_over(bytes, out)
                            : in_place      ? search_in_place(bytes, out)
                                            : stage(bytes, out));
    }
    engine_->await_uploads();
  }

  void drain(Findings& out) override {
    start_waiting(out);
    collect_all(out);
  }

  void finish(Findings& out) override {
    skip(out);
    end_objects(out);
  }

  void skip(Findings& out) override {
    drain(out);
    viewer_.cut();
    stages_.advance({.at_break = true, .goes_on = true}, out);
    drop_piece(out);
  }

  void end_objects(Findings& out) override { stages_.advance({.at_break = true}, out); }

  void seek(std::int64_t sample) override { grid_.seek(sample); }

  void retune(double center_freq_hz) override {
    design_.tune(center_freq_hz);
    latest_ = {};
    latest_surveys_.clear();
  }

  void align_frames(Findings& out) override {
    drop_piece(out);
    grid_.align();
  }

  std::optional<double> noise_dbfs() override {
    return radar::noise_dbfs(design_, latest_surveys_);
  }

  [[nodiscard]] std::uint64_t blanked_samples() const override {
    return divide_up<std::uint64_t>(blanked_values_, design_.order.channels);
  }

  [[nodiscard]] const Plan& plan() const override { return design_.plan; }

 private:
  picture::Viewer& viewer() override { return viewer_; }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    if (latest_.frames == 0) return std::nullopt;
    MapViewer once(design_, backend_);
    once.watch(request);
    once.add_frames(*engine_, latest_.first, latest_.frames);
    return once.take_latest();
  }

  // These three return the bytes that they took.

  std::size_t pass_over(std::span<const std::byte> bytes, Findings& out) {
    const std::size_t taken = std::min(bytes.size(), grid_.room());
    grid_.take(taken);
    if (grid_.room() == 0) drop_piece(out);
    return taken;
  }

  std::size_t search_in_place(std::span<const std::byte> bytes, Findings& out) {
    const std::size_t frames =
        std::min<std::size_t>(bytes.size() / design_.frame_bytes(), design_.batch_frames);
    start({grid_.frame(), static_cast<int>(frames)}, bytes.data(), out);
    grid_.take(frames * design_.frame_bytes());
    grid_.close();
    return frames * design_.frame_bytes();
  }

  std::size_t stage(std::span<const std::byte> bytes, Findings& out) {
    const std::size_t frame_bytes = design_.frame_bytes();
    // A batch does not cross the end of the circle.
    const int most = std::min(design_.batch_frames, design_.staging_frames() - first_waiting_);
    const std::size_t filled = waiting_.frames * frame_bytes + grid_.held();
    const std::size_t taken = std::min(bytes.size(), most * frame_bytes - filled);
    engine_->upload(first_waiting_ * frame_bytes + filled, bytes.first(taken));
    if (waiting_.frames == 0) waiting_.first = grid_.frame();
    std::size_t left = taken;
    for (; left >= grid_.room(); ++waiting_.frames) {
      left -= grid_.room();
      grid_.take(grid_.room());
      grid_.close();
    }
    grid_.take(left);
    if (waiting_.frames == most) start_waiting(out);
    return taken;
  }

  void drop_piece(Findings& out) {
    if (grid_.held() == 0) return;
    const Overflow piece = grid_.close();
    if (piece.samples == 0) return;
    drain(out);
    out.emplace_back(piece);
  }

  void start_waiting(Findings& out) {
    if (waiting_.frames == 0) return;
    const std::byte* frames = engine_->staging() + first_waiting_ * design_.frame_bytes();
    first_waiting_ = (first_waiting_ + waiting_.frames) % design_.staging_frames();
    start(std::exchange(waiting_, {}), frames, out);
  }

  void start(Batch batch, const std::byte* frames, Findings& out) {
    engine_->start(frames, batch.frames);
    viewer_.add_frames(*engine_, batch.first, batch.frames);
    latest_ = batch;
    started(batch, design_.depth, out);
  }

  void collect(const Batch& batch, Findings& out) override {
    const BatchResult result = engine_->collect();
    nonfinite_ += result.nonfinite;
    blanked_values_ += result.blanked;
    std::ranges::sort(result.peaks, {}, [](const Peak& peak) {
      return std::tuple(peak.frame, peak.range, peak.doppler);
    });
    const std::int64_t samples = design_.plan.frame_samples;
    const std::size_t channels = design_.order.channels;
    const auto latest = result.channels.last(channels);
    latest_surveys_.assign(latest.begin(), latest.end());
    for (int frame = 0; frame < batch.frames; ++frame) {
      targets_.add_frame({batch.first.number + frame, batch.first.sample + frame * samples},
                         std::ranges::equal_range(result.peaks, frame, {}, &Peak::frame),
                         result.bearings, result.channels.subspan(frame * channels, channels),
                         result.sharing[frame]);
      const RadarFrame own{batch.first.number + frame, batch.first.sample + frame * samples,
                           samples};
      stages_.advance({.samples = samples, .frame = own}, out);
    }
  }

  RadarDesign design_;
  std::unique_ptr<Engine> engine_;
  MapViewer viewer_;
  FrameGrid grid_;
  Targets targets_;
  Batch waiting_;          ///< Whole frames that are staged and not started.
  int first_waiting_ = 0;  ///< Their place in the circle.
  std::vector<ChannelSurvey> latest_surveys_;
  std::uint64_t blanked_values_ = 0;
  Batch latest_;  ///< The last that was started.
};

RadarDesign checked_design(const Search& search, const Backend& backend, Feed feed) {
  RadarDesign design = make_design(search, backend, feed);
  const MemoryNeed need = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda) return cuda::radar_memory(design, backend.device);
    }
    return cpu::radar_memory(design, backend.threads);
  }();
  if (const auto shortage = plan_memory(need, backend, design.plan)) {
    throw SettingError(
        "pulses",
        fmt::format("{} of {} samples and {} channels {}.\n  Use fewer of any of them.",
                    design.doppler.size, design.order.samples, design.order.channels, *shortage));
  }
  return design;
}

}  // namespace

Plan plan(const Search& search, const Backend& backend) {
  return checked_design(search, backend, Feed::host).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<RadarDetector>(checked_design(search, backend, Feed::host), backend,
                                         first_track);
}

std::unique_ptr<Detector> make_for_device_samples(const Search& search, const Backend& backend,
                                                  std::uint64_t first_track) {
  static_cast<void>(plan_search(search, backend));  // For the settings that every detector shares.
  return std::make_unique<RadarDetector>(checked_design(search, backend, Feed::device), backend,
                                         first_track);
}

}  // namespace chirpd::dsp::radar
