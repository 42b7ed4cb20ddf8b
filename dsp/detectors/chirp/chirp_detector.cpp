#include "dsp/detectors/chirp/chirp_detector.hpp"

#include <algorithm>
#include <utility>

#include "dsp/core/sample_joiner.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/cpu/engine.hpp"
#include "dsp/detectors/chirp/framer.hpp"
#include "dsp/detectors/chirp/memory_check.hpp"
#include "dsp/detectors/chirp/reduced_spectrum.hpp"
#include "dsp/detectors/chirp/tracker.hpp"
#include "dsp/detectors/chirp/waterfall.hpp"
#include "dsp/stages/limiter.hpp"

namespace chirpd::dsp::chirp {
namespace {

class ChirpDetector final : public Detector {
 public:
  ChirpDetector(Search search, ChirpDesign design, const Backend& backend,
                std::uint64_t first_track)
      : search_(std::move(search)),
        design_(std::move(design)),
        engine_(backend.kind == BackendKind::cuda
                    ? cuda::make_chirp_engine(design_, backend.device)
                    : cpu::make_chirp_engine(design_, backend.threads)),
        viewer_(design_, search_.input, backend),
        framer_(design_),
        tracker_(design_, search_, first_track),
        limiter_(search_.reporting, search_.input.sample_rate_hz) {
    engine_->set_mask(make_mask(search_, design_.bins));
    running_.reserve(design_.depth);
  }

  void push(std::span<const std::byte> bytes, Findings& out) override {
    joiner_.push(
        bytes, [&](auto samples) { upload(samples, out); }, [&] { engine_->await_uploads(); });
  }

  void drain(Findings& out) override { search_all(Framer::Urgency::whole_frames, out); }

  void finish(Findings& out) override {
    viewer_.expect_break(origin_ + framer_.position());
    search_all(Framer::Urgency::everything, out);
    viewer_.finish();
    tracker_.close_all(reports_);
    limiter_.admit(framer_.position() - std::exchange(limited_to_, framer_.position()), reports_,
                   out);
    limiter_.flush(out);
    framer_.mark_break();
    joiner_.discard_partial();
  }

  void seek(std::int64_t sample) override { origin_ = sample - framer_.position(); }

  void retune(double center_freq_hz) override {
    search_.input.center_freq_hz = center_freq_hz;
    if (!search_.ignore.empty()) engine_->set_mask(make_mask(search_, design_.bins));
    framer_.forget_noise();
    latest_run_ = {};
  }

  std::optional<Spectrum> spectrum(std::size_t points) override {
    if (latest_run_.frames == 0 || points == 0) return std::nullopt;
    return reduce_spectrum(design_, search_.input.center_freq_hz, latest_sample_,
                           engine_->latest_bands(latest_run_), points);
  }

  void watch(const std::optional<PictureRequest>& request) override { viewer_.watch(request); }
  void take_pictures(Pictures& out) override { viewer_.take(out); }
  std::optional<double> noise_dbfs() override {
    if (latest_run_.frames == 0) return std::nullopt;
    return chirp::noise_dbfs(design_, engine_->latest_bands(latest_run_));
  }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override { return nonfinite_; }
  [[nodiscard]] std::uint64_t next_track() const override { return tracker_.next_track(); }
  [[nodiscard]] const Plan& plan() const override { return design_.plan; }

 private:
  void upload(std::span<const std::byte> samples, Findings& out) {
    const std::size_t sample_bytes = search_.input.sample_bytes();
    while (!samples.empty()) {
      const std::int64_t offset = framer_.position() % design_.staging_samples;
      const std::size_t room = std::min(framer_.room(), design_.staging_samples - offset);
      const auto part = samples.first(std::min(samples.size(), room * sample_bytes));
      engine_->upload(offset * sample_bytes, part);
      framer_.take(part);
      samples = samples.subspan(part.size());
      start_batches(Framer::Urgency::full_batch, out);
    }
  }

  void start_batches(Framer::Urgency urgency, Findings& out) {
    while (const auto batch = framer_.next(urgency)) {
      engine_->start(*batch);
      running_.push_back(*batch);
      if (batch->run.frames > 0) {
        viewer_.add_run(*engine_, batch->run, origin_ + batch->position);
        latest_run_ = batch->run;
        latest_sample_ = origin_ + batch->position + design_.span(batch->run.frames) - design_.bins;
      }
      // This leaves room in the back end for the next batch's samples.
      if (std::ssize(running_) == design_.depth) collect(out);
    }
  }

  void search_all(Framer::Urgency urgency, Findings& out) {
    start_batches(urgency, out);
    while (!running_.empty()) collect(out);
    viewer_.drain();
  }

  void collect(Findings& out) {
    const Batch batch = running_.front();
    running_.erase(running_.begin());
    const BatchResult result = engine_->collect(batch);
    nonfinite_ += result.nonfinite;
    const Peak* peaks = result.peaks;
    std::int64_t position = batch.position;
    for (const FrameResult& frame : result.frames) {
      const std::int64_t sample = origin_ + position;
      gather_sightings(design_, search_, sample, {peaks, static_cast<std::size_t>(frame.peaks)},
                       frame.threshold, sightings_);
      tracker_.add_frame(sample, sightings_, reports_);
      if (frame.lost > 0) {
        limiter_.suppress(Overflow::Cause::candidates, sample, design_.bins, frame.lost);
      }
      const std::int64_t end = position + design_.bins;
      limiter_.admit(end - std::exchange(limited_to_, end), reports_, out);
      peaks += design_.rules.max_peaks;
      position += design_.hop;
    }
  }

  Search search_;
  ChirpDesign design_;
  std::unique_ptr<Engine> engine_;
  Waterfall viewer_;
  Framer framer_;
  Tracker tracker_;
  Limiter limiter_;
  std::vector<Batch> running_;
  SampleJoiner joiner_{search_.input.sample_bytes()};
  std::vector<Sighting> sightings_;
  std::vector<Detection> reports_;
  std::int64_t origin_ = 0;      ///< The sample index of position 0.
  std::int64_t limited_to_ = 0;  ///< The position up to which the limiter has been refilled.
  std::uint64_t nonfinite_ = 0;
  noise::Run latest_run_;
  std::int64_t latest_sample_ = 0;
};

}  // namespace

Plan plan(const Search& search, const Backend& backend) {
  return with_memory_checked(make_design(search, backend), backend).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<ChirpDetector>(
      search, with_memory_checked(make_design(search, backend), backend), backend, first_track);
}

}  // namespace chirpd::dsp::chirp
