#include "dsp/stages/groups/object_body.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp {
namespace {

constexpr std::size_t kMaxEchoes = 128;
/// In a longer time an object turns, and errors of its velocity smear it.
constexpr double kBodyMemoryS = 1;
/// Parts that were just joined are not parted again by a small change.
constexpr double kSplitMargin = 1.25;
/// Minus the logarithm of the chance that points which fill a body evenly leave a gap in it.
constexpr double kGapEvidence = 9;

/// Half of the length of an even spread.
double half_length(double variance) { return std::sqrt(3 * std::max(variance, 0.0)); }

}  // namespace

Matrix3 BodyShape::extent(const Matrix3& axes) const {
  const Matrix3 seen = axes * scatter * transposed(axes);
  Matrix3 own = seen;
  for (int i = 0; i < 3; ++i) own[i][i] = std::max(seen[i][i] - noise[i], 0.0);
  // Each axis shrinks, and the correlations stay, so that it is still a covariance.
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < i; ++j) {
      const double kept = own[i][i] * own[j][j];
      own[i][j] = own[j][i] =
          kept > 0 ? seen[i][j] * std::sqrt(kept / (seen[i][i] * seen[j][j])) : 0;
    }
  }
  return own;
}

double ObjectBody::reach(const Vector3& direction) const {
  double last = 0;
  for (const Echo& echo : echoes_) last = std::max(last, dot(direction, echo.place - shape_.mean));
  return std::min(last, half_length(dot(direction, shape_.scatter * direction)));
}

double ObjectBody::separation(const ObjectBody& other, const Vector3& velocity,
                              const ObjectModel& model) const {
  // Fisher's discriminant gives the direction that parts them best.
  const double gap = square(model.gap_m) / 6;
  const Vector3 between = other.shape_.mean - shape_.mean;
  const Vector3 best = solve(shape_.scatter + other.shape_.scatter + diagonal(gap, gap, gap) +
                                 1.0 / 6 * outer(ObjectModel::kHeadwayS * velocity),
                             between);
  if (!(length(best) > 0)) return 0;
  const Vector3 direction = 1 / length(best) * best;
  return (dot(direction, between) - reach(direction) - other.reach(-1 * direction)) /
         model.gap_along(direction, velocity);
}

Vector3 long_axis(const Matrix3& scatter) {
  const double azimuth = std::atan2(2 * scatter[0][1], scatter[1][1] - scatter[0][0]) / 2;
  return {{std::sin(azimuth), std::cos(azimuth), 0}};
}

void ObjectBody::move(const Vector3& step) {
  for (Echo& echo : echoes_) echo.place += step;
  shape_.mean += step;
}

void ObjectBody::add(std::span<const RadarPoint> points, double time_s, const ObjectModel& model) {
  const double frame_s = model.radar.frame_period_s;
  const double oldest_s = time_s - std::clamp(kBodyMemoryS, 3.5 * frame_s, 31.5 * frame_s);
  std::erase_if(echoes_, [&](const Echo& echo) { return echo.time_s < oldest_s; });
  for (const RadarPoint& point : points)
    echoes_.push_back({point.place, point.variance, time_s, point.track});
  measure();
}

void ObjectBody::join(const ObjectBody& other) {
  echoes_.insert(echoes_.end(), other.echoes_.begin(), other.echoes_.end());
  std::ranges::sort(echoes_, {}, &Echo::track);
  measure();
}

void ObjectBody::measure() {
  // Whole frames are forgotten, since a frame's points are in order of range.
  if (echoes_.size() > kMaxEchoes) {
    const double last_s = echoes_[echoes_.size() - kMaxEchoes - 1].time_s;
    const double newest_s = echoes_.back().time_s;
    std::erase_if(echoes_,
                  [&](const Echo& e) { return e.time_s <= last_s && e.time_s < newest_s; });
  }
  shape_ = {};
  shape_.count = static_cast<double>(echoes_.size());
  const double share = 1 / shape_.count;
  for (const Echo& echo : echoes_) {
    shape_.mean += share * echo.place;
    shape_.noise += share * echo.variance;
  }
  for (const Echo& echo : echoes_)
    shape_.scatter = shape_.scatter + outer(echo.place - shape_.mean);
  shape_.scatter = share * shape_.scatter;
}

std::optional<double> ObjectBody::find_gap(const Vector3& direction, double widest_m) const {
  // No body with less scatter has such a gap with a fifth of its points beyond it.
  if (dot(direction, shape_.scatter * direction) < 0.2 * 0.8 * square(widest_m))
    return std::nullopt;
  std::array<double, kMaxEchoes> room{};
  const std::size_t count = std::min(echoes_.size(), kMaxEchoes);
  const std::span places = std::span(room).first(count);
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < count; ++i) {
    places[i] = dot(direction, echoes_[i * echoes_.size() / count].place - shape_.mean);
    sum += places[i];
    squares += square(places[i]);
  }
  std::ranges::sort(places);

  std::optional<double> cut;
  double low_sum = 0;
  double low_squares = 0;
  for (std::size_t i = 1; i < count; ++i) {
    low_sum += places[i - 1];
    low_squares += square(places[i - 1]);
    const auto lows = static_cast<double>(i);
    const auto highs = static_cast<double>(count - i);
    if (std::min(lows, highs) < 4) continue;
    const double low = low_sum / lows;
    const double high = (sum - low_sum) / highs;
    const double filled = half_length(low_squares / lows - square(low)) +
                          half_length((squares - low_squares) / highs - square(high));
    const double gap = high - low - filled;
    if (gap > widest_m &&
        (lows + highs) * std::log1p(gap / (2 * filled + widest_m)) > kGapEvidence) {
      widest_m = gap;
      cut = dot(direction, shape_.mean) + (places[i - 1] + places[i]) / 2;
    }
  }
  return cut;
}

std::optional<ObjectBody> ObjectBody::split(const Vector3& velocity, const ObjectModel& model) {
  // Vehicles lie side by side across their way. Anything else shows in the scatter's own axes.
  const Vector3 along = long_axis(shape_.scatter);
  const Vector3 heading = long_axis(outer(velocity));
  const Vector3 up{{0, 0, 1}};
  for (const Vector3& direction : {cross(heading, up), along, cross(along, up)}) {
    const auto cut = find_gap(direction, kSplitMargin * model.gap_along(direction, velocity));
    if (!cut) continue;
    std::array<ObjectBody, 2> parts;
    for (const Echo& echo : echoes_)
      parts[dot(direction, echo.place) > *cut ? 1 : 0].echoes_.push_back(echo);
    if (parts[0].echoes_.empty() || parts[1].echoes_.empty() ||
        parts[0].echoes_.back().time_s != parts[1].echoes_.back().time_s) {
      continue;
    }
    for (ObjectBody& part : parts) part.measure();
    if (parts[0].separation(parts[1], velocity, model) < kSplitMargin) continue;
    const int greater = parts[1].shape_.count > parts[0].shape_.count ? 1 : 0;
    *this = std::move(parts[greater]);
    return std::move(parts[1 - greater]);
  }
  return std::nullopt;
}

}  // namespace chirpd::dsp
