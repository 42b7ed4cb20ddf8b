#include "dsp/detectors/pulse/offset_tracker.hpp"

#include <algorithm>
#include <vector>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// In variances. White noise is outside it with a probability of e^-14, or 1e-6.
constexpr double kOffsetGate = 14;

bool has_mean(const TileSurvey& tile) {
  return tile.quiet > 0 && 2 * tile.live >= kTileSegments && tile.variance > 0;
}

std::complex<double> mean_of(const TileSurvey& tile) { return {tile.mean_re, tile.mean_im}; }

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
  float most_variance = INFINITY;
  float most_power = INFINITY;
  const auto ranked = [&](float TileSurvey::*part, std::size_t divisor) {
    values.clear();
    for (const TileSurvey& tile : tiles) {
      if (has_mean(tile) && tile.variance <= most_variance && tile.power <= most_power)
        values.push_back(tile.*part);
    }
    return values.empty() ? 0 : noise::ranked(values, (values.size() - 1) / divisor);
  };
  // Most signals add to the variance. One at 0 Hz adds only to the power.
  most_variance = 1.5F * ranked(&TileSurvey::variance, 4);
  if (values.empty()) return;
  most_power = 1.5F * ranked(&TileSurvey::power, 4);
  offset_ = {ranked(&TileSurvey::mean_re, 2), ranked(&TileSurvey::mean_im, 2)};
  const double each = precision_of(kTileSegments, ranked(&TileSurvey::variance, 2));
  weight_ = each * static_cast<double>(values.size()) / 2;
  auto tile = std::ranges::find_if(tiles, [&](const TileSurvey& one) {
    return has_mean(one) && one.variance <= most_variance &&
           is_in_gate(mean_of(one) - offset_, each);
  });
  while (tile != tiles.end() && tile != tiles.begin()) follow(*--tile);
  errors_ = {};
}

bool OffsetTracker::is_in_gate(std::complex<double> error, double precision) const {
  return std::norm(error) * precision * weight_ < kOffsetGate * (precision + weight_);
}

void OffsetTracker::follow(const TileSurvey& tile) {
  if (!has_mean(tile)) return;
  const std::complex<double> error = mean_of(tile) - offset_;
  const double precision = precision_of(tile.quiet, tile.variance);
  noise_ = std::min<double>(tile.variance, 1.01 * noise_);
  if (is_in_gate(error, precision)) {
    weight_ = kept_ * weight_ + precision;
    offset_ += precision / weight_ * error;
    // A tile too loud to show the errors before it does not end them.
    if (errors_.count > 0 && is_in_gate(error - errors_.sum / errors_.weight, precision)) return;
  } else if (std::norm(error) < creep_ * noise_) {
    weight_ = 1 / std::norm(error);
    offset_ += error;
  } else {
    errors_.add(error, precision);
    noise_ *= 0.85;  // Means that keep jumping are a signal's, and so are their small moves.
    if (errors_.count < longest_run_) return;
    if (errors_.common() != 0.0) {
      weight_ = precision;
      noise_ = tile.variance;
      offset_ += error;
    }
  }
  errors_ = {};
}

TileOffset OffsetTracker::next(const TileSurvey& tile) {
  follow(tile);
  return {static_cast<float>(offset_.real()), static_cast<float>(offset_.imag()),
          tile.zeros_are_values()};
}

}  // namespace chirpd::dsp::pulse
