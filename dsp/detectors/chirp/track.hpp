#pragma once

#include <cstdint>
#include <optional>

#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/detectors/chirp/sighting.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::chirp {

/// A sighting this far under its track's is a tail or debris, and does not lengthen it.
inline constexpr double kWeakShare = 0.1;

/// The variance of a rate that a measurement does not have.
inline constexpr double kUnmeasured = 1e9;

/// What is known of a carrier near the threshold from under it: see Scorer.
struct Score {
  LineFilter course;  ///< As Track::line, but slow to turn.
  double nats = 0;    ///< At 0, noise alone is as likely.
  double reach = 0;   ///< The bins on either side in which its peaks may lie.
  double snr = 0;     ///< That it is tested for: its own, up to
  double most_snr = 0;
  double floor = 0;  ///< As in its latest sighting, and so is the next.
  double level = 0;
  int groups = 0;       ///< That have tested it, up to 2. It began within the first.
  int peaks = 0;        ///< Its sightings since the latest group,
  double peak_snr = 0;  ///< and the sum of their SNRs.

  /// In a frame it may wander by a tenth of a bin, and bend by a hundredth.
  [[nodiscard]] LineFilter at(double time) const { return course.at(time, 0.01, 1e-4); }
  [[nodiscard]] bool covers(double bin, double time, int bins) const {
    return std::abs(wrapped(bin - at(time).position, bins)) < reach;
  }
};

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

  /// How many of its sightings were of each kind.
  struct Votes {
    std::int64_t all = 0;
    std::int64_t sharp = 0;
    std::int64_t noise_like = 0;
    std::int64_t faint = 0;    ///< Near the threshold.
    std::int64_t faded = 0;    ///< Far under the best before them.
    std::int64_t covered = 0;  ///< With a parent.
    std::int64_t debris = 0;
    std::int64_t splatter = 0;
    std::int64_t images = 0;

    [[nodiscard]] bool most(std::int64_t some) const { return 2 * some > all; }
  };

  std::uint64_t id = 0;  ///< 0 until its first report has been published.
  bool reported = false;

  LineFilter line;       ///< Its time counts from `first_frame`, and its bin is unwrapped.
  double width = 0;      ///< The mean of its recent sightings', weighted by their power.
  double weight = 0;     ///< The sum of those weights.
  double energy = 0;     ///< Power times width, the highest of late.
  double usual_snr = 0;  ///< The mean of its last few sightings'.

  // Of its latest sighting that was no tail.
  double power = 0;
  double snr = 0;
  std::optional<double> sharp_bin;  ///< Empty unless it was sharp.

  // The starts of frames.
  std::int64_t first_frame = 0;
  std::int64_t heard = 0;   ///< The last with a sighting that was no tail,
  std::int64_t seen = 0;    ///< with any sighting,
  std::int64_t hidden = 0;  ///< and in which another signal or the floor may have hidden it.

  std::int64_t born = 0;
  std::int64_t begin = 0;  ///< The span not reported yet.
  std::int64_t end = 0;
  Span span;
  Votes votes;

  std::int64_t learnt_at = 0;  ///< From this sample on, the noise model may have taken it in.
  double first_floor = 0;
  double outline = 0;  ///< The running mean of its band in the outlines.
  bool born_with_parent = false;
  bool born_as_twin = false;  ///< See Gate::runs_beside().
  bool paired = false;        ///< It is either of two such lines.
  bool absorbed = false;
  bool scored = false;  ///< Only then does the next hold.
  Score score;

  [[nodiscard]] bool is_patch() const {
    return votes.noise_like > 0 && 3 * votes.noise_like >= votes.all;
  }
  [[nodiscard]] bool is_firm_line() const {
    return votes.sharp >= 2 && 2 * votes.sharp >= votes.all;
  }
};

}  // namespace chirpd::dsp::chirp
