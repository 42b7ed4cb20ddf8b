#pragma once

#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// Detections to JSON as the daemon writes them, on one thread, beside a tree of values and its
/// dump.
[[nodiscard]] Benchmark encode_benchmark();

}  // namespace chirpd::bench
