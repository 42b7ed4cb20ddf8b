#pragma once

#include <array>
#include <span>

#include "dsp/stages/groups/radar_point.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp {

/// Where an object's centre is, and how it moves. It has a Kalman filter along its line of sight,
/// one across and one upwards, since a radar's errors are independent in those axes. The axes turn
/// with it, so that steady motion is a straight line.
///
/// Doppler gives the rate along the line, but for a multiple of the span at which it folds. A
/// fourth filter follows the slip of the ranges against the Doppler's integral, which shows that
/// multiple.
class ObjectMotion {
 public:
  ObjectMotion(std::span<const RadarPoint> points, double time_s, const ObjectModel& model);

  /// `extent` is the scatter of the object itself, in axes().
  void predict(double time_s, const Matrix3& extent, const ObjectModel& model);
  void update(std::span<const RadarPoint> points, const Matrix3& extent, const ObjectModel& model);
  /// For a body that has gained or lost a part, and whose centre was wrong for `age_s`.
  void shift(const Vector3& step, double age_s, const ObjectModel& model);

  [[nodiscard]] const Matrix3& axes() const { return axes_; }
  [[nodiscard]] double time_s() const { return lines_[0].time; }
  [[nodiscard]] double range_m() const { return lines_[0].position; }
  [[nodiscard]] Vector3 place() const { return range_m() * axes_[0]; }
  [[nodiscard]] Vector3 velocity() const;
  /// With the slip: how its points move.
  [[nodiscard]] Vector3 travel() const { return velocity() + slip_.rate * axes_[0]; }
  /// As fast across its line of sight as it may well be.
  [[nodiscard]] Vector3 fastest() const;
  /// Of its place, in axes().
  [[nodiscard]] Vector3 variance() const;

  struct Residual {
    double value = 0;
    double variance = 0;
  };
  /// A point's velocity less the one that this object has along that point's line of sight.
  [[nodiscard]] Residual doppler_of(const RadarPoint& point, const ObjectModel& model) const;

  /// The chi-square of their velocities' difference, if both are parts of one thing.
  [[nodiscard]] double misfit(const ObjectMotion& other, const ObjectModel& model) const;

 private:
  /// Turns the axes to where the filters have moved.
  void aim(const ObjectModel& model);
  void take_doppler(std::span<const RadarPoint> points, const ObjectModel& model);
  void unfold(double measured_m_s, const ObjectModel& model);

  Matrix3 axes_;
  std::array<LineFilter, 3> lines_;
  LineFilter slip_;
  double spread_;  ///< The variance of its points' velocities within a frame.
};

}  // namespace chirpd::dsp
