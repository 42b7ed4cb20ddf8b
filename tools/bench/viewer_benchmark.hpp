#pragma once

#include <cstdint>

#include "tools/bench/timing.hpp"

namespace chirpd::bench {

enum class Watched : std::uint8_t { one_rate, rates, envelope, wide_envelope, dms, fmcw };

/// A detector that makes pictures of 1024 points and 50 ms, beside the same one that makes none.
/// Both read the host's memory, and must give the same detections.
[[nodiscard]] Benchmark viewer_benchmark(Watched watched, const dsp::Backend& backend);

}  // namespace chirpd::bench
