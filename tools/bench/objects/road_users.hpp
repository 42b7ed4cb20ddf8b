#pragma once

#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "dsp/stages/groups/vector3.hpp"
#include "tools/synth/radar_scene.hpp"

namespace chirpd::bench::objects {

inline constexpr int kFrames = 60;
inline constexpr double kFrameS = 0.05;

/// Where the centre of a road user's reflectors is in one frame.
struct Pose {
  dsp::Vector3 place;
  dsp::Vector3 velocity;
  dsp::Vector3 heading;  ///< A unit vector.
};

/// A walker, a cyclist, a car or a lorry, which speeds up or brakes and turns.
struct RoadUser {
  std::string_view kind;
  double length_m = 0;
  double width_m = 0;
  double limbs_m_s = 0;  ///< The deviation of its reflectors' own velocities.
  double turn_rad_s = 0;
  std::vector<dsp::Vector3> reflectors{};  ///< Ahead of its centre, and to its right.
  std::vector<Pose> poses{};               ///< One for each frame.
};

/// They go in all directions, stay from 5 to 70 m and within 55 degrees, and never collide.
[[nodiscard]] std::vector<RoadUser> road_users(int count, std::mt19937_64& random);

/// Each reflector fades from frame to frame, by Rayleigh's law.
[[nodiscard]] std::vector<synth::Target> echoes_of(const std::vector<RoadUser>& users, int frame,
                                                   std::mt19937_64& random);

}  // namespace chirpd::bench::objects
