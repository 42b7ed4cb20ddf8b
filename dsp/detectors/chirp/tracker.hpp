#pragma once

#include <cstdint>
#include <functional>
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
  /// began. Only the last frame of a group has an `outline`. It calls `meanwhile` once, on any of
  /// its threads, before it gives the stages this frame's reports.
  void add_frame(const BatchResult& batch, std::size_t frame, std::int64_t frame_start,
                 std::int64_t age, std::span<const float> outline,
                 const std::function<void()>& meanwhile);

  void close_all();

  /// Whether it has threads, and the batch takes far longer than starting one more.
  [[nodiscard]] bool is_crowded(const BatchResult& batch) const;

 private:
  struct Sighted {
    Sightings sightings;
    BandCuts::Marks marks;
    std::vector<int> starts{};  ///< Where its sectors would best begin.
  };

  /// The tracks that a sector leaves to those of the next frame.
  struct alignas(64) Handover {
    std::vector<Lead> leads;
    BandCuts::Marks marks;

    void take_from(Sector& sector);
  };

  [[nodiscard]] int sectors_for(const Sightings& sightings) const;
  void sight(const BatchResult& batch, std::size_t first, std::int64_t frame_start);
  void share(const Sighted& sighted, const SightedFrame& frame,
             const std::function<void()>& meanwhile);
  void take_over(Sector& sector, const BandCuts::Cells& part);
  /// The first sector, once it has every track.
  [[nodiscard]] Sector& whole_band();

  const ChirpDesign& design_;
  cpu::ThreadPool pool_;
  std::vector<Sighted> ahead_;  ///< A few frames, which threads turn into sightings at once.
  std::vector<Sector> sectors_;
  std::vector<BandCuts::Cells> parts_;  ///< Of the sectors in use.
  std::vector<Handover> left_;          ///< By the last frame's sectors,
  std::vector<Handover> leaving_;       ///< and by this one's.
  std::size_t left_count_ = 0;          ///< 0 while the first sector keeps every track.
  std::vector<Track*> placed_;
  double level_ = 0;  ///< For the next Outline.
};

}  // namespace chirpd::dsp::chirp
