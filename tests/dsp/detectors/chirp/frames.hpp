#pragma once

#include <cstdint>

#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {

inline constexpr std::int64_t kFrame = 1024;
inline constexpr double kBinHz = kRateHz / kFrame;
inline constexpr double kUnitHzS = kBinHz * kBinHz;  ///< Sweeps one bin in one frame.

}  // namespace chirpd::dsp::test
