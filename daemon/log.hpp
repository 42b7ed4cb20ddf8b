#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "dsp/core/settings/setting.hpp"
#include "io/system/warn.hpp"
#include "io/system/worker.hpp"

namespace chirpd::daemon {

enum class LogLevel : std::uint8_t { error, warning, info, debug };

struct LogSettings {
  LogLevel level = LogLevel::info;
};

[[nodiscard]] dsp::SettingList log_settings();

/// Lines for the operator, written by a thread of their own: a log that nobody reads costs lines,
/// never samples. For any thread.
class Log {
 public:
  using Level = LogLevel;

  /// The descriptor stays the caller's. If it leads to systemd's journal, lines carry their
  /// priority.
  explicit Log(int fd);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// Waits briefly for what has not been written; false if the log is blocked.
  bool flush();

  /// Control characters are escaped, so that one call is one line.
  void write(Level level, std::string_view line);
  void write(std::string_view line) { write(Level::info, line); }

  /// Less serious lines are left out. It is `info` at first.
  void set_level(Level level);
  [[nodiscard]] bool takes(Level level) const;

  /// Writes `subject: line`, for complaints that a sender can cause at any rate. After a burst it
  /// lets one through each second, and says how many it left out.
  [[nodiscard]] io::Warn limited(std::string subject, Level level = Level::info);
  [[nodiscard]] io::Warn warnings(std::string subject) {
    return limited(std::move(subject), Level::warning);
  }

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;  ///< Shared with the thread, which a blocked write can strand.
  io::Worker worker_{"log", 1};
};

}  // namespace chirpd::daemon
