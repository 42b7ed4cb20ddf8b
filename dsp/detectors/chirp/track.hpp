#pragma once

#include <cstdint>
#include <optional>

#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/detectors/chirp/sighting.hpp"

namespace chirpd::dsp::chirp {

/// A sighting this far under its track's is a tail or debris. If it moved the track, debris would
/// chain separate signals together.
inline constexpr double kWeakShare = 0.1;

[[nodiscard]] inline double square(double x) { return x * x; }

/// One signal over many frames. It follows a line, or a patch if it is noise-like.
struct Track {
  /// What the next report is made from.
  struct Span {
    LineFit line;
    LineFit centres;
    double snr = 0;
    double sharing = 1;
    double power = 0;
  };

  std::uint64_t id = 0;  ///< 0 until its first report.
  Sighting anchor;       ///< The latest strong sighting. Its bin is unwrapped.
  Sighting guide;        ///< The latest sharp one, likewise.
  Patch patch;           ///< The running mean of its sightings' cores.
  std::int64_t born = 0;
  std::int64_t begin = 0;  ///< The span not reported yet.
  std::int64_t end = 0;
  Span span;
  std::int64_t seen = 0;       ///< The start of the last frame that gave it a sighting.
  std::int64_t learnt_at = 0;  ///< From this sample on, the noise model may have taken it in.
  double first_floor = 0;
  double outline = 0;  ///< The running mean of its patch in the outlines.
  int sightings = 0;
  int sharp = 0;          ///< Of these, the narrow ones that stood alone,
  int noise_like = 0;     ///< the noise-like ones,
  int covered = 0;        ///< and those with a parent.
  int sharpness = 0;      ///< Above 0 if most of its recent sightings were sharp.
  double sharp_rate = 0;  ///< Of its latest sighting that was not blurred.
  bool born_with_parent = false;
  bool flickers = false;
  bool absorbed = false;

  [[nodiscard]] bool is_patch() const { return noise_like > 0 && 3 * noise_like >= sightings; }
  [[nodiscard]] bool is_firm_line() const { return sharp >= 2 && 2 * sharp >= sightings; }
};

/// Decides which sightings belong to which tracks.
class Gate {
 public:
  /// Keeps the reference.
  explicit Gate(const ChirpDesign& design) : design_(design) {}

  /// How badly a sighting fits a track; empty if it is another signal.
  [[nodiscard]] std::optional<double> distance(const Track& track, const Sighting& sighting) const;

  /// A sighting can fit a track only if these two meet.
  [[nodiscard]] Patch reach_of(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] Patch reach_of(const Sighting& sighting) const;

  /// Bins by which a sighting lies above the anchor's line.
  [[nodiscard]] double departure(const Sighting& anchor, const Sighting& sighting) const;
  [[nodiscard]] double frames_between(std::int64_t from, std::int64_t to) const;
  [[nodiscard]] bool near_threshold(double snr) const;
  [[nodiscard]] bool same_line(double bin, double other) const;

 private:
  [[nodiscard]] std::optional<double> along_line(const Track& track, const Sighting& anchor,
                                                 const Sighting& sighting) const;
  [[nodiscard]] std::optional<double> within_patch(const Track& track,
                                                   const Sighting& sighting) const;
  [[nodiscard]] const Sighting& line_of(const Track& track) const;
  [[nodiscard]] double most_mismatch(double width) const;

  const ChirpDesign& design_;
};

}  // namespace chirpd::dsp::chirp
