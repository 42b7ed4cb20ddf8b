#include "tools/bench/objects/road_users.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace chirpd::bench::objects {
namespace {

using dsp::Vector3;

constexpr double kRadiansPerDegree = std::numbers::pi / 180;

struct UserKind {
  std::string_view name;
  double length_m, width_m, limbs_m_s;
  int reflectors;
  double slowest_m_s, fastest_m_s;
};

constexpr UserKind kWalker{"walker", 0.5, 0.5, 0.3, 2, 0.8, 2};
constexpr UserKind kCyclist{"cyclist", 1.8, 0.5, 0.2, 3, 3, 8};
constexpr UserKind kCar{"car", 4.5, 1.8, 0, 6, 3, 16};
constexpr UserKind kLorry{"lorry", 12, 2.5, 0, 15, 3, 12};
constexpr std::array kMix{kLorry,   kCar,     kCar,    kCar,    kCar,
                          kCyclist, kCyclist, kWalker, kWalker, kWalker};

Vector3 towards(double azimuth) { return {{std::sin(azimuth), std::cos(azimuth), 0}}; }
Vector3 right_of(const Vector3& heading) { return {{heading[1], -heading[0], 0}}; }

RoadUser draw_user(const UserKind& kind, std::mt19937_64& random) {
  const auto within = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  RoadUser user{kind.name, kind.length_m, kind.width_m, kind.limbs_m_s, within(-0.15, 0.15)};
  Vector3 centre;
  for (int i = 0; i < kind.reflectors; ++i) {
    const double ahead = ((i + within(0, 1)) / kind.reflectors - 0.5) * kind.length_m;
    user.reflectors.push_back({{ahead, within(-0.5, 0.5) * kind.width_m, 0}});
    centre += 1.0 / kind.reflectors * user.reflectors.back();
  }
  for (Vector3& reflector : user.reflectors) reflector = reflector - centre;

  const double range_m = within(5, 70);
  Vector3 place = range_m * towards(within(-1, 1));
  const double course = within(0, 2 * std::numbers::pi);
  const double first_m_s = within(kind.slowest_m_s, kind.fastest_m_s);
  const double last_m_s = first_m_s * within(0.6, 1.3);
  for (int frame = 0; frame < kFrames; ++frame) {
    const Vector3 heading = towards(course + user.turn_rad_s * kFrameS * frame);
    const Vector3 velocity = std::lerp(first_m_s, last_m_s, 1.0 * frame / kFrames) * heading;
    user.poses.push_back({place, velocity, heading});
    place += kFrameS * velocity;
  }
  return user;
}

bool stays_in_view(const RoadUser& user) {
  return std::ranges::all_of(user.poses, [&](const Pose& pose) {
    return std::ranges::all_of(std::array{-0.5, 0.0, 0.5}, [&](double share) {
      const Vector3 end = pose.place + share * user.length_m * pose.heading;
      return length(end) > 5 && length(end) < 70 &&
             std::abs(std::atan2(end[0], end[1])) < 55 * kRadiansPerDegree;
    });
  });
}

/// By the separating axes of two boxes, with half a metre between them.
bool collide(const RoadUser& a, const RoadUser& b) {
  for (int frame = 0; frame < kFrames; ++frame) {
    const Pose& p = a.poses[frame];
    const Pose& q = b.poses[frame];
    const auto parts = [&](const Vector3& axis) {
      const auto reach = [&](const RoadUser& user, const Pose& pose) {
        return std::abs(dot(axis, pose.heading)) * user.length_m / 2 +
               std::abs(dot(axis, right_of(pose.heading))) * user.width_m / 2;
      };
      return std::abs(dot(axis, p.place - q.place)) > reach(a, p) + reach(b, q) + 0.5;
    };
    if (std::ranges::none_of(
            std::array{p.heading, right_of(p.heading), q.heading, right_of(q.heading)}, parts)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<RoadUser> road_users(int count, std::mt19937_64& random) {
  std::vector<RoadUser> users;
  while (std::ssize(users) < count) {
    RoadUser user = draw_user(kMix.at(users.size() % kMix.size()), random);
    const auto hits = [&](const RoadUser& other) { return collide(user, other); };
    if (stays_in_view(user) && std::ranges::none_of(users, hits)) users.push_back(std::move(user));
  }
  return users;
}

std::vector<synth::Target> echoes_of(const std::vector<RoadUser>& users, int frame,
                                     std::mt19937_64& random) {
  constexpr double kSnrAt20MetresDb = -12;
  std::vector<synth::Target> echoes;
  for (const RoadUser& user : users) {
    const Pose& pose = user.poses[frame];
    for (const Vector3& reflector : user.reflectors) {
      const Vector3 arm = reflector[0] * pose.heading + reflector[1] * right_of(pose.heading);
      const Vector3 place = pose.place + arm;
      const double range_m = length(place);
      const double limb_m_s = user.limbs_m_s * std::normal_distribution()(random);
      const Vector3 velocity =
          pose.velocity + user.turn_rad_s * right_of(arm) + limb_m_s * pose.heading;
      const double fading = std::exponential_distribution()(random);
      echoes.push_back(
          {.range_m = range_m,
           .velocity_m_s = dot(velocity, place) / range_m,
           .snr_db = kSnrAt20MetresDb + 10 * std::log10(fading) - 20 * std::log10(range_m / 20),
           .azimuth_deg = std::atan2(place[0], place[1]) / kRadiansPerDegree});
    }
  }
  return echoes;
}

}  // namespace chirpd::bench::objects
