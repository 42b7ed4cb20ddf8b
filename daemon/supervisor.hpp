#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/system/descriptor.hpp"

namespace chirpd::daemon {

/// systemd's end of `Type=notify`, as the environment names it. See sd_notify(3).
class Supervisor {
 public:
  Supervisor();

  /// Such as `READY=1`. It never waits, and does nothing without a supervisor.
  void notify(std::string_view state) const;

  /// How often to consider feeding the watchdog; empty if there is none.
  [[nodiscard]] std::optional<std::chrono::microseconds> watchdog_interval() const {
    return interval_;
  }

 private:
  std::string path_;
  std::optional<io::Descriptor> socket_;
  std::optional<std::chrono::microseconds> interval_;
};

}  // namespace chirpd::daemon
