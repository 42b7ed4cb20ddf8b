#include "dsp/detectors/pulse/stop_bands.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr float kStoppedGain = 0.3F;
constexpr double kEdgeBins = 3;  ///< That the filter takes to open.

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

StopBands::StopBands(std::span<const float> gains, std::span<const float> present) : noise_(kTile) {
  const auto stopped = [&](int bin) { return present[bin] > 0 && gains[bin] < kStoppedGain; };
  const int half_width = std::ranges::max(distances_from([&](int bin) { return !stopped(bin); }));
  if (half_width == 0) return;
  distances_ = distances_from(stopped);
  std::vector<int> passed;
  for (int bin = 0; bin < kTile; ++bin) {
    if (gains[bin] >= kStoppedGain) passed.push_back(distances_[bin]);
  }
  if (passed.empty()) return;
  for (int bin = 0; bin < kTile; ++bin)
    noise_[bin] = gains[bin] >= kStoppedGain ? kTile / static_cast<float>(passed.size()) : 0;
  // A density of 1 / f² has half its energy as far outside the band as the signal is inside it.
  // That must still be well short of where a flat spectrum has its half.
  std::ranges::sort(passed);
  reach_ = std::min(2.0 * half_width + kEdgeBins, 0.6 * passed[passed.size() / 2]);
}

/// Splatter falls from the band's edge on, so its first quarter is less than half as far from there
/// as its first half. A signal of its own has room between itself and the edge.
bool StopBands::is_splatter(std::span<const float> power, double samples, double noise) const {
  const std::size_t points = std::max<std::size_t>(power.size(), kTile);
  std::array<double, kTile / 2 + 1> within{};  // The energy up to each distance.
  for (std::size_t point = 0; point < points; ++point) {
    const std::size_t bin = (point * kTile + points / 2) / points % kTile;
    const std::size_t own = (point * power.size() + points / 2) / points % power.size();
    within[distances_[bin]] += power[own] - samples * noise * noise_[bin];
  }
  std::partial_sum(within.begin(), within.end(), within.begin());
  const auto distance_of = [&](double share) {
    const auto enough = [&](double sum) { return sum >= share * within.back(); };
    return static_cast<double>(std::ranges::find_if(within, enough) - within.begin());
  };
  const double blur = kEdgeBins + kTile / (2 * samples);  // What so few samples cannot resolve.
  return within.back() > 0 && distance_of(0.5) < reach_ &&
         2 * (distance_of(0.25) - blur) < distance_of(0.5);
}

}  // namespace chirpd::dsp::pulse
