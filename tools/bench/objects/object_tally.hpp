#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "dsp/core/groups.hpp"
#include "tools/bench/objects/road_users.hpp"

namespace chirpd::bench::objects {

/// The counts of the CLEAR MOT metrics. A sighting is one road user in one frame.
struct ObjectTally {
  int users = 0;
  int sightings = 0;
  int followed = 0;  ///< Sightings that have a report.
  int switches = 0;  ///< Those whose report has another name than their last one had.
  int extra = 0;     ///< Reports that are no user's own.
  std::vector<double> errors_m;
  std::vector<double> errors_m_s;
};

/// Pairs each frame's reports with the road users. A pair lasts while the report lies within 2 m of
/// the user's ends, and within 2 m/s along the line of sight, or a fold from that.
class ObjectJudge {
 public:
  /// Keeps the references. It adds to the tally of each user's kind, and to that of "all".
  ObjectJudge(const std::vector<RoadUser>& users, double span_m_s,
              std::map<std::string_view, ObjectTally>& tallies);

  void add_frame(int frame, std::span<const dsp::Group> reports);

 private:
  const std::vector<RoadUser>& users_;
  double span_m_s_;
  std::map<std::string_view, ObjectTally>& tallies_;
  std::vector<std::uint64_t> names_;  ///< Of each user's last report.
};

}  // namespace chirpd::bench::objects
