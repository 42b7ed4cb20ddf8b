#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace chirpd::dsp::noise {

/// The value that `rank` others lie under, as std::nth_element finds it. It reorders the values.
/// No branch depends on a single value, which makes it several times as fast on noise.
[[nodiscard]] inline float ranked(std::span<float> values, std::size_t rank) {
  constexpr int kMostRounds = 24;
  for (int round = 0; round < kMostRounds && values.size() > 1; ++round) {
    const float a = values.front();
    const float b = values.back();
    const float pivot =
        std::max(std::min(a, b), std::min(std::max(a, b), values[values.size() / 2]));
    const auto to_front = [&](auto belongs) {
      std::size_t count = 0;
      for (float& place : values) {
        const float value = place;
        place = values[count];
        values[count] = value;
        count += static_cast<std::size_t>(belongs(value));
      }
      return count;
    };
    std::size_t lower = to_front([&](float value) { return value < pivot; });
    if (lower == 0) {
      lower = to_front([&](float value) { return value <= pivot; });
      if (rank < lower) return pivot;
    }
    const bool in_lower = rank < lower;
    values = in_lower ? values.first(lower) : values.subspan(lower);
    rank -= in_lower ? 0 : lower;
  }
  std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
  return values[rank];
}

}  // namespace chirpd::dsp::noise
