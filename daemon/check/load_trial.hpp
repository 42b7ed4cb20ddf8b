#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "daemon/run_plan.hpp"

namespace chirpd::daemon {

/// What searching one second of a stream's signal takes, with the hardware to itself.
struct StreamLoad {
  enum class Basis : std::uint8_t {
    timed,
    at_least,  ///< Time ran out before the first answer.
    unknown,
  };
  Basis basis = Basis::unknown;
  double wall_s = 0;
  double cpu_s = 0;       ///< Of all threads together.
  std::string problem{};  ///< Why it is unknown.
};

struct LoadTrial {
  std::vector<StreamLoad> streams;  ///< In the plan's order.
  /// A detector is still at work on a thread that nothing can stop, so leave by _Exit.
  bool abandoned = false;
};

/// Times each stream's whole search on a busy band in its own format. It aims for half of `limit`
/// in all, and returns by `limit` whatever the searches are.
[[nodiscard]] LoadTrial time_streams(const RunPlan& plan, std::chrono::milliseconds limit);

}  // namespace chirpd::daemon
