#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsp/stages/groups/radar_point.hpp"

namespace chirpd::dsp {

/// The moments of some points, in x, y and z.
struct BodyShape {
  double count = 0;
  Vector3 mean;
  Matrix3 scatter;  ///< With the points' errors.
  Vector3 noise;    ///< The mean of their variances.

  /// The scatter less the errors, in the frame of a line of sight.
  [[nodiscard]] Matrix3 extent(const Matrix3& axes) const;
};

/// An object's points of the latest frames, which move along with it. One frame shows too few of
/// them to tell a lorry from two cars.
class ObjectBody {
 public:
  [[nodiscard]] const BodyShape& shape() const { return shape_; }
  /// The number of its newest detection.
  [[nodiscard]] std::uint64_t newest_track() const { return echoes_.back().track; }

  /// The empty stretch to a body that moves with it, over the widest that one object has.
  [[nodiscard]] double separation(const ObjectBody& other, const Vector3& velocity,
                                  const ObjectModel& model) const;

  void move(const Vector3& step);
  /// Also forgets the oldest.
  void add(std::span<const RadarPoint> points, double time_s, const ObjectModel& model);
  void join(const ObjectBody& other);

  /// Gives up the lesser part, if a gap runs through it that is too wide for one object and for
  /// chance, and both parts have a point of the newest frame.
  [[nodiscard]] std::optional<ObjectBody> split(const Vector3& velocity, const ObjectModel& model);

 private:
  struct Echo {
    Vector3 place;
    Vector3 variance;
    double time_s = 0;
    std::uint64_t track = 0;
  };

  void measure();
  /// From its mean along a unit vector: to its last point, or to the end of an even spread if that
  /// point is a stray.
  [[nodiscard]] double reach(const Vector3& direction) const;
  /// The place along a unit vector of a gap that would part two objects.
  [[nodiscard]] std::optional<double> find_gap(const Vector3& direction, double widest_m) const;

  std::vector<Echo> echoes_;  ///< Oldest first.
  BodyShape shape_;
};

/// The direction on the ground in which a scatter is longest.
[[nodiscard]] Vector3 long_axis(const Matrix3& scatter);

}  // namespace chirpd::dsp
