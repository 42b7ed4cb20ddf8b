#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "dsp/core/batch_detector.hpp"
#include "dsp/core/sample_joiner.hpp"
#include "dsp/front/framer.hpp"

namespace chirpd::dsp::front {

/// A detector that searches the Framer's batches as they come. `Design` is a Framing with a `plan`
/// and a `depth` of batches, and `Engine` is an Intake.
template <class Design, class Engine>
class FramedDetector : public BatchDetector<Batch> {
 public:
  void push(std::span<const std::byte> bytes, Findings& out) final {
    joiner_.push(
        bytes,
        [&](auto samples) {
          framer_.feed(samples, *engine_, [&] { start_batches(Framer::Urgency::full_batch, out); });
        },
        [&] { engine_->await_uploads(); });
  }

  void drain(Findings& out) final {
    start_batches(Framer::Urgency::whole_frames, out);
    collect_all(out);
  }

  void finish(Findings& out) final {
    viewer().expect_break(origin_ + framer_.position());
    start_batches(Framer::Urgency::everything, out);
    collect_all(out);
    viewer().finish();
    close_tracks();
    stages_.advance({framer_.position() - std::exchange(told_, framer_.position()), true}, out);
    framer_.mark_break();
    joiner_.discard_partial();
  }

  void seek(std::int64_t sample) final { origin_ = sample - framer_.position(); }

  void retune(double center_freq_hz) final {
    search_.input.center_freq_hz = center_freq_hz;
    if (!search_.ignore.empty()) set_mask();
    framer_.forget_noise();
    latest_run_ = {};
  }

  [[nodiscard]] const Plan& plan() const final { return design_.plan; }

 protected:
  using MakeEngine = std::unique_ptr<Engine> (*)(const Design&, const Backend&);

  FramedDetector(const Search& search, Design design, const Backend& backend,
                 std::uint64_t first_track, MakeEngine make_engine)
      : BatchDetector(search, backend, search.input.sample_rate_hz, first_track),
        design_(std::move(design)),
        engine_(make_engine(design_, backend)) {}

  /// Starts it on the engine, and shows its frames, if it has any, to the viewer.
  virtual void start(const Batch& batch) = 0;
  /// At a break, when every batch has been collected.
  virtual void close_tracks() = 0;
  /// Gives the engine the ignored bands.
  virtual void set_mask() = 0;

  /// Sends on what has been reported of the samples before `position`.
  void advance_to(std::int64_t position, Findings& out) {
    stages_.advance({position - std::exchange(told_, position)}, out);
  }

  Design design_;
  std::unique_ptr<Engine> engine_;
  std::int64_t origin_ = 0;  ///< The sample index of position 0.
  noise::Run latest_run_;
  std::int64_t latest_sample_ = 0;  ///< Where its last frame starts.

 private:
  void start_batches(Framer::Urgency urgency, Findings& out) {
    while (const auto batch = framer_.next(urgency)) {
      start(*batch);
      if (batch->run.frames > 0) {
        latest_run_ = batch->run;
        latest_sample_ = origin_ + batch->position + design_.span(batch->run.frames) - design_.bins;
      }
      started(*batch, design_.depth, out);
    }
  }

  Framer framer_{design_};
  SampleJoiner joiner_{search_.input.sample_bytes()};
  std::int64_t told_ = 0;  ///< The position that the stages were last told of.
};

}  // namespace chirpd::dsp::front
