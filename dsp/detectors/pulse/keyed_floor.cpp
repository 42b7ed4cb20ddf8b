#include "dsp/detectors/pulse/keyed_floor.hpp"

#include <cmath>

namespace chirpd::dsp::pulse {
namespace {

struct Level {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    count += 1;
    sum += value;
    squares += value * value;
  }
  [[nodiscard]] double mean() const { return sum / count; }
  [[nodiscard]] double variance() const { return squares / count - mean() * mean(); }
};

}  // namespace

std::optional<KeyedFloor> keyed_floor(std::span<const TileNoise> parts,
                                      std::vector<float>& scratch) {
  std::vector<float>& logs = scratch;
  logs.clear();
  Level all;
  for (const TileNoise& part : parts) {
    for (const float run : part.runs) {
      if (part.samples > 0 && run > 0) all.add(logs.emplace_back(std::log(run)));
    }
  }
  constexpr double kWhiteVariance = 1.0 / (kRunSegments * kSegment);
  if (all.count < 6 * kTileRuns || all.variance() < 3 * kWhiteVariance) return std::nullopt;

  // A run counts for a level only between two others of it, since the rest may hold an edge.
  double middle = all.mean();
  Level low;
  Level high;
  double power = 0;
  int switches = 0;
  for (int round = 0; round < 3; ++round) {
    low = high = {};
    power = switches = 0;
    for (std::size_t i = 1; i + 1 < logs.size(); ++i) {
      const bool is_low = logs[i] < middle;
      switches += is_low != (logs[i - 1] < middle) ? 1 : 0;
      if (is_low != (logs[i - 1] < middle) || is_low != (logs[i + 1] < middle)) continue;
      (is_low ? low : high).add(logs[i]);
      if (is_low) power += std::exp(logs[i]);
    }
    if (8 * low.count < all.count || 8 * high.count < all.count) return std::nullopt;
    middle = (low.mean() + high.mean()) / 2;
  }
  // A stronger train has been kept out of the tiles already.
  if (high.mean() - low.mean() > std::log(5.0)) return std::nullopt;
  const double scatter = std::sqrt((low.variance() + high.variance()) / 2);
  const bool steady =
      low.variance() < 2.2 * kWhiteVariance && high.variance() < 2.2 * kWhiteVariance;
  if (!steady || high.mean() - low.mean() < 4.2 * scatter || 3 * kTileRuns * switches < all.count ||
      switches < 5)
    return std::nullopt;
  return KeyedFloor{static_cast<float>(power / low.count),
                    static_cast<float>(low.count * kRunSegments * kSegment)};
}

}  // namespace chirpd::dsp::pulse
