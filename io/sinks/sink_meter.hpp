#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace chirpd::io {

struct SinkStatus {
  std::uint64_t delivered = 0;
  std::uint64_t waiting = 0;  ///< In memory or in the journal.
  std::uint64_t lost = 0;
  std::optional<std::string> error{};  ///< Why nothing is being delivered.
  bool losing = false;                 ///< It lost events lately, or in a failure that lasts.
};

/// What became of the events that a sink with a queue was given. For any thread.
class SinkMeter {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kLately{10};

  void deliver(std::uint64_t count) {
    const std::lock_guard lock(mutex_);
    status_.delivered += count;
  }

  void lose(std::uint64_t count) {
    const std::lock_guard lock(mutex_);
    status_.lost += count;
    status_.losing = status_.error.has_value();
    last_loss_ = Clock::now();
  }

  void change_waiting(std::int64_t by) {
    const std::lock_guard lock(mutex_);
    status_.waiting += static_cast<std::uint64_t>(by);
  }

  /// Gives the one before.
  std::optional<std::string> set_error(std::optional<std::string> error) {
    const std::lock_guard lock(mutex_);
    status_.losing = error && (status_.losing || lost_lately());
    return std::exchange(status_.error, std::move(error));
  }

  [[nodiscard]] SinkStatus read() const {
    const std::lock_guard lock(mutex_);
    SinkStatus status = status_;
    status.losing = status.losing || lost_lately();
    return status;
  }

 private:
  [[nodiscard]] bool lost_lately() const {
    return last_loss_ && Clock::now() - *last_loss_ < kLately;
  }

  mutable std::mutex mutex_;
  SinkStatus status_;
  std::optional<Clock::time_point> last_loss_;
};

}  // namespace chirpd::io
