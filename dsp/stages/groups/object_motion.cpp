#include "dsp/stages/groups/object_motion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::dsp {
namespace {

/// In a second a velocity changes by about this much, and by this share of itself in a turn.
constexpr double kSpeedChangeMS = 1.5;
constexpr double kTurnShare = 0.1;
/// The variance of something that is not measured.
constexpr double kUnmeasured = 1e30;
/// Minus the logarithm of the odds that a velocity has folded, before any range is known.
constexpr double kFoldOdds = 5;

/// The mean of measurements, weighted by their variances.
struct WeightedMean {
  double sum = 0;
  double weight = 0;

  void add(double value, double variance) {
    sum += value / variance;
    weight += 1 / variance;
  }
  [[nodiscard]] double value() const { return sum / weight; }
  [[nodiscard]] double variance() const { return 1 / weight; }
};

}  // namespace

ObjectMotion::ObjectMotion(std::span<const RadarPoint> points, double time_s,
                           const ObjectModel& model)
    : spread_(square(model.gap_m_s) / kObjectGate) {
  const double share = 1 / static_cast<double>(points.size());
  const RadarPoint& first = points.front();
  Vector3 centre;
  Vector3 variance;
  double velocity_m_s = first.velocity_m_s;
  for (const RadarPoint& point : points) {
    centre += share * point.place;
    variance += share * point.variance;
    velocity_m_s += share * model.folded(point.velocity_m_s - first.velocity_m_s);
  }
  const double range_m = length(centre);
  axes_ = axes_of(range_m > 0 ? 1 / range_m * centre : first.sight);
  for (const RadarPoint& point : points) {
    const Vector3 offset = axes_ * (point.place - centre);
    for (int i = 0; i < 3; ++i) variance[i] += share * square(offset[i]);
  }
  const double hidden = model.hidden_variance(std::abs(velocity_m_s));
  lines_.fill({.time = time_s});
  lines_[0] = {time_s, range_m, velocity_m_s, 0, 0, spread_ + first.velocity_variance};
  for (int i = 1; i < model.axes; ++i)
    lines_[i] = {time_s, 0, 0, share * variance[i] + hidden, 0, model.cross_variance};
  slip_ = {time_s, 0, 0, share * variance[0] + hidden, 0, square(model.span_m_s)};
}

Vector3 ObjectMotion::velocity() const {
  return Vector3{{lines_[0].rate, lines_[1].rate, lines_[2].rate}} * axes_;
}

Vector3 ObjectMotion::fastest() const {
  return velocity() +
         std::copysign(2 * std::sqrt(lines_[1].rate_variance), lines_[1].rate) * axes_[1];
}

Vector3 ObjectMotion::variance() const {
  return {{lines_[0].position_variance + slip_.position_variance, lines_[1].position_variance,
           lines_[2].position_variance}};
}

void ObjectMotion::aim(const ObjectModel& model) {
  const Vector3 place = Vector3{{range_m(), lines_[1].position, lines_[2].position}} * axes_;
  const double range = length(place);
  if (model.axes == 1 || !(range > 0)) return;
  const Vector3 moving = velocity();
  const Matrix3 turned = axes_of(1 / range * place);
  for (int i = 1; i < 3; ++i)
    lines_[0].rate_variance += square(dot(turned[0], axes_[i])) * lines_[i].rate_variance;
  axes_ = turned;
  for (int i = 0; i < 3; ++i) {
    lines_[i].position = i == 0 ? range : 0;
    lines_[i].rate = dot(axes_[i], moving);
  }
}

void ObjectMotion::predict(double time_s, const Matrix3& extent, const ObjectModel& model) {
  const double bend = square(kSpeedChangeMS) + square(kTurnShare * length(velocity()));
  // The parts that echo change, so the centre of the points wanders over the body.
  for (int i = 0; i < model.axes; ++i)
    lines_[i] = lines_[i].at(time_s, i == 0 ? 0 : extent[i][i] / 16, bend);
  slip_ = slip_.at(time_s, extent[0][0] / 16, bend / 16);
  lines_[0].position += std::exchange(slip_.position, 0);
  aim(model);
}

ObjectMotion::Residual ObjectMotion::doppler_of(const RadarPoint& point,
                                                const ObjectModel& model) const {
  const Vector3 sight = axes_ * point.sight;
  Residual residual{point.velocity_m_s, spread_ + point.velocity_variance};
  for (int i = 0; i < model.axes; ++i) {
    residual.value -= sight[i] * lines_[i].rate;
    residual.variance += square(sight[i]) * lines_[i].rate_variance;
    if (i > 0 && point.range_m > 0)
      residual.variance += square(lines_[i].rate / point.range_m) * point.variance[i];
  }
  residual.value = model.folded(residual.value);
  return residual;
}

