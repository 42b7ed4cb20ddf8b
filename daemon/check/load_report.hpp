#pragma once

#include <span>
#include <string>

#include "daemon/check/load_trial.hpp"

namespace chirpd::daemon {

/// Each stream's load against real time, whether each GPU or the `cores` of the CPU will keep up
/// with all of its streams, and what to change if not.
[[nodiscard]] std::string load_report(const RunPlan& plan, std::span<const StreamLoad> loads,
                                      int cores);

}  // namespace chirpd::daemon
