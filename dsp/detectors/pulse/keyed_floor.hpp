#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {

struct KeyedFloor {
  float power;
  float samples;
};

/// The noise under a train of pulses that are too weak for a segment to show them, if the parts
/// hold one. Over longer runs its power keeps going between two levels, each of them steady, which
/// fading noise does not do. `scratch` only saves allocations.
[[nodiscard]] std::optional<KeyedFloor> keyed_floor(std::span<const TileNoise> parts,
                                                    std::vector<float>& scratch);

}  // namespace chirpd::dsp::pulse
