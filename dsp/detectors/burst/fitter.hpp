#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

using Tracks = std::deque<Track>;

/// The lowest mean excess between `band` and a strong track's core, in up to six parts of which the
/// nearest `parts` are read. A skirt falls all the way, so it adds no more than that to `band`.
[[nodiscard]] double skirt_towards(const Spectrogram& map, Frames frames, Columns band,
                                   const Track& strong, int parts = 6);

/// The stronger tracks that hide part of one track's band, or whose skirts lie under it.
class Covers {
 public:
  void find(const Spectrogram& map, const Tracks& tracks, const Track& own, Frames frames);
  /// The mean excess that skirts add to its cells.
  [[nodiscard]] double skirt_in(Frames frames) const;
  [[nodiscard]] bool any_in(Frames frames) const {
    return std::ranges::any_of(covers_,
                               [&](const Cover& cover) { return cover.span.overlaps(frames); });
  }

  /// Calls `visit(part)` for the parts of `band` that are free in a frame. False, with no call, if
  /// less than half of the track's `core` is.
  template <class Visit>
  bool each_free(std::int64_t frame, Columns core, Columns band, Visit visit) const {
    int hidden = 0;
    for (const Cover& cover : covers_)
      hidden += cover.span.holds(frame) ? std::max(-cover.band.gap_to(core), 0) : 0;
    if (2 * hidden > core.size()) return false;
    for (const Cover& cover : covers_) {
      if (!cover.span.holds(frame) || !cover.band.overlaps(band)) continue;
      if (cover.band.low > band.low) visit(Columns{band.low, cover.band.low});
      band.low = std::min(cover.band.high, band.high);
    }
    visit(band);
    return true;
  }

 private:
  struct Cover {
    Frames span;
    Columns band;  ///< Empty for a skirt that does not hide it.
    double skirt = 0;
  };
  std::vector<Cover> covers_;  ///< From the lowest up.
};

/// Finds the box that a transmission fills. Each frame, and each column, scores the logarithm of
/// how much likelier its power is with the signal on than off, and the box reaches as far as that
/// adds up: Page's CUSUM test.
class Fitter {
 public:
  /// Keeps the references. Without `max_gap` in frames, each track has its own.
  Fitter(const Spectrogram& map, const Tracks& tracks, std::optional<double> max_gap)
      : map_(map), tracks_(tracks), max_gap_(max_gap) {}

  /// Fits the track afresh, from its box and its peak as they stand, and follows it to `horizon`.
  void fit(Track& track, std::int64_t horizon);
  void follow(Track& track, std::int64_t horizon);
  /// Takes the best part of its span, and measures it there.
  void trim(Track& track);
  /// Lets a lasting signal forget the band and the peak of what once passed over it.
  void tighten(Track& track) const;

  [[nodiscard]] double base_of(const Track& track) const;
  /// The longest silence within it, in frames.
  [[nodiscard]] double max_gap(const Track& track) const;
  /// How unsure its ends are, in frames.
  [[nodiscard]] std::int64_t slack(const Track& track) const;

 private:
  struct Score;
  [[nodiscard]] Score frame_score(const Track& track, double density) const;
  [[nodiscard]] std::optional<Spectrogram::Excess> excess(const Track& track,
                                                          std::int64_t frame) const;
  [[nodiscard]] bool is_lost(const Track& track, double hidden, double heard) const;
  [[nodiscard]] bool is_another(const Track& track, Frames frames) const;
  [[nodiscard]] bool is_only_offset(const Track& track, std::int64_t frame) const;
  void set_base(Track& track, Frames frames);
  void trim_span(Track& track) const;
  void walk(Track& track, Walk& state, int direction, std::int64_t limit, bool may_move);
  [[nodiscard]] double follow_move(Track& track, std::int64_t frame, int direction,
                                   Spectrogram::Excess inside, double lift) const;
  [[nodiscard]] std::int64_t earliest(const Track& track) const;
  [[nodiscard]] float column_mean(int column);
  void fit_band(Track& track, Frames frames);
  void widen_speckle(Track& track);
  [[nodiscard]] int grow(const Track& track, const Score& score, int direction);

  const Spectrogram& map_;
  const Tracks& tracks_;
  std::optional<double> max_gap_;
  Covers covers_;
  // The means of columns over some frames, made a block at a time as they are needed.
  Frames averaged_;
  std::vector<float> means_;
  std::vector<bool> has_block_;
  std::vector<const Track*> owners_;  ///< The tracks beside it in those frames.
};

}  // namespace chirpd::dsp::burst
