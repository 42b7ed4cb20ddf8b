#include "dsp/detectors/pulse/gain_drift.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "dsp/front/median.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kPoints = 16;
constexpr int kMostOutliers = 4;  ///< The slices of a pulse of max-width.
constexpr int kPatience = 96;     ///< Slices for which a gain that has moved may move again.
// The slices on either side that make a floor: those over which the gain moves by a tenth.
constexpr float kLeastReach = 4;
constexpr float kMostReach = 24;
constexpr int kSlowStride = 7;  ///< Its points are medians, and the warm-up holds them all.
static_assert(GainDrift::kGridSlices == 4 * kSlowStride);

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

/// Among every `stride`-th of the latest slices, or of their medians. 0 unless they show the gain
/// to move.
float GainDrift::steepest_slope(int stride) const {
  const bool slow = stride == kSlowStride;
  const std::int64_t first = added_ - (slow ? stride : 1) - std::int64_t{kPoints - 1} * stride;
  if (first < 0) return 0;
  const auto slice = [&](std::int64_t i) -> const Slice& {
    return (slow ? medians_ : slices_)[place_of(first + i * stride)];
  };
  // Steady noise seldom spans six deviations.
  float lowest = INFINITY;
  float highest = 0;
  for (int i = 0; i < kPoints; ++i) {
    lowest = smaller(lowest, slice(i).power);
    highest = larger(highest, slice(i).power);
  }
  if (lowest == 0 || highest < lowest * (1 + 6 * std::sqrt(slice(0).variance))) return 0;

  Points points;
  for (int i = 0; i < kPoints; ++i) {
    if (slice(i).variance == 0) return 0;
    points[i] = {std::log(slice(i).power), 1 / slice(i).variance};
  }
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
      return static_cast<float>(std::max(std::abs(curve[1] - curve[0]),
                                         std::abs(curve[kPoints - 1] - curve[kPoints - 2])) /
                                stride);
    }
    points[std::ranges::max_element(deviations) - deviations.begin()].weight = 0;
  }
  return 0;
}

void GainDrift::add(const TileNoise& slice) {
  const float cluster = std::max(1.0F, kSegment * (slice.segment_square - 1));
  slices_[place_of(added_++)] = {slice.power, slice.samples > 0 ? cluster / slice.samples : 0};
  if (added_ % kSlowStride == 0) {
    const std::int64_t first = added_ - kSlowStride;
    const auto power = [&](int n) { return at(first + n).power; };
    medians_[place_of(first)] = {noise::median_of<float, true, 8>(kSlowStride, power),
                                 at(first).variance / 4};
  }
  if (added_ % 4 != 0) return;
  for (const int stride : {1, 3, kSlowStride}) {
    if (stride == kSlowStride && added_ % stride != 0) break;
    const float slope = steepest_slope(stride);
    if (slope == 0) continue;
    if (next_ >= moves_until_) {
      slope_ = 0;
      level_.reset();
    }
    slope_ = std::max(slope_, slope);
    moves_until_ = added_ + kPatience;
  }
}

std::optional<GainDrift::Floor> GainDrift::floor_of(std::int64_t own) {
  // A robust line through the neighbours: the median of their slopes, and then of their levels.
  const int reach = static_cast<int>(std::clamp(0.1F / slope_, kLeastReach, kMostReach));
  const int window = static_cast<int>(std::min<std::int64_t>(2 * reach + 1, added_));
  const std::int64_t first = std::clamp<std::int64_t>(own - reach, 0, added_ - window);
  std::array<float, 2 * static_cast<int>(kMostReach) + 1> levels{};
  auto values = levels;
  const auto median = [&](int count, auto value) {
    for (int i = 0; i < count; ++i) values[i] = value(i);
    return noise::ranked(std::span(values).first(count), count / 2);
  };
  for (int i = 0; i < window; ++i) {
    if (at(first + i).variance == 0) return std::nullopt;
    levels[i] = std::log(at(first + i).power);
  }
  const int lag = reach / 2;
  const float slope = median(window - lag, [&](int i) { return levels[i + lag] - levels[i]; }) /
                      static_cast<float>(lag);
  const float level = median(
      window, [&](int i) { return levels[i] - slope * static_cast<float>(first + i - own); });
  const float deviation = std::sqrt(median(window, [&](int i) { return at(first + i).variance; }));

  if (level_ && std::abs(level - *level_) > 4 * deviation + slope_ * static_cast<float>(++held_))
    return std::nullopt;
  level_ = level;
  held_ = 0;
  // At the slice's higher end, and erring upwards by its own error.
  const float worth = static_cast<float>(window) * 2 / 3;  // That of a median.
  return Floor{std::exp(level + std::abs(slope) / 2 + 1.2F * deviation / std::sqrt(worth)), worth};
}

}  // namespace chirpd::dsp::pulse
