#include "dsp/detectors/burst/senders.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "dsp/detectors/burst/cuts.hpp"

namespace chirpd::dsp::burst {
namespace {

constexpr std::size_t kMostParts = 64;
/// Logarithms of odds. A cut of two tones needs the last, and one of ever more nears the second.
/// The first is enough where the two sides are all that a hop leads one to expect.
constexpr double kLikely = 2;
constexpr double kMember = 3;
constexpr double kCertain = 9;

bool is_alike(const Track& a, const Track& b) {
  // One that holds several tones has the power of them all. The floor may differ by the receiver's
  // gain, or by noise alone.
  return are_within(4, a.energy, b.energy) || are_within(4, a.peak, b.peak) ||
         are_within(4, a.peak * a.noise, b.peak * b.noise);
}

bool is_same_tone(const Track& a, const Track& b) {
  const auto [narrower, wider] = std::minmax({a.core.size(), b.core.size()});
  // A tone's clicks may widen its core at will.
  const bool found_twice = a.span.overlaps(b.span) && are_within(1.5, a.energy, b.energy) &&
                           are_within(1.5, a.peak, b.peak);
  return -2 * a.core.gap_to(b.core) >= narrower && (wider <= 4 * narrower + 4 || found_twice);
}

bool have_one_whole(const Track& a, const Track& b) { return a.whole && a.whole == b.whole; }

Frames extent_of(const Track& track) { return track.whole ? track.whole->span : track.span; }

/// The share of the steps of a tone of this `level` that is not noise.
double above_noise(double level) { return level / (level + 20); }

/// Whether a test holds for some track of each side.
bool any_tracks(const Sides& sides, auto test) {
  for (const Part* one : sides.first) {
    for (const Part* other : sides.second) {
      for (const Track* a : one->tracks) {
        if (std::ranges::any_of(other->tracks, [&](const Track* b) { return test(*a, *b); }))
          return true;
      }
    }
  }
  return false;
}

double tracks_in(const Parts& parts) {
  double count = 0;
  for (const Part* part : parts) count += static_cast<double>(part->tracks.size());
  return count;
}

class Finder {
 public:
  Finder(std::span<Track* const> due, Tracks& tracks, const Spectrogram& map, const Fitter& fitter,
         std::int64_t horizon)
      : due_(due),
        tracks_(tracks),
        map_(map),
        fitter_(fitter),
        window_(Frames{horizon - Keying::kFrames, horizon}.within(map.frames)) {}

  std::vector<Sender> senders() {
    for (const Track* track : due_) {
      const auto holds = [&](const Part& part) {
        return std::ranges::count(part.tracks, track) > 0;
      };
      if (std::ranges::any_of(parts_, holds) || !has_partner(*track) || is_carrier(*track))
        continue;
      const Parts parts = parts_like(*track);
      double squares = 0;
      for (const Part* part : parts) squares += part->keying.squares();
      // Of two packets that follow each other, half of the steps cancel.
      const bool cancel = 2 * total_of(parts).squares() < squares;
      for (const Part* part : parts) {
        for (Track* each : part->tracks) each->may_be_tone = cancel;
      }
      sort_out(parts);
    }
    return found_;
  }

 private:
  /// A faint one cannot be seen to be.
  [[nodiscard]] bool is_steady(const Track& track) const {
    const Frames frames = track.span.padded(-2).within(window_).last(kEpochFrames);
    const Columns band = track.core.padded(2).within(map_.columns());
    const double leeway = track.is_faint_line() ? 0 : 0.3 + 5 / std::sqrt(track.energy);
    for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
      if (std::abs(map_.excess(frame, band).sum / track.energy - 1) > leeway) return false;
    }
    return track.span.size() > 2 * kHopFrames;
  }

