#pragma once

#include <chrono>
#include <optional>

namespace chirpd::io {

inline constexpr std::chrono::minutes kReminderInterval(5);

/// Paces the log's line about a mistake that lasts.
class Reminder {
 public:
  using Clock = std::chrono::steady_clock;

  /// True the first time, and then once in each kReminderInterval.
  [[nodiscard]] bool due(Clock::time_point now = Clock::now()) {
    if (last_ && now - *last_ < kReminderInterval) return false;
    last_ = now;
    return true;
  }

 private:
  std::optional<Clock::time_point> last_;
};

}  // namespace chirpd::io
