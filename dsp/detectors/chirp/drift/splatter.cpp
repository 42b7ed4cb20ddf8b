#include "dsp/detectors/chirp/drift/splatter.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numbers>

#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::drift {
namespace {

/// What a transmitter sends by the way is at least 20 dB down.
constexpr double kSplatterShare = 0.01;
/// Only the strongest are tried, which keeps a crowded block's cost linear.
constexpr std::ptrdiff_t kMostSources = 256;
/// The roughness of a floor in plain noise, which that of one moment may understate.
constexpr double kUsualRoughness = 0.006;

/// The most of a line's power that lies so many bins from it. Whitening by a rough floor leaves a
/// step at a frame's ends, which leaks as if there were no window.
double skirt(const DriftDesign& design, const Line& line, double bins) {
  if (design.spectra() || bins < 2) return 0;
  const double window = design.window == Window::hann ? 1 / (bins * bins - 1) : 0;
  return square((window + std::max(line.roughness, kUsualRoughness)) / (std::numbers::pi * bins));
}

bool accounts_for(const DriftDesign& design, const Line& source, const Line& line) {
  const Footprint& from = source.footprint;
  const Footprint& own = line.footprint;
  const int first = std::max(from.first, own.first);
  const int end = std::min(from.end, own.end);
  if (2 * (end - first) < own.end - own.first) return false;
  const auto apart_in = [&](int row) {
    return std::abs(design.apart(own.start - from.start + (own.rate - from.rate) * row));
  };
  const double cells = std::max(apart_in(first), apart_in(end - 1));
  const double share = line.power / source.power;
  if (share < skirt(design, source, cells / 2)) return true;
  if (source.shape == Shape::tone && !source.fleeting) return false;
  return line.fleeting || (line.has_peers && share * square(cells) < square(from.reach));
}

}  // namespace

void drop_splatter(const DriftDesign& design, std::span<const Line> all,
                   std::vector<Line>& signals) {
  std::vector<const Line*> sources;
  sources.reserve(all.size());
  for (const Line& line : all) sources.push_back(&line);
  const auto last = sources.begin() + std::min(std::ssize(sources), kMostSources);
  std::ranges::partial_sort(sources, last, std::greater(), &Line::power);
  std::erase_if(signals, [&](const Line& line) {
    if (design.spectra() && !line.fleeting && !line.has_peers) return false;
    for (const Line* source : std::span(sources.begin(), last)) {
      if (line.power >= kSplatterShare * source->power) break;
      if (accounts_for(design, *source, line)) return true;
    }
    return false;
  });
}

}  // namespace chirpd::dsp::drift