  /// A faint line that varies no more than noise makes it, all through the window, takes turns with
  /// nothing. Among many of them, some would seem to by chance.
  [[nodiscard]] bool is_carrier(const Track& track) const {
    if (track.whole || !track.is_faint_line() || track.span.low > window_.low + kHopFrames ||
        track.walk.ended)
      return false;
    double sum = 0;
    double squares = 0;
    for (std::int64_t frame = window_.low; frame < window_.high; ++frame) {
      const double own = map_.excess(frame, track.core).sum;
      sum += own;
      squares += own * own;
    }
    const auto frames = static_cast<double>(window_.size());
    const double mean = sum / frames;
    // A Hann window leaves 1 / 1.94 of the samples independent.
    const double chance = 1.94 * (2 * mean + track.core.size()) / map_.channels;
    return squares / frames - mean * mean < chance * (1 + 4 * std::sqrt(2 / frames));
  }

  /// How far a tone may lie from the rest of its sender. A faint one is not always seen.
  [[nodiscard]] std::int64_t reach(const Track& track) const {
    return track.is_faint_line() ? std::llround(fitter_.max_gap(track)) + kHopFrames : kHopFrames;
  }

  /// Whether it rises there, for a `sign` of 1, or falls.
  [[nodiscard]] bool switches_at(const Track& track, std::int64_t frame, int sign) const {
    const double rise = map_.mean_excess({frame, frame + 2}, track.core) -
                        map_.mean_excess({frame - 2, frame}, track.core);
    return 3 * sign * rise > track.density();
  }

  /// Most tracks have none, which spares measuring them.
  [[nodiscard]] bool has_partner(const Track& track) const {
    if (!track.span.overlaps(window_)) return false;
    bool overlapped = false;
    for (const Track& other : tracks_) {
      if (&other == &track || other.closed || have_one_whole(track, other) ||
          extent_of(other).gap_to(track.span) > reach(track) || !is_alike(track, other))
        continue;
      if (other.span.gap_to(track.span) >= -kHopFrames || track.whole || other.whole ||
          switches_at(other, track.span.low, -1) || switches_at(other, track.span.high, 1))
        return true;
      overlapped = true;
    }
    return overlapped && !is_steady(track);
  }

  /// Each cell once. A faint line is read throughout, since a short stay of it may fire no box.
  void measure(Part& part, const std::vector<const Track*>& all, const Track& first) const {
    using Box = Keying::Box;
    std::vector<Box> boxes;
    for (const Track* track : part.tracks) {
      Box box{window_, track->core, track->base, track};
      if (!track->is_faint_line()) {
        box.frames = track->span.padded(kHopFrames);
        box.band = track->core.padded(1).within(map_.columns());
      }
      const auto is_taken_in = [&](const Box& other) {
        if (!other.frames.overlaps(box.frames) || other.band.gap_to(box.band) > -2) return false;
        box = {box.frames.joined(other.frames), box.band.joined(other.band),
               std::min(box.base, other.base),
               other.strongest->peak > box.strongest->peak ? other.strongest : box.strongest};
        return true;
      };
      while (std::erase_if(boxes, is_taken_in) > 0) {
      }
      boxes.push_back(box);
    }
    std::vector<const Track*> others;
    for (const Box& box : boxes) {
      others.clear();
      std::ranges::copy_if(all, std::back_inserter(others), [&](const Track* other) {
        return other->core.gap_to(box.band) < -1 &&
               (other->core.size() < box.band.size() || box.frames == window_) &&
               std::ranges::count(part.tracks, other) == 0;
      });
      part.keying.add(map_, window_, box, others, first);
    }
  }

