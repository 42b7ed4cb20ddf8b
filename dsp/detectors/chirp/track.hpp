#pragma once

#include <cstdint>
#include <optional>

#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/detectors/chirp/sighting.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::chirp {

/// A sighting this far under its track's is a tail or debris, and does not lengthen it.
inline constexpr double kWeakShare = 0.1;

/// One signal over many frames: a line through time and frequency, with a width.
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
  LineFilter line;       ///< Its time counts from `first_frame`, and its bin is unwrapped.
  double width = 0;      ///< The mean of its recent sightings', weighted by their power,
  double weight = 0;     ///< and the sum of those weights.
  double energy = 0;     ///< Power times width, the highest of late.
  double power = 0;      ///< Of its latest strong sighting,
  double snr = 0;
  std::int64_t heard = 0;   ///< and the start of that one's frame.
  std::int64_t seen = 0;    ///< The start of the last frame that gave it any sighting.
  std::int64_t hidden = 0;  ///< Likewise, that may have hidden it under another signal.
  std::int64_t first_frame = 0;
  std::int64_t born = 0;
  std::int64_t begin = 0;  ///< The span not reported yet.
  std::int64_t end = 0;
  Span span;
  std::int64_t learnt_at = 0;  ///< From this sample on, the noise model may have taken it in.
  double first_floor = 0;
  double outline = 0;  ///< The running mean of its band in the outlines.
  std::int64_t sightings = 0;
  std::int64_t sharp = 0;       ///< Of these, the narrow ones that stood alone,
  std::int64_t noise_like = 0;  ///< the noise-like ones,
  std::int64_t faint = 0;       ///< those near the threshold,
  std::int64_t debris = 0;      ///< those that were mere peaks in another's region,
  std::int64_t images = 0;      ///< those that mirrored a line,
  std::int64_t covered = 0;     ///< and those with a parent.
  bool born_with_parent = false;
  bool on_line = false;
  bool flickers = false;
  bool absorbed = false;

  [[nodiscard]] bool is_patch() const { return noise_like > 0 && 3 * noise_like >= sightings; }
  [[nodiscard]] bool is_firm_line() const { return sharp >= 2 && 2 * sharp >= sightings; }
};

/// Weighs whether a sighting belongs to a track, and moves the track to it.
class Gate {
 public:
  struct Match {
    double cost = 0;  ///< In nats. Under 0, this track is likelier than a new signal.
    LineFilter expected;
    LineFilter::Innovation innovation;
    double width = 0;
  };

  /// Keeps the reference.
  explicit Gate(const ChirpDesign& design) : design_(design) {}

  /// Empty if the sighting is another signal.
  [[nodiscard]] std::optional<Match> match(const Track& track, const Sighting& sighting) const;
  void begin(Track& track, const Sighting& sighting) const;
  void follow(Track& track, const Sighting& sighting, const Match& match) const;

  /// A sighting can match a track only if these two meet.
  [[nodiscard]] Patch reach_of(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] static Patch reach_of(const Sighting& sighting);

  [[nodiscard]] double frames_between(std::int64_t from, std::int64_t to) const {
    return static_cast<double>(to - from) / design_.bins;
  }
  [[nodiscard]] bool near_threshold(double snr) const { return snr < 4 * design_.rules.threshold; }
  [[nodiscard]] bool same_line(double bin, double other) const;

 private:
  struct Reading;

  [[nodiscard]] LineFilter expected(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] double rate_deviation(double width, double snr) const;
  [[nodiscard]] double hidden_width(const Sighting& sighting) const;
  [[nodiscard]] Match weigh(const Track& track, const LineFilter& line, const Sighting& sighting,
                            const Reading& reading) const;

  const ChirpDesign& design_;
};

}  // namespace chirpd::dsp::chirp
