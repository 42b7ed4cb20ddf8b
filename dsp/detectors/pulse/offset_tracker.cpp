#include "dsp/detectors/pulse/offset_tracker.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// In variances. White noise is outside it with a probability of e^-14, or 1e-6.
constexpr double kOffsetGate = 14;
/// The most power of a change in the move from tile to tile that is no jump, over the noise. It is
/// a third of the weakest pulse that a tile shows.
constexpr double kCreep = 0.08;
/// An offset counts as sliding for this many tiles after it last moved fast.
constexpr int kSlideTiles = 32;

bool has_mean(const TileSurvey& tile) {
  return tile.quiet > 0 && 2 * tile.live >= kTileSegments && tile.variance > 0;
}

std::complex<double> mean_of(const TileSurvey& tile) { return {tile.mean_re, tile.mean_im}; }

/// The inverse of the mean's variance. The taper leaves 0.7 of the samples' worth.
double precision_of(int segments, double variance) { return 0.7 * kSegment * segments / variance; }

}  // namespace

void OffsetTracker::Errors::add(std::complex<double> error, double its_weight) {
  ++count;
  weight += its_weight;
  sum += its_weight * error;
  magnitudes += its_weight * std::abs(error);
  latest[0] = std::exchange(latest[1], std::norm(error));
  highest = std::max(highest, latest[1]);
}

OffsetTracker::OffsetTracker(const PulseDesign& design)
    : kept_(1 - 1.0 / kSlices / design.slice_tiles),
      longest_run_(design.doubt_tiles()),
      longest_creep_(std::min(design.max_width() / kTile, 16) + 2) {}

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
  latest_ = offset_;
  while (tile != tiles.end() && tile != tiles.begin()) follow(*--tile);
  slope_ = -slope_;
  step_ = -step_;
  errors_ = {};
}

bool OffsetTracker::is_in_gate(std::complex<double> error, double precision) const {
  return std::norm(error) * precision * weight_ < kOffsetGate * (precision + weight_);
}

void OffsetTracker::follow(const TileSurvey& tile) {
  if (!has_mean(tile)) return;
  const std::complex<double> error = mean_of(tile) - offset_;
  const std::complex<double> step = mean_of(tile) - std::exchange(latest_, mean_of(tile));
  const double precision = precision_of(tile.quiet, tile.variance);
  noise_ = std::min<double>(tile.variance, 1.01 * noise_);
  const std::complex<double> bend = step - std::exchange(step_, step);
  if (sliding_ > 0) return slide(error, precision, tile.variance < 4 * noise_);
  if (is_in_gate(error, precision)) {
    weight_ = kept_ * weight_ + precision;
    offset_ += precision / weight_ * error;
    // A tile too loud to show the errors before it does not end them.
    if (errors_.count > 0 && is_in_gate(error - errors_.sum / errors_.weight, precision)) return;
    // A pulse would have ended with a jump. This has settled.
    if (errors_.count > longest_creep_ && errors_.agree() &&
        errors_.latest[0] < std::min(2 * kCreep * noise_, errors_.highest / 2))
      adopt_means();
  } else {
    jumped_ = (errors_.count > 0 && jumped_) || std::norm(bend) > kCreep * noise_;
    errors_.add(error, precision);
    if (errors_.count < (jumped_ ? longest_run_ : longest_creep_)) return;
    if (errors_.agree()) {
      adopt_means();
      weight_ = precision;
      noise_ = tile.variance;
      offset_ += error;
      slope_ = error / static_cast<double>(errors_.count);
      const bool steady = !jumped_ || std::norm(bend) < std::norm(step) / 16;
      if (steady && std::norm(error) > kCreep / 4 * noise_) sliding_ = kSlideTiles;
    }
  }
  errors_ = {};
}

/// Each tile has its own mean, and a loud one goes on from those before it.
void OffsetTracker::slide(std::complex<double> error, double precision, bool quiet) {
  offset_ += quiet ? error : slope_;
  if (quiet) {
    weight_ = precision;
    slope_ += (error - slope_) / 8.0;
  }
  const double lag = std::norm(slope_) * static_cast<double>(longest_creep_ * longest_creep_);
  sliding_ = lag > kCreep / 4 * noise_ ? kSlideTiles : sliding_ - 1;
}

/// The tiles in doubt were the receiver's doing. Each gets its own mean, where that says anything.
void OffsetTracker::adopt_means() {
  for (std::int64_t i = ready_; i < std::ssize(waiting_); ++i) {
    auto& [tile, offset] = waiting_[i];
    if (i > ready_) offset = waiting_[i - 1].offset;
    if (has_mean(tile) &&
        std::norm(mean_of(tile) - offset) * precision_of(tile.quiet, tile.variance) > 4)
      offset = mean_of(tile);
  }
}

void OffsetTracker::add(const TileSurvey& tile) {
  if (taken_ > 0) {
    waiting_.erase(waiting_.begin(), waiting_.begin() + taken_);
    ready_ -= std::exchange(taken_, 0);
  }
  follow(tile);
  waiting_.push_back({tile, offset_});
  const bool in_doubt = errors_.count > 0 && errors_.agree();
  ready_ = std::max(ready_, std::ssize(waiting_) - (in_doubt ? longest_run_ : 0));
}

void OffsetTracker::flush() {
  if (errors_.count > 0 && !jumped_) adopt_means();
  ready_ = std::ssize(waiting_);
}

TileOffset OffsetTracker::take() {
  const auto& [tile, offset] = waiting_[taken_++];
  return {static_cast<float>(offset.real()), static_cast<float>(offset.imag()),
          tile.zeros_are_values()};
}

}  // namespace chirpd::dsp::pulse
