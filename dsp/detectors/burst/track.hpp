#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/burst/spectrogram.hpp"

namespace chirpd::dsp::burst {

/// A signal lies on top of another if its strongest cell is so many times the other's.
inline constexpr float kOnTop = 4;

/// A cell's mean excess from which a few frames are enough to measure a signal.
inline constexpr double kStrong = 4;

[[nodiscard]] inline double lesser_share(double a, double b) {
  return std::min(a, b) / std::max(a, b);
}
[[nodiscard]] inline bool are_within(double factor, double a, double b) {
  return std::min(a, b) > 0 && factor * lesser_share(a, b) > 1;
}

/// How far the search for one end of a transmission has got, past the last frame that it was in.
struct Walk {
  std::int64_t next = 0;
  double score = 0;   ///< The logarithm of how much likelier those frames are with it on than off.
  double lowest = 0;  ///< That the score has been.
  int frames = 0;
  int hidden = 0;  ///< The latest frames that lay under another signal.
  int gap = 0;     ///< The frames up to where it was lowest.
  double energy = 0;
  double gap_energy = 0;
  double latest = 0;  ///< The energy of the last frames that it was on in. 0 until it is looked up.
  bool ended = false;
};

/// What a track's next report is made from.
struct Tally {
  std::vector<float> spectrum;  ///< Absolute powers over the noise, summed over frames.
  Columns columns;              ///< Those that have any.
  std::vector<float> noise;     ///< Absolute, in a cell of each column.
  double frames = 0;            ///< That were summed,
  double hidden_frames = 0;     ///< and that lay under another signal.
  double excess = 0;            ///< Of the core's cells, in units of the noise.
  double cells = 0;
  std::int64_t first_sample = 0;
  bool truncated = false;
};

/// One transmission, or a ghost of one.
struct Track {
  Frames span;          ///< From the first frame that it is on in, to the last so far.
  Frames seed;          ///< Those of the box that started it.
  Columns core;         ///< Down to about 13 dB under its mean, or to half of a weak one.
  Columns skirts;       ///< As far as boxes have fired on its skirts. Empty if none has.
  double energy = 0;    ///< Its core's excess over the noise, in a frame that it is on in.
  double weight = 0;    ///< The frames behind that mean.
  double base = 1;      ///< The mean power of a cell with it off. Over 1 on top of another signal.
  double pedestal = 0;  ///< What a stronger one's skirt adds to that.
  double skirt = 0;     ///< That skirt's level before it began, if it was found against that.
  double width = 1;     ///< In bins, of a flat band that is as concentrated as it is.
  float peak = 0;       ///< Its strongest cell.
  double skirt_peak =
      0;  ///< The most that a box on its skirts has had, times its distance squared.
  float noise = INFINITY;   ///< Absolute, in a cell of its quietest frame of late.
  int moves = 0;            ///< How often it has crept over the edge of its core.
  std::int64_t fitted = 0;  ///< Its length when it was last fitted.
  Walk walk;
  bool advanced = false;  ///< Through the latest frames.
  bool closed = false;    ///< It is kept only for what it explains.
  bool clipped = false;
  bool may_be_tone = false;  ///< Its neighbours take turns, though perhaps by chance.
  /// Up to this frame it counts as another's harmonic, which is slow to find out again.
  mutable std::int64_t harmonic_until = 0;
  mutable bool is_copy = false;

  std::uint64_t id = 0;                      ///< 0 until its first report.
  std::optional<std::int64_t> first_sample;  ///< Known once the first frames are summed.
  std::int64_t summed = 0;                   ///< The frames before this are in a tally.
  std::int64_t counted = 0;                  ///< And in the occupancy.
  std::int64_t last_sample = 0;
  std::int64_t last_sample_for = -1;  ///< The end of the span that it was found for.
  Tally tally;
  std::shared_ptr<const Detection> reported;  ///< The latest that it was heard in.
  /// Shared by the tones of a sender that hops, or by a carrier and its sidebands. It gathers their
  /// tallies, and is reported for them.
  std::shared_ptr<Track> whole;

  /// Leaves it without a core, to be erased.
  void drop() {
    *this = {};
    closed = walk.ended = true;
  }
  [[nodiscard]] double off() const { return base + pedestal; }
  [[nodiscard]] bool is_line() const { return core.size() <= 2 * kTileColumns; }
  /// A short stay of such a tone may fire no box.
  [[nodiscard]] bool is_faint_line() const { return is_line() && peak < 100; }
  [[nodiscard]] bool is_near(const Track& other) const {
    return core.gap_to(other.core) <= std::min(core.size(), other.core.size());
  }
  /// A cell's mean excess.
  [[nodiscard]] double density() const { return energy / core.size(); }
  [[nodiscard]] Columns with_skirts() const {
    return skirts.size() > 0 ? core.joined(skirts) : core;
  }
  /// Where it hides a faint signal: the foot of its slope adds up in a long box.
  [[nodiscard]] Columns shadow() const {
    return with_skirts().joined(core.padded(density() > kStrong ? core.size() / 6 : 0));
  }
  /// The most that a cell may have at some distance from its middle. The skirts of a signal that is
  /// keyed hard fall as 1 / f², from a level that its width sets.
  [[nodiscard]] double skirt_at(double distance) const {
    return energy * std::max(core.size(), 4) / (8 * distance * distance);
  }
  /// Takes a band for part of its skirts, where a box has had this `mean`.
  void add_skirt(Columns band, double mean) {
    skirts = with_skirts().joined(band);
    const double apart = band.middle() - core.middle();
    skirt_peak = std::max(skirt_peak, std::min(mean * apart * apart, kOnTop * skirt_at(1)));
  }
  /// It may yet turn out to be on in the frames that it has not been followed through.
  [[nodiscard]] bool is_on_in(Frames frames) const {
    return frames.high > span.low && (frames.low < span.high || !(advanced || walk.ended));
  }
};

}  // namespace chirpd::dsp::burst
