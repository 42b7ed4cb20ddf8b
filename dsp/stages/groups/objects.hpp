#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/groups/object_track.hpp"
#include "dsp/stages/stage.hpp"

namespace chirpd::dsp {

inline constexpr std::size_t kMaxObjectPoints = 2048;  ///< In a frame. The strongest are taken.
inline constexpr std::size_t kMaxObjects = 1024;       ///< With those that are not yet confirmed.

/// For `--check`.
[[nodiscard]] std::string describe_objects(const Search& search, const Plan& plan);

/// Follows a radar's objects from frame to frame. Each point goes to the track that makes it
/// likeliest. The others are clustered, and each cluster starts a track. Tracks that turn out to be
/// parts of one object are merged, and one that turns out to be two is split.
class ObjectGrouper final : public Stage {
 public:
  /// Keeps the reference to the plan, which a retune changes.
  ObjectGrouper(const Search& search, const Plan& plan);

  void pass(Findings& findings, const Progress& progress) override;

 private:
  /// A point, and the track or the cluster that it belongs to.
  struct Claim {
    int owner = 0;
    int point = 0;
    double odds = 0;
  };

  void gather(const Findings& findings);
  void follow_tracks(const RadarFrame& frame);
  void start_tracks(const RadarFrame& frame);
  void merge_and_split();
  void report(Findings& out);
  void end_all(Findings& out);

  [[nodiscard]] double false_density(const RadarPoint& point) const;
  [[nodiscard]] bool are_neighbours(const RadarPoint& a, const RadarPoint& b) const;
  [[nodiscard]] std::span<const RadarPoint> points_of(std::span<const Claim> claims);

  const Plan& plan_;
  double least_gap_m_;
  double ranges_m_;  ///< The widths of what is reported.
  double velocities_m_s_;
  ObjectModel model_;
  std::optional<std::int64_t> last_frame_;
  double strays_per_frame_ = 0;  ///< False clusters.
  std::vector<ObjectTrack> tracks_;
  FrequencyIndex index_{1};  ///< By range, as a share of the greatest.
  std::vector<RadarPoint> points_;
  std::vector<RadarPoint> own_;
  std::vector<Claim> claims_;
  std::vector<Claim> unclaimed_;
};

}  // namespace chirpd::dsp
