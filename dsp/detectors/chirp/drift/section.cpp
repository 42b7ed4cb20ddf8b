#include "dsp/detectors/chirp/drift/section.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::drift {
namespace {

/// The next lobe is about as high as a sidelobe, and 0.05 of a main lobe.
constexpr double kRivalShare = 0.3;
/// What the floor of plain noise stays within.
constexpr double kFloorRipple = 0.4;
/// The error of a mean across a carrier's lobe, over that of one column.
constexpr double kLobeError = 0.6;
/// In fewer frames, a speckle of noise is as sharp and steady as a carrier.
constexpr int kFewFrames = 6;

}  // namespace

Section::Section(const PlaneNoise& noise, int block_frames, int lobe_cells, double level,
                 double sum)
    : noise_(noise),
      block_frames_(block_frames),
      edge_(lobe_cells / 2 + 1),
      most_(static_cast<float>(4 + 2 * std::max(level, 0.0))),
      sum_(sum) {}

void Section::add(std::span<const float> values, std::span<const Shape> owners) {
  if (owners[kStripReach] != Shape::none) return;
  const float own = std::min(values[kStripReach], most_);
  ++frames_;
  for (int column = 0; column < kStripColumns; ++column) {
    const float value = owners[column] == Shape::tone ? 0 : std::min(values[column], most_);
    cells_[column] += value;
    unclaimed_[column] += owners[column] == Shape::narrow ? 0 : value;
    products_[column] += value * own;
    squares_[column] += value * value;
  }
}

void Section::close(const Columns& floor) {
  floor_ = floor;
  const auto frames = static_cast<float>(std::max(frames_, 1));
  for (Columns* sums : {&cells_, &unclaimed_, &products_, &squares_}) {
    for (float& sum : *sums) sum /= frames;
  }
  Columns sorted = cells_;
  std::ranges::nth_element(sorted, sorted.begin() + kStripColumns / 4);
  base_ = sorted[kStripColumns / 4];
  error_ = noise_.sum.deviation / std::sqrt(1.0 * block_frames_ * frames);
  cluttered_ = is_cluttered();
}

/// Of `count` columns about the one that lies `offset` from the line, or as near as they fit.
double Section::mean(const Columns& columns, int offset, int count) {
  const float* first =
      &columns[std::clamp(kStripReach + offset - count / 2, 0, kStripColumns - count)];
  return std::accumulate(first, first + count, 0.0) / count;
}

double Section::covariance(int offset) const {
  return products_[kStripReach + offset] - cells_[kStripReach + offset] * cells_[kStripReach];
}

/// Noise has a variance of about half its squared height here, which few frames may understate.
bool Section::flickers() const {
  const double share = std::max(0.5 - 1 / std::sqrt(std::max(frames_, 1)), 0.1);
  return covariance(0) > share * height(0, 1) * height(0, 1);
}

/// So steady that one speckle of noise in 10⁵ is. Of n exponential values, the variance lies under
/// c times the squared mean with a chance of about (2.3 c)^((n - 1) / 2).
bool Section::is_steady() const {
  const double others = std::max(1 / (error_ * error_) - 1, 1.0);
  return 2.3 * covariance(0) < std::exp(-23 / others) * height(0, 1) * height(0, 1);
}

bool Section::is_tone() const {
  const double skirt = std::min(mean(cells_, -2 * edge_ - 4, 7), mean(cells_, 2 * edge_ + 4, 7));
  return !flickers() && is_steady() && skirt < height(0, 1) / 1000 + 3 * kLobeError * error_;
}

double Section::roughness() const {
  const auto gain = [&](int bin) { return 1 / std::sqrt(floor_[kStripReach + 2 * bin]); };
  float most = 0;
  for (const int bin : {-1, 0, 1})
    most = std::max(most, std::abs(gain(bin) - (gain(bin - 1) + gain(bin + 1)) / 2));
  return most;
}

/// Whether the noise about the line is not the one that the threshold is for: the columns have
/// twice its mean square, as one strip in 300 has by chance.
bool Section::is_cluttered() const {
  double squares = 0;
  for (int column = 0; column < kStripColumns; ++column) {
    // A few neighbours add little.
    if (std::abs(column - kStripReach) > edge_)
      squares += std::min(square(unclaimed_[column] / error_), 9.0);
  }
  return squares > 4 * (kStripReach - edge_);
}

