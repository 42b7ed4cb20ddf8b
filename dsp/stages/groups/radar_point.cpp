#include "dsp/stages/groups/radar_point.hpp"

#include <algorithm>
#include <numbers>

#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp {

ObjectModel::ObjectModel(const Plan::Radar& plan, double least_gap_m)
    : radar(plan),
      axes(plan.azimuth_resolution == 0     ? 1
           : plan.elevation_resolution == 0 ? 2
                                            : 3),
      span_m_s(2 * plan.max_velocity_m_s),
      // Two peaks are at least two cells apart.
      gap_m(std::max(least_gap_m, 2 * plan.range_resolution_m)),
      far_m(std::max(plan.max_range_m, gap_m)),
      gap_m_s(std::max(1.0, 2 * plan.velocity_resolution_m_s)),
      cross_variance(square(std::max(plan.max_velocity_m_s, 5.0))) {}

RadarPoint ObjectModel::point_of(const Detection& detection) const {
  const auto& target = std::get<TargetEstimate>(detection.estimate);
  const double azimuth = target.azimuth_deg.value_or(0) * std::numbers::pi / 180;
  const double elevation =
      axes == 3 ? target.elevation_deg.value_or(0) * std::numbers::pi / 180 : 0;
  const double level = std::cos(elevation);
  const Vector3 sight{{std::sin(azimuth) * level, std::cos(azimuth) * level, std::sin(elevation)}};
  // In cells squared. Noise moves a windowed peak by about half a cell over the root of its SNR,
  // and the parts of an object that share the cell by some more.
  const double error = 0.25 * std::pow(10, -detection.snr_db / 10) + square(0.05);
  // An array measures a sine, which changes little near its ends.
  const auto sideways = [&](double resolution, double cosine) {
    return error * square(target.range_m * resolution) / (square(cosine) + resolution / 4 + 1e-12);
  };
  return {.place = target.range_m * sight,
          .sight = sight,
          .range_m = target.range_m,
          .velocity_m_s = target.velocity_m_s,
          .variance = {{error * square(radar.range_resolution_m),
                        sideways(radar.azimuth_resolution, std::cos(azimuth)),
                        axes == 3 ? sideways(radar.elevation_resolution, level) : 0}},
          .velocity_variance = error * square(radar.velocity_resolution_m_s),
          .snr_db = detection.snr_db,
          .track = detection.track};
}

Matrix3 axes_of(const Vector3& sight) {
  const double level = std::sqrt(square(sight[0]) + square(sight[1]));
  const Vector3 across =
      level > 0 ? Vector3{{sight[1] / level, -sight[0] / level, 0}} : Vector3{{1, 0, 0}};
  return {{sight, across, cross(across, sight)}};
}

}  // namespace chirpd::dsp
