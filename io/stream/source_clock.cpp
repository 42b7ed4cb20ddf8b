#include "io/stream/source_clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::io {
namespace {

/// A radio that was never told the date counts from 1970, or from when it was switched on.
constexpr Timestamp kYear2000{946'684'800, 0};

/// Two roundings of one instant differ by a nanosecond at most.
constexpr double kSameInstantS = 1.5e-9;

}  // namespace

TimeSource SourceClock::own_source() const {
  if (mode_ == ClockMode::file) return TimeSource::file;
  return mode_ == ClockMode::arrival ? TimeSource::arrival : TimeSource::sender;
}

void SourceClock::change(std::int64_t sample, ClockMode mode,
                         const std::optional<dsp::Cadence>& cadence, std::int64_t frame_start) {
  anchor_.time = time_of(sample);
  if (std::exchange(mode_, mode) != mode) restart(sample);
  cadence_ = cadence;
  anchor_.sample = sample;
  anchor_.frame_start = cadence ? frame_start : 0;
}

void SourceClock::restart(std::int64_t sample) {
  anchor_ = {.source = own_source(), .frame_start = cadence_ ? sample : 0};
  changed_ = doubted_ = false;
}

void SourceClock::align_frames(std::int64_t sample) {
  if (!cadence_) return;
  const std::int64_t taken = (sample - anchor_.frame_start) % cadence_->frame_samples();
  if (taken == 0) return;
  anchor_.time = time_of(sample - taken + cadence_->frame_samples());
  anchor_.sample = anchor_.frame_start = sample;
  changed_ = true;
}

void SourceClock::set_rate(std::int64_t sample, double sample_rate_hz) {
  if (sample_rate_hz == sample_rate_hz_) return;
  anchor_.time = time_of(sample);
  anchor_.sample = sample;
  sample_rate_hz_ = sample_rate_hz;
}

void SourceClock::told(std::int64_t sample, Timestamp time) {
  if (mode_ == ClockMode::arrival || (mode_ == ClockMode::automatic && time < kYear2000)) return;
  const std::optional<Timestamp> expected = time_of(sample);
  if (anchor_.source == own_source() && expected &&
      std::abs(seconds_between(*expected, time)) < kSameInstantS) {
    doubted_ = false;
    return;
  }
  set(sample, time, own_source());
}

void SourceClock::arrived(std::int64_t first, std::int64_t end, const Arrival& arrival) {
  if (mode_ == ClockMode::sender || mode_ == ClockMode::file) {
    if (doubted_) set(first, std::nullopt, own_source());
    return;
  }
  if (anchor_.time && !doubted_) {
    if (anchor_.source != TimeSource::arrival || arrival.held_back) return;
    const std::optional<Timestamp> expected = taken_by(end);
    if (expected && std::abs(seconds_between(*expected, arrival.time)) < kMaxArrivalStrayS) return;
  }
  // A radar's sample `end` may lie beyond a silence, so its time counts back from the one before.
  const Anchor latest{.sample = cadence_ ? end - 1 : end,
                      .time = cadence_ ? advance(arrival.time, -1, sample_rate_hz_) : arrival.time,
                      .frame_start = anchor_.frame_start};
  set(first, latest.time_of(first, sample_rate_hz_, cadence_), TimeSource::arrival);
}

void SourceClock::set(std::int64_t sample, std::optional<Timestamp> time, TimeSource source) {
  std::optional<double> step_s = anchor_.step_s;
  if (const std::optional<Timestamp> expected = time_of(sample); expected && time) {
    const double difference_s = seconds_between(*expected, *time);
    if (std::abs(difference_s) >= kSmallestClockStepS) step_s = step_s.value_or(0) + difference_s;
  }
  anchor_ = {sample, time, source, step_s, anchor_.frame_start};
  changed_ = true;
  doubted_ = false;
}

std::optional<Anchor> SourceClock::take_change(std::int64_t sample) {
  if (!changed_ && !(anchor_.step_s && may_announce(sample))) return std::nullopt;
  return take_start(sample);
}

Anchor SourceClock::take_start(std::int64_t sample) {
  Anchor taken{sample, time_of(sample), anchor_.source, {}, anchor_.frame_start};
  if (anchor_.step_s && may_announce(sample)) {
    taken.step_s = std::exchange(anchor_.step_s, std::nullopt);
    allowance_ = std::max(allowance_ - 1, 0.0);
  }
  changed_ = false;
  return taken;
}

bool SourceClock::may_announce(std::int64_t sample) {
  const std::int64_t samples =
      std::max<std::int64_t>(sample - std::exchange(refilled_at_, sample), 0);
  const double signal_s = cadence_ ? cadence_->seconds(samples, sample_rate_hz_)
                                   : static_cast<double>(samples) / sample_rate_hz_;
  allowance_ = std::min(kMaxClockStepsPerS, allowance_ + signal_s * kMaxClockStepsPerS);
  // Steps of arrival limit themselves: each takes 100 ms of signal or of waiting.
  return allowance_ >= 1 || anchor_.source == TimeSource::arrival;
}

std::optional<Timestamp> SourceClock::time_of(std::int64_t sample) const {
  return anchor_.time_of(sample, sample_rate_hz_, cadence_);
}

std::optional<Timestamp> SourceClock::taken_by(std::int64_t end) const {
  if (!cadence_) return time_of(end);
  const std::optional<Timestamp> last = time_of(end - 1);
  return last ? advance(*last, 1, sample_rate_hz_) : std::nullopt;
}

}  // namespace chirpd::io
