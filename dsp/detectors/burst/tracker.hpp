#pragma once

#include <vector>

#include "dsp/detectors/burst/clipping.hpp"
#include "dsp/detectors/burst/edges.hpp"
#include "dsp/detectors/burst/kinship.hpp"
#include "dsp/detectors/burst/occupancy.hpp"
#include "dsp/detectors/burst/skirt_search.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::burst {

/// Makes one track of each transmission. It takes the boxes that fired from the strongest down, and
/// starts a track at each that no track explains.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const BurstDesign& design, const Search& search, const Spectrogram& map,
          OccupancyMeter& occupancy, Stages& stages);

  /// Deals with the frames up to `horizon`, the end of a tile.
  void advance(std::int64_t horizon);
  /// Deals with the map's last frames, and closes every track. Frames then count from 0 again.
  void finish();

 private:
  /// A box that fired, or a track that is to be followed.
  struct Task {
    float rank;
    Frames span;
    Columns band;
    Track* track;
  };

  /// The boxes that touch a track, and do not lie on top of it.
  struct Claim {
    explicit Claim(const Track& track);
    [[nodiscard]] bool operator()(const Task& box) const;

    Frames span;
    Columns core, shadow;
    float most;
    double skirt_peak;
  };

  [[nodiscard]] bool is_undisturbed(const Track& track, Frames frames) const;
  void follow(Track& track, std::int64_t from);
  void list_tasks(Frames frames);
  [[nodiscard]] bool joins_skirt(const Task& seed);
  void drop_claimed(const Track& track);
  void start_track(const Task& seed);
  void search_skirts();
  [[nodiscard]] Track* absorb(Track& a, Track& b);
  void join_parts();
  void link(Track& a, Track& b);
  [[nodiscard]] bool has_ended(const Track& track) const;
  void link_senders();
  void link_sidebands(Track& track);
  void part_ways(Track& track);
  void note_clipping(Track& track, std::int64_t from) const;
  void sum_up_to(Track& track, std::int64_t frame);
  [[nodiscard]] bool are_one_at_end(const Track& a, const Track& b) const;
  [[nodiscard]] bool is_ghost(const Track& track);
  [[nodiscard]] bool report(Track& track, std::int64_t last_sample, bool final);
  void restart(Track& track, std::int64_t first_sample) const;
  void hand_in(Track& tone, std::int64_t last_sample);
  void report_whole(const Track& tone);
  void keep_up(Track& track);
  [[nodiscard]] bool accounts_for(const Track& track, const Task& seed) const;
  void start_after(Track& track, const Track& closed) const;
  void close(Track& track);
  void count(Track& track);
  void close_ended();

  const BurstDesign& design_;
  const Search& search_;
  const Spectrogram& map_;
  OccupancyMeter& occupancy_;
  Stages& stages_;
  Tracks tracks_;
  Fitter fitter_;
  Kinship kinship_;
  Edges edges_;
  Covers covers_;
  Clipping clipping_;
  SkirtSearch skirt_search_;
  std::vector<Slot> fired_;
  std::vector<Task> tasks_;
  std::vector<Claim> claims_;
  std::vector<Track*> due_;
  std::int64_t horizon_ = 0;
  bool finishing_ = false;
};

}  // namespace chirpd::dsp::burst
