#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include "io/events/event.hpp"

namespace chirpd::daemon {

/// How hard a stream works, and how promptly. Its thread reports, and any other reads.
class StreamMeter {
 public:
  using Clock = std::chrono::steady_clock;

  void begin_step() {
    const std::lock_guard lock(mutex_);
    step_began_ = Clock::now();
  }

  /// `signal_s` has been searched in it. `arrival` is that of a sample whose search has ended.
  void end_step(double signal_s, std::optional<Clock::time_point> arrival) {
    const Clock::time_point now = Clock::now();
    const std::lock_guard lock(mutex_);
    const double busy_s = seconds(now - std::exchange(step_began_, std::nullopt).value_or(now));
    busy_s_ += busy_s;
    open_.busy_s += busy_s;
    open_.signal_s += signal_s;
    if (arrival) open_.latency_s = std::max(open_.latency_s.value_or(0), seconds(now - *arrival));
  }

  void set_noise(std::optional<double> noise_dbfs) {
    const std::lock_guard lock(mutex_);
    noise_dbfs_ = noise_dbfs;
  }

  /// Closes the period that load and latency are given for. One in the middle of a step goes on.
  void roll() {
    const std::lock_guard lock(mutex_);
    if (open_.signal_s > 0 || !step_began_) closed_ = std::exchange(open_, {});
  }

  void read(io::Counters& counters) const {
    const std::lock_guard lock(mutex_);
    const Period& period = closed_.signal_s > 0 ? closed_ : open_;
    counters.busy_s = busy_s_;
    if (period.signal_s > 0) counters.load = period.busy_s / period.signal_s;
    counters.latency_s = period.latency_s;
    counters.noise_dbfs = noise_dbfs_;
  }

  /// Empty between steps.
  [[nodiscard]] std::optional<Clock::time_point> step_began() const {
    const std::lock_guard lock(mutex_);
    return step_began_;
  }

 private:
  struct Period {
    double busy_s = 0;
    double signal_s = 0;
    std::optional<double> latency_s{};
  };

  static double seconds(Clock::duration span) {
    return std::chrono::duration<double>(span).count();
  }

  mutable std::mutex mutex_;
  std::optional<Clock::time_point> step_began_;
  double busy_s_ = 0;
  Period open_;
  Period closed_;
  std::optional<double> noise_dbfs_;
};

}  // namespace chirpd::daemon
