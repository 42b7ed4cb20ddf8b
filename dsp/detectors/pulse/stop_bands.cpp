#include "dsp/detectors/pulse/stop_bands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace chirpd::dsp::pulse {
namespace {

constexpr float kStoppedGain = 0.3F;
constexpr int kEdgeBins = 3;  ///< That the filter takes to open.

/// Each bin's distance from the nearest one for which `holds`, round the band.
template <class Holds>
std::vector<int> distances_from(Holds holds) {
  std::vector<int> distances(kTile, kTile / 2);
  for (const int direction : {1, -1}) {
    for (int i = 0, distance = kTile; i < 2 * kTile; ++i) {
      const int bin = direction * i & (kTile - 1);
      distance = holds(bin) ? 0 : distance + 1;
      distances[bin] = std::min(distances[bin], distance);
    }
  }
  return distances;
}

}  // namespace

StopBands::StopBands(std::span<const float> gains, std::span<const float> present,
                     std::span<const float> response) {
  const auto stopped = [&](int bin) { return present[bin] > 0 && gains[bin] < kStoppedGain; };
  const int half_width = std::ranges::max(distances_from([&](int bin) { return !stopped(bin); }));
  if (half_width == 0) return;
  distances_ = distances_from(stopped);
  passed_ = splatter_ = std::vector<double>(kTile / 2 + 1);
  for (int bin = 0; bin < kTile; ++bin) {
    if (gains[bin] < kStoppedGain) continue;
    // That of an edge in the middle of the widest band.
    const int distance = std::min(distances_[bin] + half_width, kTile / 2);
    const double weight = response[bin * response.size() / kTile];
    passed_[distances_[bin]] += weight;
    splatter_[distances_[bin]] +=
        weight / std::pow(std::sin(std::numbers::pi * distance / kTile), 2);
  }
  noise_before_ = kTile / static_cast<double>(std::ranges::count_if(
                              gains, [](float gain) { return gain >= kStoppedGain; }));
  std::partial_sum(passed_.begin(), passed_.end(), passed_.begin());
  std::partial_sum(splatter_.begin(), splatter_.end(), splatter_.begin());
}

/// Splatter falls from the band's edge on. So the energy within each distance is compared with that
/// up to each farther one.
bool StopBands::is_splatter(std::span<const float> power, double samples, double noise,
                            bool expected) const {
  const std::size_t points = std::max<std::size_t>(power.size(), kTile);
  std::array<double, kTile / 2 + 1> within{};  // Over one sample's noise.
  for (std::size_t point = 0; point < points; ++point) {
    const std::size_t bin = (point * kTile + points / 2) / points % kTile;
    const std::size_t own = (point * power.size() + points / 2) / points % power.size();
    within[distances_[bin]] += power[own] / (noise * static_cast<double>(points));
  }
  std::partial_sum(within.begin(), within.end(), within.begin());
  const auto farther = [](int distance) {
    return distance < kTile / 2 ? std::min(2 * distance, kTile / 2) : kTile;
  };
  // What so few samples cannot resolve. Even keying has lines, the first of them not at the edge.
  const int blur = (expected ? 7 : 2) * kEdgeBins + static_cast<int>(kTile / samples);
  bool falls = expected;
  for (int near = blur; near < kTile / 2; near = farther(near)) {
    for (int far = farther(near); far < kTile && passed_[near] > 0; far = farther(far)) {
      const double inner_noise = samples * passed_[near] / passed_.back();
      const double outer_noise = samples * passed_[far] / passed_.back() - inner_noise;
      const double inner = within[near] - inner_noise;
      const double outer = within[far] - within[near] - outer_noise;
      // The deviations by which the outer part has more than this shape gives it.
      const auto surplus = [&](const std::vector<double>& shape, double slack) {
        const double ratio = slack * (shape[far] / shape[near] - 1);
        return (outer - ratio * inner) / std::sqrt(1 + outer_noise + ratio * ratio * inner_noise +
                                                   2 * ratio * std::max(inner + outer, 0.0));
      };
      // Several edges make fringes, which average out like noise.
      if (2 * outer > within.back() - samples &&
          surplus(splatter_, std::exp(0.15 + 2 / std::sqrt(inner_noise + 0.5))) > 4.5)
        return false;
      falls = falls || surplus(passed_, 0.7) < -2.5;
    }
  }
  return falls;
}

}  // namespace chirpd::dsp::pulse
