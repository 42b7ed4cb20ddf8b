#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/chirp/gate.hpp"
#include "dsp/detectors/chirp/scorer.hpp"
#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::chirp {

/// A track, and where the next frame's sightings can meet it.
struct Lead {
  std::unique_ptr<Track> track;
  Patch reach;
  bool backdrop = false;
};

/// What all sectors see of one frame.
struct SightedFrame {
  std::int64_t start = 0;
  std::int64_t age = 0;  ///< Frames since the noise model began.
  std::span<const Sighting> sightings;
  std::span<Track*> placed;  ///< The tracks of the sightings with a child or a region.
  Outline outline;           ///< Empty unless it ends a group.
};

/// Joins the sightings of one part of the band to its tracks. Sectors may work side by side: only
/// publish() changes what they share.
class alignas(64) Sector {
 public:
  /// Keeps the references.
  Sector(const ChirpDesign& design, const Search& search, Stages& stages);

  std::vector<Lead> leads;
  std::vector<int> own;  ///< Which of the frame's sightings it takes, the strongest first.

  void add_frame(const SightedFrame& frame);
  void close_all();

  /// Call after either of those, once all sectors are through it.
  void publish();

 private:
  /// A new track whose sighting has a parent, which may lie in another sector.
  struct Birth {
    Track* child;
    const Track* carrier;  ///< If that is the parent. Otherwise it is the track of this sighting:
    int parent;
  };

  /// A track that a sighting may belong to.
  struct Option {
    int lead;
    Track* track;
    Gate::Match match;
  };

  [[nodiscard]] std::int64_t share_begin(std::int64_t frame_start) const;
  [[nodiscard]] bool is_young(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] bool is_young(const Track& track) const { return is_young(track, frame_.start); }
  [[nodiscard]] bool is_backdrop(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] bool is_tail(const Track& track, const Sighting& sighting) const;
  [[nodiscard]] bool is_sideband(const Track& track) const;
  [[nodiscard]] bool is_artefact(const Track& track, bool final) const;
  [[nodiscard]] bool is_followed(const Track& track) const;
  [[nodiscard]] bool has_ended(const Track& track) const;
  [[nodiscard]] bool may_have_joined_floor(const Track& track) const;

  Track* place_carrier(const Sighting& sighting);
  void pair_up(Track& track, Sighting twin) const;
  bool weigh_near(const Sighting& sighting, bool backdrops);
  Track* place(const Sighting& sighting, const Track* carrier);
  Track* open(const Sighting& sighting, const Track* carrier);
  [[nodiscard]] bool overlaps(const Track& track, const Patch& patch) const;
  void absorb_fragments(Track& best, const Sighting& sighting);
  void hide_under(const Patch& extent, const Track* own_track);
  void keep_twin(const Sighting& sighting);
  void extend(Track& track, const Sighting& sighting, const Gate::Match& match);
  void enter(std::size_t lead);
  void retire();
  void follow_outline(Track& track);
  void keep_score(Track& track);
  void hear(Track& track, const Sighting& sighting) const;
  void measure(Track& track, const Sighting& sighting) const;
  bool report_if_due(Track& track);
  bool report(Track& track, bool final);

  const ChirpDesign& design_;
  const Search& search_;
  Stages& stages_;
  Gate gate_;
  Scorer scorer_;
  FrequencyIndex index_;  ///< Of the leads, but for the backdrops.
  FrequencyIndex backdrops_;
  SightedFrame frame_;
  std::vector<Option> options_;  ///< In the order of the leads.
  std::vector<std::unique_ptr<Track>> spare_;

  // These wait for publish().
  std::vector<Birth> births_;
  std::vector<std::pair<Track*, Detection>> reports_;
};

}  // namespace chirpd::dsp::chirp
