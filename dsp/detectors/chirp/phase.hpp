#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::chirp {

/// A chirp's phase over the square of the distance from the frame's centre, in 2^-64 turns.
/// Whole turns fall off the top of the integer: a long frame reaches 1e10 radians, where one float
/// step is a hundred turns.
using PhaseStep = std::uint64_t;

[[nodiscard]] inline PhaseStep phase_step(double rate_hz_s, double sample_rate_hz) {
  const double turns = std::abs(rate_hz_s) / (2 * sample_rate_hz * sample_rate_hz);
  const auto step = static_cast<PhaseStep>(std::ldexp(turns - std::floor(turns), 64));
  return rate_hz_s < 0 ? 0 - step : step;
}

/// The phase that undoes the chirp at sample `n` of a frame, in half turns within [-1, 1].
CHIRPD_HOST_DEVICE float dechirp_half_turns(PhaseStep step, int n, int frame_samples) {
  const std::int64_t distance = n - frame_samples / 2;
  const PhaseStep phase = step * static_cast<std::uint64_t>(distance * distance);
  return static_cast<float>(static_cast<std::int32_t>(phase >> 32)) * -0x1p-31F;
}

}  // namespace chirpd::dsp::chirp
