#include "dsp/detectors/pulse/gain_drift.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kPoints = 16;
constexpr int kMostOutliers = 4;  ///< The slices of a pulse of max-width.
constexpr int kPatience = 96;     ///< Slices for which a gain that has moved may move again.
constexpr int kReach = 4;         ///< Slices on either side that make a floor.

struct Point {
  double value = 0;
  double weight = 0;  ///< The inverse of its variance.
};
using Points = std::array<Point, kPoints>;

/// A weighted least-squares parabola, built from polynomials that are orthogonal over the points.
std::array<double, kPoints> parabola_through(const Points& points) {
  const auto dot = [&](const auto& a, const auto& b) {
    double sum = 0;
    for (int i = 0; i < kPoints; ++i) sum += points[i].weight * a[i] * b[i];
    return sum;
  };
  std::array<double, kPoints> values{};
  std::array<double, kPoints> curve{};
  std::array<std::array<double, kPoints>, 3> terms{};
  for (int i = 0; i < kPoints; ++i) values[i] = points[i].value;
  for (int degree = 0; degree < 3; ++degree) {
    auto& term = terms[degree];
    for (int i = 0; i < kPoints; ++i) term[i] = degree == 0 ? 1 : i * terms[degree - 1][i];
    for (const auto& lower : std::span(terms).first(degree)) {
      const double share = dot(term, lower) / dot(lower, lower);
      for (int i = 0; i < kPoints; ++i) term[i] -= share * lower[i];
    }
    const double share = dot(term, values) / dot(term, term);
    for (int i = 0; i < kPoints; ++i) curve[i] += share * term[i];
  }
  return curve;
}

struct Misfits {
  double constant;
  double pulse;  ///< One level within some stretch, and another outside it.
};

/// The chi-squares of two models.
Misfits misfits_of(const Points& points) {
  double weight = 0;
  double mean = 0;
  for (const Point& point : points) {
    weight += point.weight;
    mean += point.weight * point.value;
  }
  mean /= weight;
  double constant = 0;
  double explained = 0;
  for (int first = 0; first < kPoints; ++first) {
    constant += points[first].weight * std::pow(points[first].value - mean, 2);
    double inside = 0;
    double sum = 0;
    for (const Point& point : std::span(points).subspan(first)) {
      inside += point.weight;
      sum += point.weight * (point.value - mean);
      if (inside > 0 && inside < 0.999 * weight)
        explained = std::max(explained, sum * sum * weight / (inside * (weight - inside)));
    }
  }
  return {constant, constant - explained};
}

}  // namespace

/// Among every `stride`-th of the latest slices. Empty unless they show the gain to move.
std::optional<float> GainDrift::steepest_slope(int stride) const {
  const std::int64_t first = added_ - 1 - std::int64_t{kPoints - 1} * stride;
  if (first < 0) return std::nullopt;
  const auto slice = [&](std::int64_t i) -> const Slice& { return at(first + i * stride); };
  float lowest = INFINITY;
  float highest = 0;
  for (int i = 0; i < kPoints; ++i) {
    if (slice(i).variance == 0) return std::nullopt;
    lowest = std::min(lowest, slice(i).power);
    highest = std::max(highest, slice(i).power);
  }
  // Steady noise seldom spans six deviations.
  if (highest < lowest * (1 + 6 * std::sqrt(slice(0).variance))) return std::nullopt;

  Points points;
  for (int i = 0; i < kPoints; ++i) points[i] = {std::log(slice(i).power), 1 / slice(i).variance};
  for (int outliers = 0; outliers <= kMostOutliers; ++outliers) {
    const auto curve = parabola_through(points);
    std::array<double, kPoints> deviations{};
    double misfit = 0;
    for (int i = 0; i < kPoints; ++i) {
      deviations[i] = (points[i].value - curve[i]) * std::sqrt(points[i].weight);
      misfit += deviations[i] * deviations[i];
    }
    const Misfits others = misfits_of(points);
    if (misfit < 2 * kPoints + 0.02 * others.constant) {
      if (others.pulse < 2 * misfit + kPoints) break;
      return std::max(std::abs(curve[1] - curve[0]),
                      std::abs(curve[kPoints - 1] - curve[kPoints - 2])) /
             stride;
    }
    points[std::ranges::max_element(deviations) - deviations.begin()].weight = 0;
  }
  return std::nullopt;
}

void GainDrift::add(const TileNoise& slice) {
  const float cluster = std::max(1.0F, kSegment * (slice.segment_square - 1));
  slices_[added_++ % kKept] = {slice.power, slice.samples > 0 ? cluster / slice.samples : 0};
  if (added_ % 4 != 0) return;
  for (const int stride : {1, 3}) {
    const auto slope = steepest_slope(stride);
    if (!slope) continue;
    if (next_ >= moves_until_) {
      slope_ = 0;
      level_.reset();
    }
    slope_ = std::max(slope_, *slope);
    moves_until_ = added_ + kPatience;
  }
}

std::optional<float> GainDrift::next(bool crests) {
  constexpr int kWindow = 2 * kReach + 1;
  const std::int64_t own = next_++;
  if (own >= moves_until_) return std::nullopt;
  // A robust line through the neighbours: the median of their slopes, and then of their levels.
  const std::int64_t first = std::clamp<std::int64_t>(own - kReach, 0, added_ - kWindow);
  std::array<float, kWindow> levels{};
  std::array<float, kWindow> variances{};
  for (int i = 0; i < kWindow; ++i) {
    variances[i] = at(first + i).variance;
    if (variances[i] == 0) return std::nullopt;
    levels[i] = std::log(at(first + i).power);
  }
  std::array<float, kWindow - 2> slopes{};
  for (int i = 0; i < kWindow - 2; ++i) slopes[i] = (levels[i + 2] - levels[i]) / 2;
  const float slope = noise::ranked(slopes, slopes.size() / 2);
  for (int i = 0; i < kWindow; ++i) levels[i] -= slope * static_cast<float>(first + i - own);
  const float level = noise::ranked(levels, kReach);
  const float deviation = std::sqrt(noise::ranked(variances, kReach));

  if (level_ && std::abs(level - *level_) > 4 * deviation + slope_ * static_cast<float>(++held_))
    return std::nullopt;
  level_ = level;
  held_ = 0;
  // At the slice's higher end, and erring upwards by its own error.
  const float floor = std::exp(level + (std::abs(slope) + deviation) / 2);
  if (!crests) return floor;
  const float crest = std::max(
      {at(std::max(own - 1, first)).power, at(own).power, at(std::min(own + 1, added_ - 1)).power});
  return std::clamp(crest * (1 + deviation), floor, 4 * floor);
}

}  // namespace chirpd::dsp::pulse
