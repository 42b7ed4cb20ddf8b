#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/warn.hpp"

namespace chirpd::daemon {

/// Lines for the operator, written by a thread of their own: a log that nobody reads costs lines,
/// never samples. For any thread.
class Log {
 public:
  /// The descriptor stays the caller's.
  explicit Log(int fd);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// Waits briefly for what has not been written; false if the log is blocked.
  bool flush();

  /// Control characters are escaped, so that one call is one line.
  void write(std::string_view line);

  /// Writes `subject: line`, for complaints that a sender can cause at any rate. After a burst it
  /// lets one through each second, and says how many it left out.
  [[nodiscard]] io::Warn limited(std::string subject);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;  ///< Shared with the thread, which a blocked write can strand.
};

}  // namespace chirpd::daemon
