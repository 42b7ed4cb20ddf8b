#include "tools/bench/objects/object_tally.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace chirpd::bench::objects {
namespace {

struct Pairing {
  bool is_new = false;
  double misfit = 0;
  std::size_t user = 0;
  std::size_t report = 0;
  double error_m = 0;
  double error_m_s = 0;
};

/// Without angles the errors are those along the line of sight.
Pairing pairing_of(const RoadUser& user, const Pose& pose, const dsp::Object& object,
                   double span_m_s) {
  const double range_m = length(pose.place);
  const double radial_m_s = object.velocity_m_s - dot(pose.velocity, pose.place) / range_m;
  Pairing pair{.error_m = std::abs(object.range_m - range_m), .error_m_s = std::abs(radial_m_s)};
  if (const auto& ground = object.ground) {
    pair.error_m = std::hypot(ground->x_m - pose.place[0], ground->y_m - pose.place[1]);
    pair.error_m_s =
        std::hypot(ground->vx_m_s - pose.velocity[0], ground->vy_m_s - pose.velocity[1]);
  }
  pair.misfit =
      std::hypot(pair.error_m / (2 + user.length_m / 2), std::remainder(radial_m_s, span_m_s) / 2);
  return pair;
}

}  // namespace

ObjectJudge::ObjectJudge(const std::vector<RoadUser>& users, double span_m_s,
                         std::map<std::string_view, ObjectTally>& tallies)
    : users_(users), span_m_s_(span_m_s), tallies_(tallies), names_(users.size()) {
  for (const RoadUser& user : users) {
    for (ObjectTally* tally : {&tallies["all"], &tallies[user.kind]}) {
      ++tally->users;
      tally->sightings += kFrames;
    }
  }
}

void ObjectJudge::add_frame(int frame, std::span<const dsp::Group> reports) {
  std::vector<Pairing> pairs;
  for (std::size_t u = 0; u < users_.size(); ++u) {
    for (std::size_t r = 0; r < reports.size(); ++r) {
      Pairing pair = pairing_of(users_[u], users_[u].poses[frame],
                                std::get<dsp::Object>(reports[r].facts), span_m_s_);
      pair.is_new = reports[r].name != names_[u];
      pair.user = u;
      pair.report = r;
      if (pair.misfit < 1) pairs.push_back(pair);
    }
  }
  std::ranges::sort(pairs, {}, [](const Pairing& p) { return std::tuple(p.is_new, p.misfit); });
  std::vector<bool> user_taken(users_.size());
  std::vector<bool> report_taken(reports.size());
  for (const Pairing& pair : pairs) {
    if (user_taken[pair.user] || report_taken[pair.report]) continue;
    user_taken[pair.user] = report_taken[pair.report] = true;
    for (ObjectTally* tally : {&tallies_["all"], &tallies_[users_[pair.user].kind]}) {
      ++tally->followed;
      if (pair.is_new && names_[pair.user] != 0) ++tally->switches;
      tally->errors_m.push_back(pair.error_m);
      tally->errors_m_s.push_back(pair.error_m_s);
    }
    names_[pair.user] = reports[pair.report].name;
  }
  tallies_["all"].extra += static_cast<int>(std::ranges::count(report_taken, false));
}

}  // namespace chirpd::bench::objects
