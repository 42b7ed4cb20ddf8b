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

/// A detector that takes its samples in through a Framer. `Design` is a Framing with a `plan` and a
/// `depth` of jobs, and `Engine` is an Intake.
template <class Design, class Engine, class Job>
class FedDetector : public BatchDetector<Job> {
 public:
  void push(std::span<const std::byte> bytes, Findings& out) final {
    joiner_.push(
        bytes,
        [&](auto samples) {
          framer_.feed(samples, *engine_, [&] { start_batches(Framer::Urgency::full_batch, out); });
        },
        [&] { engine_->await_uploads(); });
  }

  void seek(std::int64_t sample) final { origin_ = sample - framer_.position(); }

  [[nodiscard]] const Plan& plan() const final { return design_.plan; }

 protected:
  using MakeEngine = std::unique_ptr<Engine> (*)(const Design&, const Backend&);

  FedDetector(const Search& search, Design design, const Backend& backend,
              std::uint64_t first_track, MakeEngine make_engine)
      : BatchDetector<Job>(search, backend, search.input.sample_rate_hz, first_track),
        design_(std::move(design)),
        engine_(make_engine(design_, backend)),
        joiner_(search.input.sample_bytes()) {}

  /// Takes those that the Framer has ready.
  virtual void start_batches(Framer::Urgency urgency, Findings& out) = 0;

  void mark_break() {
    framer_.mark_break();
    joiner_.discard_partial();
  }

  Design design_;
  std::unique_ptr<Engine> engine_;
  Framer framer_{design_};
  std::int64_t origin_ = 0;  ///< The sample index of position 0.
  noise::Run latest_run_;
  std::int64_t latest_sample_ = 0;  ///< Where its last frame starts.

 private:
  SampleJoiner joiner_;
};

/// One that searches the Framer's batches as they come.
template <class Design, class Engine>
class FramedDetector : public FedDetector<Design, Engine, Batch> {
  using Base = FedDetector<Design, Engine, Batch>;

 public:
  void drain(Findings& out) final {
    start_batches(Framer::Urgency::whole_frames, out);
    this->collect_all(out);
  }

  void finish(Findings& out) final {
    this->viewer().expect_break(origin_ + framer_.position());
    start_batches(Framer::Urgency::everything, out);
    this->collect_all(out);
    this->viewer().finish();
    close_tracks();
    this->stages_.advance({framer_.position() - std::exchange(told_, framer_.position()), true},
                          out);
    this->mark_break();
  }

  void retune(double center_freq_hz) final {
    this->search_.input.center_freq_hz = center_freq_hz;
    if (!this->search_.ignore.empty()) set_mask();
    framer_.forget_noise();
    latest_run_ = {};
  }

 protected:
  using Base::Base;
  using Base::design_;
  using Base::framer_;
  using Base::latest_run_;
  using Base::origin_;

  /// Starts it on the engine, and shows its frames, if it has any, to the viewer.
  virtual void start(const Batch& batch) = 0;
  /// At a break, when every batch has been collected.
  virtual void close_tracks() = 0;
  /// Gives the engine the ignored bands.
  virtual void set_mask() = 0;

  /// Sends on what has been reported of the samples before `position`.
  void advance_to(std::int64_t position, Findings& out) {
    this->stages_.advance({position - std::exchange(told_, position)}, out);
  }

 private:
  void start_batches(Framer::Urgency urgency, Findings& out) final {
    while (const auto batch = framer_.next(urgency)) {
      start(*batch);
      if (batch->run.frames > 0) {
        latest_run_ = batch->run;
        this->latest_sample_ =
            origin_ + batch->position + design_.span(batch->run.frames) - design_.bins;
      }
      this->started(*batch, design_.depth, out);
    }
  }

  std::int64_t told_ = 0;  ///< The position that the stages were last told of.
};

}  // namespace chirpd::dsp::front
