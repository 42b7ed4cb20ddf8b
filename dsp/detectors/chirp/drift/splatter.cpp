#include "dsp/detectors/chirp/drift/splatter.hpp"

#include <algorithm>

namespace chirpd::dsp::drift {
namespace {

/// What a transmitter sends by the way is at least 20 dB down.
constexpr double kSplatterShare = 0.01;

}  // namespace

void drop_splatter(int frames, std::span<const Line> all, std::vector<Line>& signals) {
  if (std::ranges::none_of(signals, &Line::fleeting)) return;
  std::vector<double> loudest(frames);
  const auto frames_of = [&](const Line& line) {
    return std::span(loudest).first(line.footprint.end).subspan(line.footprint.first);
  };
  for (const Line& line : all) {
    if (line.shape == Shape::tone && !line.fleeting) continue;
    for (double& power : frames_of(line)) power = std::max(power, line.power);
  }
  std::erase_if(signals, [&](const Line& line) {
    const auto covers = [&](double power) { return line.power < kSplatterShare * power; };
    return line.fleeting &&
           2 * std::ranges::count_if(frames_of(line), covers) > std::ssize(frames_of(line));
  });
}

}  // namespace chirpd::dsp::drift