void ObjectMotion::update(std::span<const RadarPoint> points, const Matrix3& extent,
                          const ObjectModel& model) {
  const auto offset_along = [&](int axis) {
    WeightedMean mean;
    for (const RadarPoint& point : points)
      mean.add(dot(axes_[axis], point.place - place()), extent[axis][axis] + point.variance[axis]);
    return LineFilter::Innovation{mean.value(), 0, mean.variance(), kUnmeasured};
  };
  for (int i = 1; i < model.axes; ++i) lines_[i].update(offset_along(i));
  aim(model);
  take_doppler(points, model);

  slip_.position_variance += std::exchange(lines_[0].position_variance, 0);
  lines_[0].covariance = 0;
  slip_.update(offset_along(0));
  lines_[0].position += std::exchange(slip_.position, 0);
  unfold(points.front().velocity_m_s, model);
}

void ObjectMotion::take_doppler(std::span<const RadarPoint> points, const ObjectModel& model) {
  LineFilter& line = lines_[0];
  WeightedMean mean;
  double squares = 0;
  double sum = 0;
  for (const RadarPoint& point : points) {
    const Residual residual = doppler_of(point, model);
    mean.add(residual.value, std::max(residual.variance - line.rate_variance, spread_));
    sum += residual.value;
    squares += square(residual.value);
  }
  if (const auto count = static_cast<double>(points.size()); count > 1) {
    const double seen = (squares - square(sum) / count) / (count - 1);
    spread_ = std::max(std::lerp(spread_, seen, (count - 1) / (count + 7)),
                       square(model.gap_m_s) / kObjectGate);
  }
  // The change since the last frame may itself have folded.
  const double span = model.span_m_s;
  const double log_odds =
      span * (span / 2 - std::abs(mean.value())) / (line.rate_variance + mean.variance());
  slip_.rate_variance += square(span) / (1 + std::exp(std::min(log_odds, 50.0)));
  line.update({0, mean.value(), kUnmeasured, mean.variance()});
}

void ObjectMotion::unfold(double measured_m_s, const ObjectModel& model) {
  const double span = model.span_m_s;
  // A body that comes into view, or turns, slips a little too.
  const double variance = slip_.rate_variance + square(span / 8);
  const double as_measured = span * std::rint((measured_m_s - lines_[0].rate) / span);
  const auto cost = [&](double step) {
    return square(slip_.rate - step) / (2 * variance) + (step == as_measured ? 0 : kFoldOdds);
  };
  double best = 0;
  for (const double step : {as_measured, span * std::rint(slip_.rate / span)}) {
    if (cost(step) + 1 < cost(best)) best = step;
  }
  lines_[0].rate += best;
  slip_.rate -= best;
}

void ObjectMotion::shift(const Vector3& step, double age_s, const ObjectModel& model) {
  for (int i = 0; i < model.axes; ++i) {
    const double part = dot(axes_[i], step);
    lines_[i].position += part;
    LineFilter& doubted = i == 0 ? slip_ : lines_[i];
    doubted.position_variance += square(part);
    const double most = i == 0 ? square(model.span_m_s) : model.cross_variance;
    doubted.rate_variance +=
        std::min(square(part / age_s), std::max(most - doubted.rate_variance, 0.0));
  }
  aim(model);
}

double ObjectMotion::misfit(const ObjectMotion& other, const ObjectModel& model) const {
  const Vector3 difference = axes_ * (other.velocity() - velocity());
  Vector3 variance;
  for (int i = 0; i < model.axes; ++i) {
    variance[i] = lines_[i].rate_variance + spread_ + other.spread_;
    for (int j = 0; j < model.axes; ++j)
      variance[i] += square(dot(axes_[i], other.axes_[j])) * other.lines_[j].rate_variance;
  }
  // Along the line of sight the ranges' own rates must agree as well, which do not fold.
  double chi_square = square(model.folded(difference[0])) / variance[0] +
                      square(difference[0] + other.slip_.rate - slip_.rate) /
                          (square(model.span_m_s / 8) + variance[0] + slip_.rate_variance +
                           other.slip_.rate_variance);
  for (int i = 1; i < model.axes; ++i) chi_square += square(difference[i]) / variance[i];
  return chi_square;
}

}  // namespace chirpd::dsp
