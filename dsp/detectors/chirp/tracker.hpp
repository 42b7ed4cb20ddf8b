#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/chirp/engine.hpp"
#include "dsp/detectors/chirp/sector.hpp"
#include "dsp/stages/band_cuts.hpp"

namespace chirpd::dsp::chirp {

/// Joins peaks from frame to frame into one track a signal, and reports the tracks. A crowded frame
/// is cut into sectors, which threads take. The cuts follow from the frame alone, so the number of
/// threads changes nothing.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const ChirpDesign& design, const Search& search, Stages& stages, int threads);

  /// Call for every frame of each batch, in order. `age` counts the frames since the noise model
  /// began.
  void add_frame(const BatchResult& batch, std::size_t frame, std::int64_t frame_start,
                 std::int64_t age);

  /// Call after the last frame of each group.
  void add_outline(std::span<const float> outline);

  void close_all();

 private:
  /// A frame's sightings, or a sector's tracks, with their places among the cuts.
  template <class Items>
  struct Marked {
    Items items;
    alignas(64) std::vector<BandCuts::Mark> marks{};
  };

  void sight(const BatchResult& batch, std::size_t first, std::int64_t frame_start);
  void mark(Marked<Sector>& sector) const;
  void deal(const Marked<Sightings>& sightings);

  /// On the sectors in use.
  template <class Step>
  void run(const Step& step);

  const ChirpDesign& design_;
  cpu::ThreadPool pool_;
  Lapses lapses_;
  BandCuts cuts_;
  std::vector<Marked<Sightings>>
      ahead_;  ///< Of a few frames, which threads turn into sightings at once.
  std::vector<Marked<Sector>> sectors_;
  std::size_t used_ = 1;
  std::vector<Track*> placed_;
};

}  // namespace chirpd::dsp::chirp