  /// Measures those of about its level, from the nearest on.
  Parts parts_like(const Track& first) {
    std::vector<Track*> left;
    for (Track& track : tracks_) {
      if (track.core.size() > 0 && track.span.overlaps(window_) &&
          (!track.closed || track.whole || track.is_faint_line() ||
           track.span.gap_to(first.span) <= kHopFrames))
        left.push_back(&track);
    }
    std::vector<const Track*> wholes{first.whole.get()};
    for (const Track* track : left) {
      if (track->whole && is_alike(*track, first)) wholes.push_back(track->whole.get());
    }
    std::erase_if(left, [&](const Track* track) {
      return track->whole ? std::ranges::count(wholes, track->whole.get()) == 0
                          : !is_alike(*track, first) || is_carrier(*track);
    });
    std::ranges::sort(left, std::greater(), [&](const Track* track) {
      return std::pair(track != &first, track->core.gap_to(first.core));
    });
    const std::vector<const Track*> all(left.begin(), left.end());
    Parts parts;
    while (!left.empty() && parts.size() < kMostParts) {
      Part& part = parts_.emplace_back();
      part.tracks = {left.back()};
      left.pop_back();
      for (std::size_t i = 0; i < part.tracks.size(); ++i) {
        const Track& known = *part.tracks[i];
        if (std::ranges::count(due_, &known) > 0) {
          part.due = true;
          part.ended = part.ended || known.walk.ended || window_.high == map_.frames.high;
        }
        std::erase_if(left, [&](Track* track) {
          if (!have_one_whole(*track, known) && !is_same_tone(*track, known)) return false;
          part.tracks.push_back(track);
          return true;
        });
      }
      measure(part, all, first);
      parts.push_back(&part);
    }
    return parts;
  }

  /// Whether one hop is enough: between plain tones of equal power, or tones that lie close.
  [[nodiscard]] bool is_likely_hop(const Sides& sides, const Keying& a, const Keying& b) const {
    // Until one has ended, there is time for more.
    if (std::ranges::none_of(sides.first, &Part::ended) &&
        std::ranges::none_of(sides.second, &Part::ended))
      return false;
    const double fewest = std::min(a.frames_on(), b.frames_on());
    const double level = std::min(a.level(), b.level());
    // A tone of a frame or two does not show its whole power.
    const double factor = (fewest > 2 ? 1.4 : 2.8) * (1 + 5 / std::sqrt(fewest * level));
    const bool is_keyed_otherwise =
        tracks_in(sides.first) + tracks_in(sides.second) == 2 &&
        -5 * dot(a.steps, b.steps) < above_noise(level / 5) * std::max(a.squares(), b.squares());
    const auto is_free_line = [&](const Track& track) {
      return track.is_line() && !map_.is_central(track.core);
    };
    return (a.is_plain() && b.is_plain() && are_within(factor, a.level(), b.level()) &&
            !is_keyed_otherwise) ||
           any_tracks(sides, [&](const Track& x, const Track& y) {
             return x.is_near(y) && is_free_line(x) && is_free_line(y);
           });
  }

  /// By how much the evidence for a cut's sides being one sender exceeds what that takes.
  [[nodiscard]] double margin(const Sides& sides, const Keying& a, const Keying& b) const {
    const double cancelled = -dot(a.steps, b.steps) / std::min(a.squares(), b.squares());
    // Beside many stays of a sender, one more is likelier its own than a stranger's.
    const double stays = tracks_in(sides.first) / tracks_in(sides.second);
    const double frames = a.frames_on() / b.frames_on();
    if (cancelled > 0.5 && are_within(4, a.level(), b.level()) &&
        (std::min(stays, frames) >= 6 || 6 * std::max(stays, frames) <= 1))
      return 0;
    const double evidence = opposition(a, b);
    if (evidence < kLikely) return evidence - kCertain;
    const bool take_turns = dot(a.powers, b.powers) / (a.level() * b.level()) <
                            0.3 + 0.2 * std::min(a.frames_on(), b.frames_on());
    if (take_turns && is_likely_hop(sides, a, b)) return evidence - kLikely;
    // Senders that are keyed at like rates cancel in part, by more than chance. One sender's steps
    // cancel whole, but for the noise in them.
    if (!take_turns && cancelled < 0.6 * above_noise(std::min(a.level(), b.level())))
      return cancelled - 1;
    // A common start is evidence too. A converter that clips holds the sum of any senders steady.
    const bool start_together = any_tracks(sides, [&](const Track& x, const Track& y) {
      return static_cast<double>(std::abs(x.span.low - y.span.low)) <=
             2 + std::min(fitter_.max_gap(x), fitter_.max_gap(y));
    });
    if (!take_turns && !start_together &&
        any_tracks(sides, [](const Track& x, const Track& y) { return x.clipped && y.clipped; }))
      return -1;
    const auto others = static_cast<double>(sides.first.size() + sides.second.size() - 1);
    return evidence - kMember - (kCertain - kMember) / (start_together ? 1.5 : 1) / others;
  }