/// The noise just past `distance`, on the side where it is greater. In clutter that is before
/// whitening: the floor lags behind a wide signal that drifts, and cuts a sharp line from its
/// flank.
double Section::hump_beyond(int distance) const {
  const auto beside = [&](int offset) {
    return (1 + mean(unclaimed_, offset, 7)) * (cluttered_ ? mean(floor_, offset, 7) : 1) - 1;
  };
  return std::max(beside(-distance - 4), beside(distance + 4));
}

/// The highest lobe past `distance` on one side.
double Section::lobe_beyond(int distance, int side) const {
  double highest = 0;
  for (int far = distance + 4; far <= kStripReach; ++far)
    highest = std::max(highest, mean(unclaimed_, side * far, 7));
  return highest;
}

/// Whether the line passes its threshold in noise that is raised by `hump`.
bool Section::passes_on(double hump) const {
  return sum_ - hump * frames_ >= noise_.threshold * (1 + hump * noise_.cell_skewness / 2);
}

/// The highest lobe of plain noise is about a column's error.
bool Section::has_peers(int width) const {
  return !is_steady() &&
         !passes_on(std::max(lobe_beyond(width, -1), lobe_beyond(width, 1)) - error_);
}

/// As narrow as a carrier, and no speckle on a hump.
bool Section::is_sharp() const {
  const double shoulder = (height(-edge_, 2) + height(edge_ + 1, 2)) / 2;
  return frames_ >= std::min(block_frames_ / 2, kFewFrames) &&
         shoulder < height(0, 1) / 5 + 2 * error_ &&
         ((cluttered_ ? is_steady() : !flickers()) ||
          passes_on(hump_beyond(edge_) - (cluttered_ ? 0 : kLobeError * error_)));
}

/// A keyed signal's spectrum repeats at its symbol rate. So a sharp line in a sidelobe flickers in
/// step with one on either side, whose geometric mean is about its own height.
bool Section::is_echo() const {
  if (!flickers()) return false;
  double product = 1;
  for (const int side : {-1, 1}) {
    double most = 0;
    for (int distance = edge_; distance <= kStripReach; ++distance) {
      const int column = kStripReach + side * distance;
      const double shared = covariance(side * distance);
      const double variance = squares_[column] - cells_[column] * cells_[column];
      if (shared > std::sqrt(std::max(variance, 0.0) * covariance(0) / 2))
        most = std::max(most, height(side * distance, 1));
    }
    product *= most;
  }
  return 4 * product > height(0, 1) * height(0, 1);
}

/// A broader line is modulated, or curves. If it is a sidelobe it has a rival: beside it, or in the
/// floor, which takes in the lobes that last and lags behind their drift.
std::optional<int> Section::width() const {
  if (is_sharp()) return is_echo() ? std::nullopt : std::optional(edge_);
  const int lobe = 2 * edge_ + 1;
  const double rival = kRivalShare * height(0, lobe) + kLobeError * error_;
  const auto [lowest, top] = std::ranges::minmax(floor_);
  if (top - lowest - base_ > std::max(rival, kFloorRipple)) return std::nullopt;
  const double highest = std::max(base_, 0.0) + rival + 2 * kLobeError * error_;
  int widest = edge_;
  for (const int side : {-1, 1}) {
    int distance = edge_;
    while (distance <= kWidestLobe && height(side * distance, lobe) > rival) ++distance;
    if (distance > kWidestLobe) return std::nullopt;
    widest = std::max(widest, distance);
    for (; distance <= kStripReach; ++distance) {
      if (mean(unclaimed_, side * distance, lobe) > highest) return std::nullopt;
    }
  }
  // Among lobes, the search picks the highest of many speckles.
  if (!cluttered_) return widest;
  const double lobes = std::min(lobe_beyond(widest, -1), lobe_beyond(widest, 1));
  return passes_on(std::max(hump_beyond(widest), lobes)) ? std::optional(widest) : std::nullopt;
}

}  // namespace chirpd::dsp::drift
