#pragma once

#include <array>
#include <cstdint>

#include "tools/bench/timing.hpp"

namespace chirpd::bench {

enum class Busy : std::uint8_t { packets, carriers, envelope, dms };
inline constexpr std::array kBusyBands{Busy::packets, Busy::carriers, Busy::envelope, Busy::dms};

/// A search of a crowded band, with the same search of that band's noise as its baseline.
[[nodiscard]] Benchmark busy_benchmark(Busy band, const dsp::Backend& backend);

}  // namespace chirpd::bench
