#include "io/sources/radio/radio_clock.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/stream/source_clock.hpp"

namespace chirpd::io {
namespace {

/// A sound clock may jump once or twice while the stream starts.
constexpr std::int64_t kMissesToName = 3;

}  // namespace

RadioClock::RadioClock(Warn warn) : warn_(std::move(warn)) {}

std::optional<Timestamp> RadioClock::vet(std::optional<Timestamp> time, std::int64_t samples,
                                         double sample_rate_hz) {
  if (time) {
    if (last_ && !trusted_) judge(seconds_between(*last_, *time), sample_rate_hz);
    last_ = time;
    samples_since_last_ = 0;
  }
  samples_since_last_ += samples;
  return trusted_ ? time : std::nullopt;
}

void RadioClock::judge(double elapsed_s, double sample_rate_hz) {
  const double error_s = elapsed_s - static_cast<double>(samples_since_last_) / sample_rate_hz;
  if (std::abs(error_s) >= std::max(kSmallestClockStepS, 0.5 / sample_rate_hz)) {
    agreed_samples_ = agreed_times_ = 0;
    if (++misses_ == kMissesToName) {
      warn_(
          "the driver's times disagree with its count of samples, and are passed over while they "
          "do; only the losses that it reports are gaps");
    }
    return;
  }
  agreed_samples_ += samples_since_last_;
  ++agreed_times_;
  const bool long_enough = agreed_samples_ >= kClockTrialSamples ||
                           static_cast<double>(agreed_samples_) >= kClockTrialS * sample_rate_hz;
  // A jittery clock's lucky runs grow far more slowly than its misses.
  trusted_ = long_enough && agreed_times_ > misses_;
}

}  // namespace chirpd::io