  /// Cuts a set where it is weak, until only senders are left.
  void sort_out(const Parts& parts) {
    if (std::ranges::none_of(parts, &Part::due)) return;
    const Keying total = total_of(parts);
    std::optional<Sides> cut;
    bool is_free = false;  // Nothing speaks for the cut's sides being one.
    const auto weigh = [&](const Sides& sides) {
      const Keying first = total_of(sides.first);
      const double left = margin(sides, first, Keying(total) -= first);
      if (left >= 0 || (cut && left > kLikely - kCertain && (is_free || sides.first.size() == 1)))
        return;
      cut = sides;
      is_free = left <= kLikely - kCertain;
    };
    // A stranger's steps drown the evidence for the rest, so those that add the most go first.
    std::vector<std::pair<double, const Part*>> added;
    for (const Part* part : parts) {
      const Keying::Series& steps = part->keying.steps;
      added.emplace_back(2 * dot(steps, total.steps) - dot(steps, steps), part);
    }
    std::ranges::sort(added, std::greater(), [](const auto& each) { return each.first; });
    for (std::size_t i = parts.size() > 2 ? 0 : 1; i < parts.size() && !is_free; ++i) {
      Sides sides{{added[i].second}, parts};
      std::erase(sides.second, added[i].second);
      weigh(sides);
    }
    // Among senders that hop on one clock, no single tone is opposed to the rest.
    if (parts.size() >= 4 && (!is_free || !is_stranger(*cut->first[0], cut->second)))
      weigh(weakest_cut(parts, map_.columns().size()));
    if (!cut) return keep(parts);
    sort_out(cut->first);
    sort_out(cut->second);
  }

  /// The rest of the tracks can wait for more evidence.
  void keep(const Parts& parts) {
    Sender left;
    for (const Part* part : parts)
      left.insert(left.end(), part->tracks.begin(), part->tracks.end());
    if (parts.size() == 1 && std::ranges::none_of(left, [](const Track* track) {
          return track->whole && !track->closed;
        }))
      return;
    std::int64_t needed = 0;
    for (const Track* track : due_) needed = std::max(needed, track->span.high + reach(*track));
    std::erase_if(left,
                  [&](const Track* track) { return track->span.low > needed && !track->whole; });
    // A tone may be used again by a later transmission.
    std::ranges::sort(left, {}, [](const Track* track) { return extent_of(*track).low; });
    std::int64_t end = -kMaxSampleIndex;
    for (Track* track : left) {
      if (extent_of(*track).low > end + reach(*track)) found_.emplace_back();
      end = std::max(end, extent_of(*track).high);
      if (!track->closed) found_.back().push_back(track);
    }
  }

  std::span<Track* const> due_;
  Tracks& tracks_;
  const Spectrogram& map_;
  const Fitter& fitter_;
  Frames window_;
  std::deque<Part> parts_;
  std::vector<Sender> found_;
};

}  // namespace

std::vector<Sender> senders_of(std::span<Track* const> due, Tracks& tracks, const Spectrogram& map,
                               const Fitter& fitter, std::int64_t horizon) {
  if (due.empty()) return {};
  return Finder(due, tracks, map, fitter, horizon).senders();
}

}  // namespace chirpd::dsp::burst
