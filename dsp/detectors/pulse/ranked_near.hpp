#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "dsp/core/host_device.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {

/// As noise::ranked, for values that are not NaN. It is quicker where few of them lie between
/// `guess` and the answer, as in a history of which a small part has been replaced.
[[nodiscard]] inline float ranked_near(std::vector<float>& values, std::size_t rank, float guess) {
  using Lanes = float __attribute__((vector_size(16)));
  using Counts = std::int32_t __attribute__((vector_size(16)));
  constexpr std::size_t kLanes = 4;
  constexpr int kMostSteps = 10;
  values.resize(round_up(values.size(), kLanes), INFINITY);
  const auto lanes_at = [&](std::size_t first) {
    Lanes lanes;
    std::memcpy(&lanes, &values[first], sizeof lanes);
    return lanes;
  };
  // A comparison gives -1 where it holds.
  const auto count = [](Counts held) {
    return static_cast<std::size_t>(-(held[0] + held[1] + held[2] + held[3]));
  };
  Counts under{};
  for (std::size_t i = 0; i < values.size(); i += kLanes) under += lanes_at(i) <= guess;

  // It steps from value to value. With the signs changed, a way down is a way up too.
  const float sign = count(under) <= rank ? 1 : -1;
  const std::size_t goal = sign > 0 ? rank : values.size() - 1 - rank;
  float at = sign * guess;
  for (int step = 0; step < kMostSteps; ++step) {
    const Lanes none = Lanes{} + INFINITY;
    Lanes next = none;
    Counts passed{};
    for (std::size_t i = 0; i < values.size(); i += kLanes) {
      const Lanes lanes = sign * lanes_at(i);
      const Counts behind = lanes <= at;
      passed += behind;
      next = smaller(next, behind ? none : lanes);
    }
    if (count(passed) > goal) return sign * at;
    at = smaller(smaller(next[0], next[1]), smaller(next[2], next[3]));
    if (count(passed) == goal) return sign * at;
  }
  return noise::ranked(values, rank);
}

}  // namespace chirpd::dsp::pulse
