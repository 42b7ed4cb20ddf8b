#pragma once

#include <cstdint>

namespace chirpd::dsp::pulse {

/// Either search reports a pulse within so many frames, of at least so many samples.
inline constexpr int kLatencyFrames = 8;
inline constexpr std::int64_t kLeastFrame = 4096;

}  // namespace chirpd::dsp::pulse
