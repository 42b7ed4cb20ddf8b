#include "io/source_clock.hpp"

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

void SourceClock::restart() {
  anchor_ = {.source = own_source()};
  changed_ = doubted_ = false;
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
    const std::optional<Timestamp> expected = time_of(end);
    if (expected && std::abs(seconds_between(*expected, arrival.time)) < kMaxArrivalStrayS) return;
  }
  set(first, advance(arrival.time, first - end, sample_rate_hz_), TimeSource::arrival);
}

void SourceClock::set(std::int64_t sample, std::optional<Timestamp> time, TimeSource source) {
  std::optional<double> step_s = anchor_.step_s;
  if (const std::optional<Timestamp> expected = time_of(sample); expected && time) {
    const double difference_s = seconds_between(*expected, *time);
    if (std::abs(difference_s) >= kSmallestClockStepS) step_s = step_s.value_or(0) + difference_s;
  }
  anchor_ = {sample, time, source, step_s};
  changed_ = true;
  doubted_ = false;
}

std::optional<Anchor> SourceClock::take_change(std::int64_t sample) {
  if (!changed_ && !(anchor_.step_s && may_announce(sample))) return std::nullopt;
  return take_start(sample);
}

Anchor SourceClock::take_start(std::int64_t sample) {
  Anchor taken{sample, time_of(sample), anchor_.source};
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
  const double signal_s = static_cast<double>(samples) / sample_rate_hz_;
  allowance_ = std::min(kMaxClockStepsPerS, allowance_ + signal_s * kMaxClockStepsPerS);
  // Steps of arrival limit themselves: each takes 100 ms of signal or of waiting.
  return allowance_ >= 1 || anchor_.source == TimeSource::arrival;
}

std::optional<Timestamp> SourceClock::time_of(std::int64_t sample) const {
  if (!anchor_.time || sample == anchor_.sample) return anchor_.time;
  return advance(*anchor_.time, sample - anchor_.sample, sample_rate_hz_);
}

}  // namespace chirpd::io
