#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "io/stream/header.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/source_clock.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// What a source knew of its sender, for one that takes its place.
struct Handover {
  dsp::SampleFacts told;  ///< What its headers have said.
  std::int64_t next = 0;
  std::int64_t frame_start = 0;
  bool indexed = false;
};

/// A radio's clock that jumps further ahead has more likely been set, so the gap's length is
/// unknown.
inline constexpr double kLongestRadioGapS = 3600;

/// Turns messages into marks and whole samples: it keeps the index, the layout and the clock, and
/// holds the part of a sample that a message ends in until the rest comes.
class Sequencer {
 public:
  /// `presumed` is what the settings say of the samples, until a header says otherwise.
  Sequencer(const dsp::SampleFacts& presumed, ClockMode clock, SampleSink& out, Warn warn);

  /// Throws BadMessage if take() could not place these samples.
  void check(const Header& header, std::size_t payload_bytes) const;

  /// Throws as check() does, before anything has changed.
  void take(const Header& header, std::span<const std::byte> payload, const Arrival& arrival = {});

  /// Takes new settings, for the samples to come. Each that is given beats what headers have said.
  void presume(const dsp::SampleFacts& presumed, ClockMode clock);
  [[nodiscard]] const dsp::SampleFacts& presumed() const { return presumed_; }

  [[nodiscard]] const dsp::SampleFacts& told() const { return told_; }

  /// For another sender. Nothing is marked until its samples come, so this can be taken back.
  void set_told(const dsp::SampleFacts& told) { told_ = told; }

  /// Whether a sender that starts at this index carries on a stream that has not ended.
  [[nodiscard]] bool is_carried_on_by(std::int64_t sample) const {
    return indexed_ && !ended_ && sample >= next_;
  }

  /// Empty before the first sample.
  [[nodiscard]] std::optional<Handover> hand_over() const;

  /// Before the first message. It goes on from there as after a lost connection.
  void take_over(const Handover& handover);

  /// Samples may have been lost. The next message's `sample` says how many; without one, a gap of
  /// unknown length comes before its samples.
  void interrupt(Gap::Cause cause);

  /// Another stream starts at this index, and what headers have said holds no longer.
  void restart(std::int64_t sample);

  /// Samples are lost up to this index, with the one that was begun.
  void skip_to(std::int64_t sample);

  /// The sender has gone, so what it has sent is searched to the end.
  void mark_left();

  /// A radio's own clock gives the next sample this time. If that is later than its last one leads
  /// to expect, the radio has lost samples: this marks the gap, and returns how far the index has
  /// jumped. It sets no anchor; a header's `time` does. A jump of `slack` samples or fewer is none.
  std::int64_t follow_radio_clock(Timestamp time, std::int64_t slack = 0);

  /// Of the samples to come, unless a header changes the format; 0 if that is unknown.
  [[nodiscard]] std::size_t sample_bytes() const;

  /// The bytes that it holds of a sample that is not yet whole.
  [[nodiscard]] std::size_t partial_bytes() const { return partial_.size(); }

  /// The latest samples' arrival minus their time.
  [[nodiscard]] std::optional<double> clock_offset_s() const { return clock_offset_s_; }

 private:
  /// Whether samples have come since the index last started.
  [[nodiscard]] bool running() const {
    return start_ != Start::Cause::first && start_ != Start::Cause::restart;
  }
  void place(std::int64_t sample);
  void start_again(std::int64_t sample);
  void resume_unplaced();
  [[nodiscard]] std::optional<std::int64_t> samples_until(Timestamp time) const;
  void change_layout(const dsp::SampleFacts& layout);
  void forget_overruled();
  [[nodiscard]] dsp::SampleFacts in_force() const;
  void set_rate(double sample_rate_hz);
  void start_frame();
  void need_start(Start::Cause cause);
  void deliver(const dsp::Input& layout, std::span<const std::byte> payload,
               const Arrival& arrival);
  void discard_partial();

  dsp::SampleFacts presumed_;
  dsp::SampleFacts told_;
  dsp::SampleFacts now_;  ///< Of the samples delivered last, or as a header has changed it since.
  ClockMode mode_;
  std::int64_t frame_start_ = 0;
  SourceClock clock_;
  SourceClock radio_clock_;  ///< Shows losses, whichever clock the events are timed by.
  SampleSink& out_;
  Warn warn_;
  std::int64_t next_ = 0;  ///< The next whole sample's index.
  bool indexed_ = false;   ///< The sender has given an index.
  bool ended_ = false;
  bool left_ = true;  ///< No sample has come since the start, an End or a Left.
  std::optional<Start::Cause> start_ = Start::Cause::first;  ///< Owed before the next sample.
  std::optional<Gap::Cause> interrupted_;
  std::vector<std::byte> partial_;
  std::optional<double> clock_offset_s_;
};

}  // namespace chirpd::io
