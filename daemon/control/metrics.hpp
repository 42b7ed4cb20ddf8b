#pragma once

#include <string>

#include "daemon/control/control_commands.hpp"

namespace chirpd::daemon {

/// A stream that has been in one call of its detector for longer than this counts as stuck.
inline constexpr double kStuckS = 30;

/// In Prometheus's text format, version 0.0.4.
[[nodiscard]] std::string metrics_text(const Status& status);

/// What is wrong with the daemon itself, a line for each thing. A silent sender is not among them.
[[nodiscard]] std::string troubles(const Status& status);

}  // namespace chirpd::daemon
