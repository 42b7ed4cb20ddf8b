#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/chirp/gate.hpp"
#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::chirp {

/// Joins sightings from frame to frame into one track a signal, and reports the tracks.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const ChirpDesign& design, const Search& search, Stages& stages);

  /// Call for every frame, in order. `age` counts the frames since the noise model began.
  void add_frame(std::int64_t frame_start, std::int64_t age, std::span<const Sighting> sightings);

  /// Call after the last frame of each group. It keeps up the patches that have joined the floor.
  void add_outline(std::span<const float> outline);

  void close_all();

 private:
  /// Where a track on a lasting line was lost.
  struct Lapse {
    double bin;
    std::int64_t seen;
  };

  [[nodiscard]] std::int64_t share_begin(std::int64_t frame_start) const;
  [[nodiscard]] bool is_young(const Track& track) const;
  [[nodiscard]] bool is_tail(const Track& track, const Sighting& sighting) const;
  [[nodiscard]] bool is_sideband(const Track& track) const;
  [[nodiscard]] bool is_artefact(const Track& track, bool final) const;
  [[nodiscard]] bool has_ended(const Track& track) const;
  [[nodiscard]] bool may_have_joined_floor(const Track& track) const;

  int place_carrier(const Sighting& sighting);
  int place(const Sighting& sighting, int parent);
  int open(const Sighting& sighting, int parent);
  [[nodiscard]] bool overlaps(const Track& track, const Patch& patch) const;
  void absorb_fragments(Track& best, const Sighting& sighting);
  void hide_under(const Sighting& sighting, int own_track);
  void extend(Track& track, const Sighting& sighting, const Gate::Match& match);
  void enter(int track);
  void note_flicker(Track& track, const Sighting& sighting) const;
  void measure(Track& track, const Sighting& sighting) const;
  bool report_if_due(Track& track);
  bool report(Track& track, bool final);

  const ChirpDesign& design_;
  const Search& search_;
  Stages& stages_;
  Gate gate_;
  FrequencyIndex index_;
  std::vector<Track> tracks_;
  std::vector<Lapse> lapses_;
  std::vector<int> placed_;  ///< The track of each of the frame's sightings.
  std::vector<std::pair<Track*, Gate::Match>> matches_;
  std::int64_t frame_start_ = 0;
  std::int64_t age_ = 0;
};

}  // namespace chirpd::dsp::chirp
