#include "dsp/detectors/burst/burst_detector.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

#include "dsp/detectors/burst/floors.hpp"
#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/detectors/burst/tracker.hpp"
#include "dsp/front/framed_detector.hpp"
#include "dsp/front/waterfall.hpp"

namespace chirpd::dsp::burst {
namespace {

using front::Framer;

std::unique_ptr<Engine> make_engine(const BurstDesign& design, const Backend& backend) {
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) return cuda::make_burst_engine(design, backend.device);
  }
  return cpu::make_burst_engine(design, backend.threads);
}

class BurstDetector final : public front::FedDetector<BurstDesign, Engine, Stretches> {
 public:
  BurstDetector(const Search& search, const Backend& backend, std::uint64_t first_track)
      : FedDetector(search, make_design(search, backend), backend, first_track, make_engine),
        viewer_(design_, search_.input, design_.plan.threshold_db, backend),
        floors_(design_),
        thresholds_(design_, search.threshold),
        map_(design_, engine_->rows()),
        occupancy_(design_, search_, map_),
        tracker_(design_, search_, map_, occupancy_, stages_) {}

  void drain(Findings& out) override {
    start_batches(Framer::Urgency::whole_frames, out);
    collect_all(out);
  }

  void finish(Findings& out) override {
    viewer_.expect_break(origin_ + framer_.position());
    start_batches(Framer::Urgency::everything, out);
    search_epochs(true, out);
    collect_all(out);
    viewer_.finish();
    map_.last_sample = origin_ + framer_.position();
    tracker_.finish();
    stages_.advance({.at_break = true}, out);
    map_.frames = {};
    map_.last_sample = kMaxSampleIndex;
    frames_ = searched_ = on_grid_ = 0;
    mark_break();
    framer_.forget_noise();  // The floors are kept.
  }

  void retune(double center_freq_hz) override {
    search_.input.center_freq_hz = center_freq_hz;
    floors_.forget();
    latest_run_ = {};
    floor_ = {};
  }

  std::optional<double> noise_dbfs() override {
    const double noise = std::reduce(floor_.begin(), floor_.end(), 0.0);
    if (!(noise > 0)) return std::nullopt;
    return 10 * std::log10(noise * design_.full_scale());
  }

 private:
  picture::Viewer& viewer() override { return viewer_; }

  std::optional<Picture> latest_picture(const PictureRequest& request) override {
    if (latest_run_.frames == 0) return std::nullopt;
    return front::Waterfall(design_, search_.input, design_.plan.threshold_db, backend_)
        .of_last_frame(engine_->frames(latest_run_), request, latest_sample_);
  }

  void start_batches(Framer::Urgency urgency, Findings& out) override {
    while (const auto batch = framer_.next(urgency)) {
      if (frames_ == 0) map_.origin = origin_ + batch->position;
      engine_->transform(*batch);
      if (origin_ + batch->position == map_.origin + frames_ * design_.hop)
        on_grid_ += batch->run.frames;
      frames_ += batch->run.frames;
      // A last frame that is off the grid waits for the break, as the rest of its epoch does.
      if (on_grid_ == frames_) search_epochs(false, out);
      nonfinite_ = engine_->nonfinite();
    }
  }

  /// Every whole epoch, and with `last` the rest too.
  void search_epochs(bool last, Findings& out) {
    if (frames_ == 0 || (!floors_.warm() && !last && frames_ < kWarmFrames)) return;
    if (!floors_.warm())
      floors_.start(*engine_, static_cast<int>(std::min<std::int64_t>(frames_, kWarmFrames)));
    const auto count =
        static_cast<int>((frames_ - searched_ + (last ? kEpochFrames - 1 : 0)) / kEpochFrames);
    if (count <= 0) return;
    const Stretches epochs{searched_, kEpochFrames, count, frames_};
    const std::span<const float> means = engine_->average(epochs);
    const std::size_t channels = design_.input.channels;
    epoch_floors_.resize(count * channels * design_.bins);
    gates_.clear();
    for (int i = 0; i < count; ++i) {
      add_epoch(
          {epochs.start_of(i), std::min(epochs.start_of(i + 1), frames_)},
          means.subspan(i * channels * design_.columns, channels * design_.columns),
          engine_->live_frames() + i * channels,
          std::span(epoch_floors_).subspan(i * channels * design_.bins, channels * design_.bins));
    }
    engine_->start(epochs, epoch_floors_, gates_);
    searched_ = epochs.start_of(count);
    floor_ = map_.floor(searched_ - 1);
    latest_run_ = {.first = epochs.first,
                   .frames = static_cast<int>(std::min(searched_, frames_) - epochs.first),
                   .epoch_frames = kEpochFrames};
    viewer_.add_run(engine_->frames(latest_run_), map_.origin + epochs.first * design_.hop);
    latest_sample_ = map_.origin + (epochs.first + latest_run_.frames - 1) * design_.hop;
    started(epochs, design_.depth, out);
  }

  void add_epoch(Frames frames, std::span<const float> means, const float* live_frames,
                 std::span<float> floors) {
    floors_.follow(means, live_frames, floors);
    const int channels = design_.input.channels;
    gates_.push_back(
        thresholds_.gate(floors_.frames(), floors_.roughness(), floors_.correlation()));
    gates_.back().quiet = floors_.quiet_sectors();
    independent_channels_.push_back(channels /
                                    (1 + (channels - 1) * std::pow(floors_.correlation(), 2)));
    const std::span<float> mean = map_.floor(frames.low);
    std::ranges::rotate_copy(floors.first(design_.columns), floors.begin() + design_.first_bin,
                             mean.begin());
    for (int channel = 1; channel < channels; ++channel) {
      const float share = 1.0F / static_cast<float>(channel + 1);
      for (const int half : {0, design_.columns / 2}) {
        const float* own = &floors[channel * design_.bins + design_.bin_of(half)];
        for (int i = 0; i < design_.columns / 2; ++i)
          mean[half + i] += share * (own[i] - mean[half + i]);
      }
    }
    map_.keep_means(frames.low, means);
    occupancy_.add_epoch(frames, means);
  }

  void collect(const Stretches& epochs, Findings& out) override {
    engine_->collect();
    for (int i = 1; i <= epochs.count; ++i) {
      const std::int64_t end = epochs.start_of(i);
      map_.frames = {std::max<std::int64_t>(end - kHistoryFrames, 0), std::min(end, epochs.end)};
      map_.channels = independent_channels_.front();
      independent_channels_.pop_front();
      // The break's own frames are left to finish(), which knows where the samples end.
      if (end <= on_grid_) tracker_.advance(end - kAheadFrames);
      stages_.advance({(map_.frames.high - epochs.start_of(i - 1)) * design_.hop}, out);
    }
  }

  front::Waterfall viewer_;
  Floors floors_;
  Thresholds thresholds_;
  Spectrogram map_;
  OccupancyMeter occupancy_;
  Tracker tracker_;
  std::vector<float> epoch_floors_;
  std::vector<Gate> gates_;
  std::deque<double> independent_channels_;  ///< In the epochs that are not collected yet.

  // Frames since the latest break.
  std::int64_t frames_ = 0;
  std::int64_t on_grid_ = 0;
  std::int64_t searched_ = 0;
  std::span<const float> floor_;  ///< The latest.
};

}  // namespace

Plan plan(const Search& search, const Backend& backend) {
  return make_design(search, backend).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<BurstDetector>(search, backend, first_track);
}

}  // namespace chirpd::dsp::burst
