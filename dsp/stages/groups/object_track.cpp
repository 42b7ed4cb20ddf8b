#include "dsp/stages/groups/object_track.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

namespace chirpd::dsp {
namespace {

/// The score's change in a frame with no point. An object is seen in four frames of five.
constexpr double kMissScore = -1.6;
/// A false point becomes an object with a chance of e to minus this, which is 1e-5.
constexpr double kConfirmScore = 11.5;
/// At odds of twenty to one.
constexpr double kLikelyScore = 3;
/// False points are less even than the model has them, so no one frame counts for more.
constexpr double kMostGain = 4;
/// The score of a confirmed track is held to this, so that it ends in its eighth frame of coasting.
constexpr double kMostScore = -7.5 * kMissScore;
/// One that is not confirmed is dropped here, in its second.
constexpr double kDropScore = 1.5 * kMissScore;
/// Two that touch for longer than this, and for three frames, are one.
constexpr double kPassingS = 0.5;
/// Their velocities must agree this well throughout, which those of two that pass do not.
constexpr double kAlikeChiSquare = 5;
/// The corners of an evenly filled box lie at this chi-square.
constexpr double kCornerChiSquare = 6;

double time_of(const RadarFrame& frame, const ObjectModel& model) {
  return static_cast<double>(frame.number) * model.radar.frame_period_s;
}

double strongest_of(std::span<const RadarPoint> points) {
  return std::ranges::max(points, {}, &RadarPoint::snr_db).snr_db;
}

}  // namespace

ObjectTrack::ObjectTrack(std::span<const RadarPoint> points, const RadarFrame& frame,
                         const ObjectModel& model)
    : motion_(points, time_of(frame, model), model),
      name_(points.front().track),
      first_(frame),
      frame_(frame),
      points_(static_cast<int>(points.size())),
      points_per_frame_(points_),
      snr_db_(strongest_of(points)) {
  body_.add(points, motion_.time_s(), model);
  measure_extent(model);
}

double ObjectTrack::age_s(const ObjectModel& model) const {
  return static_cast<double>(frame_.number - first_.number + 1) * model.radar.frame_period_s;
}

/// A few points understate it.
void ObjectTrack::measure_extent(const ObjectModel& model) {
  const double unseen = square(model.gap_m) / body_.shape().count;
  extent_ = body_.shape().extent(motion_.axes()) + diagonal(unseen, unseen, unseen);
}

void ObjectTrack::predict(const RadarFrame& frame, const ObjectModel& model) {
  frame_ = frame;
  step_s_ = time_of(frame, model) - motion_.time_s();
  motion_.predict(time_of(frame, model), extent_, model);
  measure_extent(model);
  // Errors have tails, and a body has edges, with a gap beyond them.
  const double gap = square(model.gap_m) / kObjectGate;
  gate_ = diagonal(motion_.variance() + Vector3{{gap, gap, gap}}) +
          kCornerChiSquare / kObjectGate * extent_;
}

bool ObjectTrack::is_likely() const { return confirmed_ || score_ >= kLikelyScore; }

double ObjectTrack::chance_of_stray() const {
  return confirmed_ || points_ == 0 ? 0 : std::min(std::exp(-score_), 1.0);
}

double ObjectTrack::gate_reach_m() const {
  // What lies to one side is further off.
  const double aside = std::sqrt(square(range_m()) + kObjectGate * (gate_[1][1] + gate_[2][2]));
  return std::sqrt(kObjectGate * gate_[0][0]) + aside - std::abs(range_m());
}

double ObjectTrack::body_reach_m(const ObjectModel& model) const {
  const Matrix3& scatter = body_.shape().scatter;
  return std::sqrt(3 * (scatter[0][0] + scatter[1][1] + scatter[2][2])) +
         (model.gap_m + ObjectModel::kHeadwayS * length(motion_.fastest())) / 2;
}

double ObjectTrack::density_at(const RadarPoint& point, const ObjectModel& model) const {
  const double across_m = dot(motion_.axes()[1], point.place);
  if (square(across_m) > kObjectGate * (gate_[1][1] + point.variance[1])) return 0;
  const auto doppler = motion_.doppler_of(point, model);
  const double doppler_chi_square = square(doppler.value) / doppler.variance;
  if (doppler_chi_square > kObjectGate) return 0;
  const Vector3 offset = motion_.axes() * (point.place - motion_.place());
  const Matrix3 gate = gate_ + diagonal(point.variance);
  if (doppler_chi_square + dot(offset, solve(gate, offset)) > kObjectGate) return 0;

  constexpr double kTwoPi = 2 * std::numbers::pi;
  Matrix3 spread = extent_ + diagonal(motion_.variance() + point.variance);
  for (int i = model.axes; i < 3; ++i) spread[i][i] = 1 / kTwoPi;
  return std::exp(-(doppler_chi_square + dot(offset, solve(spread, offset))) / 2) /
         std::sqrt(determinant(kTwoPi * spread) *
                   std::min(kTwoPi * doppler.variance, square(model.span_m_s)));
}

void ObjectTrack::update(std::span<const RadarPoint> points, double odds,
                         const ObjectModel& model) {
  points_ = static_cast<int>(points.size());
  points_per_frame_ = std::lerp(points_per_frame_, std::max(points_, 1), 0.25);
  const double missed = std::exp(kMissScore);
  score_ += std::min(std::log(missed + (1 - missed) * odds), kMostGain);
  // A young track may hold only a part of its object, which would give it a false velocity.
  const double hidden = points_ * model.hidden_variance(length(motion_.velocity())) *
                        model.radar.frame_period_s / age_s(model);
  if (!points.empty()) motion_.update(points, extent_ + diagonal(hidden, hidden, hidden), model);
  body_.move(step_s_ * motion_.travel());
  if (points.empty()) return;
  body_.add(points, motion_.time_s(), model);
  snr_db_ = strongest_of(points);
}

ObjectTrack::Contact ObjectTrack::contact_with(const ObjectTrack& other,
                                               const ObjectModel& model) const {
  const auto touch_at = [&](const Vector3& velocity) {
    return body_.separation(other.body_, velocity, model) < 1;
  };
  if (length(body_.shape().mean - other.body_.shape().mean) >
          body_reach_m(model) + other.body_reach_m(model) ||
      motion_.misfit(other.motion_, model) > kAlikeChiSquare) {
    return Contact::apart;
  }
  if (touch_at(motion_.velocity())) return Contact::touching;
  return !other.confirmed_ && touch_at(motion_.fastest()) ? Contact::doubtful : Contact::apart;
}

bool ObjectTrack::outranks(const ObjectTrack& other) const {
  return std::tuple(confirmed_, other.first_.number, body_.shape().count, other.name_) >
         std::tuple(other.confirmed_, first_.number, other.body_.shape().count, name_);
}

bool ObjectTrack::lingers(const ObjectModel& model) {
  if (touched_ != frame_.number) touching_ = touched_ + 1 == frame_.number ? touching_ + 1 : 1;
  touched_ = frame_.number;
  return touching_ >= std::clamp(kPassingS / model.radar.frame_period_s, 3.0, 16.0);
}

void ObjectTrack::reshape(const Vector3& former_mean, const ObjectModel& model) {
  motion_.shift(body_.shape().mean - former_mean, age_s(model), model);
  measure_extent(model);
}

void ObjectTrack::absorb(ObjectTrack& other, const ObjectModel& model) {
  const Vector3 former_mean = body_.shape().mean;
  body_.join(other.body_);
  reshape(former_mean, model);
  score_ = std::max(score_, other.score_);
  if (other.points_ > 0) snr_db_ = points_ > 0 ? std::max(snr_db_, other.snr_db_) : other.snr_db_;
  points_ += std::exchange(other.points_, 0);
  other.ended_ = true;
}

std::optional<ObjectTrack> ObjectTrack::split(const ObjectModel& model) {
  if (points_ < 2 || ended_ || frame_.number == first_.number) return std::nullopt;
  const BodyShape whole = body_.shape();
  std::optional<ObjectBody> lesser = body_.split(motion_.velocity(), model);
  if (!lesser) return std::nullopt;
  ObjectTrack part = *this;
  part.body_ = std::move(*lesser);
  part.name_ = part.body_.newest_track();
  part.first_ = frame_;
  part.score_ = 0;
  part.confirmed_ = false;
  for (ObjectTrack* track : {this, &part}) {
    track->points_per_frame_ *= track->body_.shape().count / whole.count;
    track->reshape(whole.mean, model);
  }
  return part;
}

void ObjectTrack::hold() { score_ = std::min(score_, kConfirmScore - 1); }

void ObjectTrack::judge() {
  if (ended_) return;
  confirmed_ = confirmed_ || score_ >= kConfirmScore;
  ended_ = score_ < (confirmed_ ? 0 : kDropScore);
  score_ = std::min(score_, kMostScore);
}

Group ObjectTrack::report(const ObjectModel& model) const {
  const Matrix3& axes = motion_.axes();
  const Vector3 velocity = motion_.velocity();
  const Matrix3 extent = transposed(axes) * body_.shape().extent(axes) * axes;
  const auto size_along = [&](const Vector3& direction) {
    return std::sqrt(std::max(12 * dot(direction, extent * direction), 0.0));
  };
  const Vector3 along = long_axis(extent);
  const Vector3 up{{0, 0, 1}};
  Object object{.frame = frame_.number,
                .first_sample = first_.sample,
                .points = points_,
                .snr_db = snr_db_,
                .range_m = std::max(range_m(), 0.0),
                .velocity_m_s = dot(velocity, axes[0]),
                .length_m = size_along(along)};
  const Vector3 place = motion_.place();
  constexpr double kDegrees = 180 / std::numbers::pi;
  if (model.axes > 1) {
    object.ground = {.x_m = place[0],
                     .y_m = place[1],
                     .vx_m_s = velocity[0],
                     .vy_m_s = velocity[1],
                     .width_m = size_along(cross(along, up)),
                     .axis_deg = kDegrees * std::atan2(along[0], along[1])};
  }
  if (model.axes > 2) object.upright = {place[2], velocity[2], size_along(up)};
  return {name_, ended_, frame_.sample, frame_.samples, object};
}

Group ObjectTrack::last_report(const ObjectModel& model) {
  ended_ = true;
  points_ = 0;
  return report(model);
}

}  // namespace chirpd::dsp
