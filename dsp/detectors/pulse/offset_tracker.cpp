#include "dsp/detectors/pulse/offset_tracker.hpp"

#include <vector>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// In variances. White noise is outside it with a probability of e^-14, or 1e-6.
constexpr double kOffsetGate = 14;

bool has_mean(const TileSurvey& tile) {
  return tile.quiet > 0 && 2 * tile.live >= kTileSegments && tile.variance > 0;
}

/// The inverse of the mean's variance. The taper leaves 0.7 of the samples' worth.
double precision_of(int segments, double variance) { return 0.7 * kSegment * segments / variance; }

}  // namespace

OffsetTracker::OffsetTracker(const PulseDesign& design)
    : kept_(1 - 1.0 / kSlices / design.slice_tiles),
      longest_run_(std::int64_t{design.ahead_slices + 3} * design.slice_tiles),
      // A third of what a search finds in a tile. Wider levels find less, so it is twice the gate.
      creep_(design.max_width() <= kTile ? 0.08 : 0.04) {}

void OffsetTracker::start(std::span<const TileSurvey> tiles) {
  std::vector<float> values;
  const auto ranked = [&](float TileSurvey::*part, float loudest, std::size_t divisor) {
    values.clear();
    for (const TileSurvey& tile : tiles) {
      if (has_mean(tile) && tile.power <= loudest) values.push_back(tile.*part);
    }
    return values.empty() ? 0 : noise::ranked(values, (values.size() - 1) / divisor);
  };
  const float loudest = 1.5F * ranked(&TileSurvey::power, INFINITY, 16);
  if (values.empty()) return;
  offset_ = {ranked(&TileSurvey::mean_re, loudest, 2), ranked(&TileSurvey::mean_im, loudest, 2)};
  const double each = precision_of(kTileSegments, ranked(&TileSurvey::variance, loudest, 2));
  weight_ = each * static_cast<double>(values.size()) / 2;
  for (auto tile = tiles.rbegin(); tile != tiles.rend(); ++tile) static_cast<void>(next(*tile));
  run_ = 0;
  errors_ = {};
}

TileOffset OffsetTracker::next(const TileSurvey& tile) {
  if (has_mean(tile)) {
    const std::complex<double> error = std::complex<double>(tile.mean_re, tile.mean_im) - offset_;
    const double precision = precision_of(tile.quiet, tile.variance);
    const double moved = std::norm(error);
    noise_ = std::min<double>(tile.variance, 1.05 * noise_);
    errors_.add(error, precision);
    bool taken = true;
    if (moved * precision * weight_ < kOffsetGate * (precision + weight_)) {
      weight_ = kept_ * weight_ + precision;
      offset_ += precision / weight_ * error;
    } else if (moved < creep_ * noise_) {
      weight_ = 1 / moved;
      offset_ += error;
    } else if (++run_ < longest_run_) {
      taken = false;
      noise_ *= 0.8;  // Means that jump about are a signal's, and so are their small moves.
    } else if (errors_.common() != 0.0) {
      weight_ = precision;
      noise_ = tile.variance;
      offset_ += error;
    }
    if (taken) {
      run_ = 0;
      errors_ = {};
    }
  }
  return {static_cast<float>(offset_.real()), static_cast<float>(offset_.imag()),
          tile.zeros_are_values()};
}

}  // namespace chirpd::dsp::pulse
