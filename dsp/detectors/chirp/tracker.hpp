#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/detectors/chirp/sighting.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::chirp {

/// Joins sightings from frame to frame into one track a signal, and reports the tracks.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const ChirpDesign& design, const Search& search, Stages& stages);

  /// Call for every frame, in order.
  void add_frame(std::int64_t frame_start, std::span<const Sighting> sightings);

  void close_all();

 private:
  struct Track {
    std::uint64_t id = 0;  ///< 0 until its first report.
    Sighting anchor;       ///< The latest strong sighting. Its bin is unwrapped.
    std::int64_t born = 0;
    std::int64_t begin = 0;  ///< The span not reported yet.
    std::int64_t end = 0;
    LineFit line;  ///< These three cover that span.
    double snr = 0;
    double power = 0;
    std::int64_t seen = 0;  ///< The start of the last frame that gave it a sighting.
    int sharpness = 0;      ///< Above 0 if most of its recent sightings were sharp.
    double sharp_rate = 0;  ///< Of its latest sighting that was not blurred.
    double home = 0;        ///< The line that it flickers on.
    bool flickers = false;
    bool absorbed = false;
  };

  /// Where a track on a lasting line was lost.
  struct Lapse {
    double bin;
    std::int64_t seen;
  };

  /// Where a track should be in the frame at hand. It spares a busy frame most comparisons.
  struct Expected {
    double bin, rate, width;

    [[nodiscard]] bool rules_out(const Sighting& sighting, int bins) const;
  };

  [[nodiscard]] double frames_between(std::int64_t from, std::int64_t to) const;
  [[nodiscard]] Expected expected_at(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] double departure(const Sighting& anchor, const Sighting& sighting) const;
  [[nodiscard]] std::optional<double> distance(const Track& track, const Sighting& sighting) const;
  [[nodiscard]] std::int64_t share_begin(const Sighting& sighting) const;
  [[nodiscard]] bool near_threshold(const Sighting& sighting) const;

  [[nodiscard]] bool same_line(double bin, double other) const;
  void note_flicker(Track& track, const Sighting& sighting) const;
  void place(const Sighting& sighting);
  void open(const Sighting& sighting);
  void extend(Track& track, Sighting sighting);
  void measure(Track& track, const Sighting& sighting) const;
  bool report(Track& track, bool final);

  const ChirpDesign& design_;
  const Search& search_;
  Stages& stages_;
  std::vector<Track> tracks_;
  std::vector<Lapse> lapses_;
  std::vector<Expected> expected_;
  std::vector<Track*> matches_;
};

}  // namespace chirpd::dsp::chirp
