#include "io/stream/sequencer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "dsp/core/search.hpp"

namespace chirpd::io {

Sequencer::Sequencer(const dsp::SampleFacts& presumed, ClockMode clock, SampleSink& out, Warn warn)
    : presumed_(presumed),
      now_(presumed.over({.channels = 1})),
      mode_(clock),
      clock_(clock, presumed.cadence),
      radio_clock_(ClockMode::sender, presumed.cadence),
      out_(out),
      warn_(std::move(warn)) {
  if (now_.sample_rate_hz) set_rate(*now_.sample_rate_hz);
}

void Sequencer::check(const Header& header, std::size_t payload_bytes) const {
  if (payload_bytes == 0) return;
  const dsp::SampleFacts known = header.facts().over(in_force());
  if (!known.format) throw BadMessage("the format is unknown; set format, or send it in a header");
  if (!known.sample_rate_hz) {
    throw BadMessage("the sample rate is unknown; set sample-rate, or send it in a header");
  }
  const std::size_t sample_bytes = known.input().sample_bytes();
  const auto at_most = static_cast<std::int64_t>((payload_bytes - 1) / sample_bytes + 1);
  if (at_most > dsp::kMaxSampleIndex - header.sample.value_or(next_)) {
    throw BadMessage("the sample index would pass 2^62; restart it from a lower one");
  }
}

void Sequencer::take(const Header& header, std::span<const std::byte> payload,
                     const Arrival& arrival) {
  check(header, payload.size());
  if (header.sample) {
    place(*header.sample);
  } else if (interrupted_ && (!payload.empty() || header.time || header.end)) {
    resume_unplaced();
  }
  told_ = header.facts().over(told_);
  // The settings come back only with samples, since a later header may say the same again.
  change_layout(payload.empty() ? told_ : in_force());
  if (header.frame_start && now_.cadence) start_frame();
  if (header.time) clock_.told(next_, *header.time);
  if (!payload.empty() && now_.format && now_.sample_rate_hz) {
    deliver(now_.input(), payload, arrival);
  }
  if (header.end) {
    discard_partial();
    ended_ = left_ = true;
    out_.mark(End{});
  }
}

void Sequencer::presume(const dsp::SampleFacts& presumed, ClockMode clock) {
  // A sender whose settings are taken away goes on with them.
  if (!presumed.format && !told_.format) told_.format = presumed_.format;
  if (!presumed.sample_rate_hz && !told_.sample_rate_hz) {
    told_.sample_rate_hz = presumed_.sample_rate_hz;
  }
  // What a header has set stays until the next samples, whose header may set it again.
  dsp::SampleFacts next = presumed.over({.channels = 1});
  if (told_.format) next.format = now_.format;
  if (told_.sample_rate_hz) next.sample_rate_hz = now_.sample_rate_hz;
  if (told_.center_freq_hz) next.center_freq_hz = now_.center_freq_hz;
  if (told_.channels) next.channels = now_.channels;
  if (told_.channel_hz) next.channel_hz = now_.channel_hz;
  if (told_.lower_sideband) next.lower_sideband = now_.lower_sideband;
  const bool same = presumed == presumed_ || next == now_;
  presumed_ = presumed;
  forget_overruled();
  if (same && clock == mode_) return;

  if (next.format != now_.format || next.channels != now_.channels) discard_partial();
  now_ = next;
  mode_ = clock;
  clock_.change(next_, clock, now_.cadence, frame_start_);
  radio_clock_.change(next_, ClockMode::sender, now_.cadence, frame_start_);
  if (now_.sample_rate_hz) set_rate(*now_.sample_rate_hz);
  need_start(Start::Cause::settings);
}

void Sequencer::forget_overruled() {
  if (presumed_.format) told_.format.reset();
  if (presumed_.sample_rate_hz) told_.sample_rate_hz.reset();
  if (presumed_.center_freq_hz) told_.center_freq_hz.reset();
  if (presumed_.channels) told_.channels.reset();
  if (presumed_.channel_hz) told_.channel_hz.reset();
  if (presumed_.lower_sideband) told_.lower_sideband.reset();
}

dsp::SampleFacts Sequencer::in_force() const {
  return told_.over(presumed_).over(
      {.center_freq_hz = 0, .channels = 1, .channel_hz = 0, .lower_sideband = false});
}

std::optional<Handover> Sequencer::hand_over() const {
  if (start_ == Start::Cause::first) return std::nullopt;
  return Handover{told_, next_, frame_start_, indexed_};
}

void Sequencer::take_over(const Handover& handover) {
  next_ = handover.next;
  frame_start_ = handover.frame_start;
  indexed_ = handover.indexed;
  told_ = handover.told;
  forget_overruled();
  change_layout(told_);
  clock_.change(next_, mode_, now_.cadence, frame_start_);
  radio_clock_.change(next_, ClockMode::sender, now_.cadence, frame_start_);
  start_ = Start::Cause::settings;
  interrupted_ = Gap::Cause::reconnect;
  if (now_.cadence) out_.mark(FrameStart{frame_start_});
}

void Sequencer::set_rate(double sample_rate_hz) {
  now_.sample_rate_hz = sample_rate_hz;
  clock_.set_rate(next_, sample_rate_hz);
  radio_clock_.set_rate(next_, sample_rate_hz);
}

void Sequencer::interrupt(Gap::Cause cause) {
  discard_partial();
  if (cause == Gap::Cause::reconnect) mark_left();
  if (cause != Gap::Cause::radio || !interrupted_) interrupted_ = cause;
}

void Sequencer::restart(std::int64_t sample) {
  discard_partial();
  if (interrupted_) resume_unplaced();
  told_ = {};
  start_again(sample);
  indexed_ = true;
}

void Sequencer::skip_to(std::int64_t sample) {
  partial_.clear();
  place(sample);
}

void Sequencer::mark_left() {
  if (!std::exchange(left_, true)) out_.mark(Left{});
}

std::int64_t Sequencer::follow_radio_clock(Timestamp time, std::int64_t slack) {
  const bool same_radio = interrupted_ != Gap::Cause::reconnect;
  const std::optional<Timestamp> due = radio_clock_.time_of(next_);
  std::int64_t lost = 0;
  if (running() && same_radio && due && seconds_between(*due, time) >= kSmallestClockStepS) {
    const std::optional<std::int64_t> samples = samples_until(time);
    if (!samples || *samples > slack) {
      interrupt(Gap::Cause::radio);
      lost = samples.value_or(0);
    }
  }
  if (lost > 0) {
    indexed_ = true;
    place(next_ + lost);
  }
  radio_clock_.told(next_, time);
  return lost;
}

/// To the nearest sample. A radar's time does not run evenly, so this bisects.
std::optional<std::int64_t> Sequencer::samples_until(Timestamp time) const {
  const double rate_hz = now_.sample_rate_hz.value_or(dsp::kMinSampleRateHz);
  const auto reaches = [&](std::int64_t samples) {
    const std::optional<Timestamp> then = radio_clock_.time_of(next_ + samples);
    return !then || seconds_between(*then, time) * rate_hz < 0.5;
  };
  const std::int64_t most = std::min(static_cast<std::int64_t>(kLongestRadioGapS * rate_hz),
                                     (dsp::kMaxSampleIndex - next_) / 2);
  if (!reaches(most)) return std::nullopt;
  const auto counts = std::views::iota(std::int64_t{0}, most + 1);
  return *std::ranges::partition_point(counts, std::not_fn(reaches));
}

std::size_t Sequencer::sample_bytes() const {
  const dsp::SampleFacts known = in_force();
  return known.format ? known.format->bytes() * static_cast<std::size_t>(known.channels.value_or(1))
                      : 0;
}

void Sequencer::place(std::int64_t sample) {
  discard_partial();
  if (sample != next_) {
    if (indexed_ && running() && sample > next_) {
      out_.mark(Gap{interrupted_.value_or(Gap::Cause::sender), next_, sample - next_});
    } else {
      start_again(sample);
    }
    next_ = sample;
  }
  indexed_ = true;
  interrupted_.reset();
}

void Sequencer::start_again(std::int64_t sample) {
  need_start(Start::Cause::restart);
  clock_.restart(sample);
  radio_clock_.restart(sample);
  frame_start_ = next_ = sample;
}

void Sequencer::resume_unplaced() {
  if (interrupted_ && !ended_ && running()) {
    out_.mark(Gap{*interrupted_, next_, std::nullopt});
  }
  clock_.doubt();
  interrupted_.reset();
}

void Sequencer::change_layout(const dsp::SampleFacts& layout) {
  if (layout.format && layout.format != now_.format) {
    discard_partial();
    now_.format = layout.format;
    need_start(Start::Cause::format);
  }
  if (layout.channels && layout.channels != now_.channels) {
    discard_partial();
    now_.channels = layout.channels;
    need_start(Start::Cause::format);
  }
  if (layout.channel_hz && *layout.channel_hz != now_.channel_hz.value_or(0)) {
    now_.channel_hz = layout.channel_hz;
    need_start(Start::Cause::format);
  }
  if (layout.lower_sideband && *layout.lower_sideband != now_.lower_sideband.value_or(false)) {
    now_.lower_sideband = layout.lower_sideband;
    need_start(Start::Cause::retune);
  }
  if (layout.sample_rate_hz && layout.sample_rate_hz != now_.sample_rate_hz) {
    set_rate(*layout.sample_rate_hz);
    need_start(Start::Cause::rate);
  }
  if (layout.center_freq_hz && *layout.center_freq_hz != now_.center_freq_hz.value_or(0)) {
    now_.center_freq_hz = layout.center_freq_hz;
    need_start(Start::Cause::retune);
  }
}

void Sequencer::start_frame() {
  discard_partial();
  if (!running()) return;  // The first sample starts one.
  clock_.align_frames(next_);
  frame_start_ = next_;
  out_.mark(FrameStart{next_});
}

void Sequencer::need_start(Start::Cause cause) { start_ = std::min(cause, start_.value_or(cause)); }

void Sequencer::deliver(const dsp::Input& layout, std::span<const std::byte> payload,
                        const Arrival& arrival) {
  const std::size_t sample_bytes = layout.sample_bytes();
  const auto hold = [this, &payload](std::size_t bytes) {
    partial_.insert(partial_.end(), payload.data(), payload.data() + bytes);
    payload = payload.subspan(bytes);
  };

  const auto count = static_cast<std::int64_t>((partial_.size() + payload.size()) / sample_bytes);
  if (count > 0) {
    clock_.arrived(next_, next_ + count, arrival);
    if (start_) {
      out_.mark(Start{*start_, layout, clock_.take_start(next_), now_.cadence});
      start_.reset();
    } else if (const std::optional<Anchor> anchor = clock_.take_change(next_)) {
      out_.mark(*anchor);
    }
    next_ += count;
    ended_ = left_ = false;
    const std::optional<Timestamp> time = clock_.taken_by(next_);
    clock_offset_s_ = time ? std::optional(seconds_between(*time, arrival.time)) : std::nullopt;

    if (!partial_.empty()) {
      hold(sample_bytes - partial_.size());
      out_.samples(partial_);
      partial_.clear();
    }
    const std::size_t whole = payload.size() - payload.size() % sample_bytes;
    if (whole > 0) out_.samples(payload.first(whole));
    payload = payload.subspan(whole);
  }
  hold(payload.size());
}

void Sequencer::discard_partial() {
  if (partial_.empty()) return;
  warn_(
      fmt::format("the samples stop {} byte{} into sample {}, which is left out; "
                  "are format and channels right?",
                  partial_.size(), partial_.size() == 1 ? "" : "s", next_));
  partial_.clear();
}

}  // namespace chirpd::io
