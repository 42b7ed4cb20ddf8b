#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/strip.hpp"
#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::drift {

/// Joins the lines of one signal into a track, and reports the tracks. Blocks overlap, so those
/// lines run through the same cells. Frames count from the last break.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const DriftDesign& design, const Search& search, Stages& stages);

  /// `origin` is the first sample of frame 0.
  void add_block(std::span<const Line> lines, std::int64_t first_frame, std::int64_t origin);
  void close_all();

 private:
  /// A line in frames since the break.
  struct Sighting {
    std::int64_t first = 0;
    std::int64_t end = 0;
    double start = 0;  ///< Its cell in frame `first`.
    double rate = 0;
    double reach = 0;

    [[nodiscard]] double cell_at(double frame) const {
      return start + rate * (frame - static_cast<double>(first));
    }
  };

  struct Track {
    std::uint64_t id = 0;
    std::vector<Sighting> recent;  ///< Their cells do not wrap round.
    std::int64_t born = 0;
    std::int64_t begin = 0;  ///< The frames not reported yet.
    std::int64_t end = 0;
    bool faint = false;
    chirp::LineFit whole;
    // What the next report is made from. After a report it serves until a line goes further.
    chirp::LineFit fit;
    Line best;
    bool spent = false;
  };

  /// Over what two lines of one signal may lie apart.
  [[nodiscard]] double distance(const Sighting& a, const Sighting& b) const;
  [[nodiscard]] double distance(const Track& track, const Sighting& sighting) const;
  /// Other than `own`, which is the answer if none is near enough.
  [[nodiscard]] int nearest_track(const Sighting& sighting, double frame, int own);
  /// The line through all of its sightings, which reaches further over a gap than any of them.
  [[nodiscard]] static Sighting course_of(const Track& track);
  void file(int track, const Sighting& sighting, double frame);
  void extend(Track& track, Sighting sighting, const Line& line) const;
  [[nodiscard]] std::int64_t sample_of(std::int64_t frame) const;
  bool report(Track& track, std::int64_t end, bool final);

  const DriftDesign& design_;
  const Search& search_;
  Stages& stages_;
  std::int64_t origin_ = 0;
  std::vector<Track> tracks_;
  FrequencyIndex index_;
};

}  // namespace chirpd::dsp::drift
