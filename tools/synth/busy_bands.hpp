#pragma once

#include <cstdint>
#include <random>

#include "tools/synth/signals.hpp"

// Crowds of signals, to be added to noise of power 1.
namespace chirpd::synth {

/// MSK packets of 20 to 40 dB in their own band, 0.25% to 2% of the band wide and 40,000 to 200,000
/// samples long, which fill 2% of its time and frequency. `samples` must be more than that.
[[nodiscard]] Signal packet_band(std::int64_t samples, std::mt19937_64& random);

inline constexpr std::int64_t kKeyedBins = 1 << 16;

/// 3000 carriers of 30 dB in one of kKeyedBins. Each is on or off for four times as many samples
/// at once, and on for a third of the time.
[[nodiscard]] Signal keyed_carriers(std::int64_t samples, std::mt19937_64& random);

/// Plain pulses of 25 dB and 40 to 200 samples, one in 2500 samples between the three.
[[nodiscard]] Signal three_radars(std::int64_t samples, std::mt19937_64& random);

}  // namespace chirpd::synth
