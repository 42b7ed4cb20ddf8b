#pragma once

#include <cstdint>

#include "dsp/detector.hpp"
#include "dsp/stages/groups/vector3.hpp"

namespace chirpd::dsp {

/// A chi-square that true points pass in all but 3 of 1000 cases, with four degrees of freedom.
inline constexpr double kObjectGate = 16;

/// A radar's detection as a measurement. Without angles it lies straight ahead.
struct RadarPoint {
  Vector3 place;  ///< x, y and z.
  Vector3 sight;  ///< The unit vector towards it.
  double range_m = 0;
  double velocity_m_s = 0;
  Vector3 variance;  ///< In m²: along the line of sight, across it, and upwards.
  double velocity_variance = 0;
  double snr_db = 0;
  std::uint64_t track = 0;
};

/// What the radar measures, and what is assumed of any object.
struct ObjectModel {
  ObjectModel(const Plan::Radar& plan, double least_gap_m);

  [[nodiscard]] RadarPoint point_of(const Detection& detection) const;

  /// A difference of velocities, as small as folding allows.
  [[nodiscard]] double folded(double velocity_m_s) const {
    return velocity_m_s - span_m_s * std::rint(velocity_m_s / span_m_s);
  }

  /// The widest empty stretch within one object, in the direction of a unit vector. Vehicles that
  /// follow each other keep a headway, so it grows with the speed in that direction.
  [[nodiscard]] double gap_along(const Vector3& direction, const Vector3& velocity) const {
    return gap_m + kHeadwayS * std::abs(dot(direction, velocity));
  }

  /// Of an object's centre about that of one cluster of its points, when others may lie a gap away.
  [[nodiscard]] double hidden_variance(double speed_m_s) const {
    return std::pow((gap_m + kHeadwayS * speed_m_s) / 2, 2);
  }

  static constexpr double kHeadwayS = 0.3;

  Plan::Radar radar;
  int axes;         ///< Range; with azimuth 2, and with elevation 3.
  double span_m_s;  ///< Velocities that differ by this look the same.
  double gap_m;
  double far_m;           ///< The greatest range, and above 0.
  double gap_m_s;         ///< Likewise between the velocities of its parts, such as limbs.
  double cross_variance;  ///< Of a velocity across the line of sight, before it is measured.
};

/// The rows are unit vectors along a line of sight, across it, and upwards.
[[nodiscard]] Matrix3 axes_of(const Vector3& sight);

}  // namespace chirpd::dsp
