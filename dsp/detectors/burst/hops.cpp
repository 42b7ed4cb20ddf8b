#include "dsp/detectors/burst/hops.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace chirpd::dsp::burst {
namespace {

constexpr int kWindowFrames = 4 * kEpochFrames;
/// Of a cell's amplitude, in noise.
constexpr double kDeviation = 0.7;
/// This and the next two are logarithms of odds: against a tone's starting or stopping in a frame,
constexpr double kSwitchCost = 2.5;
/// and those that join plain tones of equal power, and any others.
constexpr double kLikely = 2.5;
constexpr double kCertain = 9;
/// The share of a sender's hops at which both tones are seen.
constexpr double kSeenShare = 0.85;

/// In frames and their fractions.
using Spell = Range<double>;

/// When a track is on, and how strongly.
struct Keying {
  std::vector<Spell> spells;
  double contrast = 0;  ///< Its amplitude over that of noise.
  double power = 0;
  double frames = 0;  ///< That it is on in.
  bool plain = false;
  std::optional<double> evidence;
};

bool is_modulated(const Track& track) { return !track.whole && track.width > 4; }
bool is_packet(const Track& track) {
  return is_modulated(track) && track.span.size() > kEpochFrames;
}

/// Viterbi's best path through the states off and on, from how much likelier each frame is on.
std::vector<Spell> spells_of(const std::vector<double>& scores, Frames frames) {
  std::vector<double> lead(scores.size());
  double latest = 0;
  for (std::size_t i = 0; i < scores.size(); ++i)
    lead[i] = latest = std::clamp(latest, -kSwitchCost, kSwitchCost) + scores[i];
  std::vector<Spell> spells;
  bool on = latest > 0;
  if (on) spells.push_back({-HUGE_VAL, HUGE_VAL});
  for (std::size_t i = scores.size() - 1; i-- > 0;) {
    if ((on ? -lead[i] : lead[i]) <= kSwitchCost) continue;
    const double time = static_cast<double>(frames.low) + static_cast<double>(i) +
                        scores[i] / (scores[i] - scores[i + 1]);
    if (on)
      spells.back().low = time;
    else
      spells.push_back({-HUGE_VAL, time});
    on = !on;
  }
  return spells;
}

Keying keying_of(const Track& track, const Spectrogram& map, Frames window) {
  const Frames frames = track.span.padded(2).within(window);
  map.prefetch(frames, track.core);
  // A strong one's clicks lift the level that a frame's cells are divided by.
  const auto lift = [&](std::int64_t frame) {
    return std::clamp(map.noise(frame, track.core) / track.noise, 1.0F, 1 + track.peak / 256);
  };
  std::vector<double> heights;
  heights.reserve(frames.size());
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame)
    heights.push_back(std::sqrt(lift(frame) * map.excess(frame, track.core).peak));
  const double off =
      std::sqrt(track.off() * (1 + 0.8 * std::log(track.core.size()) / map.channels));
  Keying keying;
  double level = std::ranges::max(heights);
  for (int round = 0; round < 3; ++round) {
    double sum = 0;
    double weight = 0;
    for (const double height : heights) {
      const double share = std::max(2 * height - level - off, 0.0);
      sum += std::min(share, 0.4 * level) * height;
      weight += std::min(share, 0.4 * level);
    }
    level = weight > 0 ? sum / weight : 0;
  }
  keying.contrast = level - off;
  if (keying.contrast < kDeviation) return keying;

  // A frame that holds a hop has any share of the level.
  const double slope = keying.contrast / (kDeviation * kDeviation + 0.015 * level * level);
  const double half = std::hypot(level / 2, off);
  std::vector<double> scores = heights;
  for (double& score : scores) score = slope * (score - half);
  if (frames.low > window.low) scores.front() = std::min(scores.front(), -2 * kSwitchCost);
  if (frames.high < window.high) scores.back() = std::min(scores.back(), -2 * kSwitchCost);
  keying.spells = spells_of(scores, frames);

  double whole = 0;
  const Columns band = track.core.padded(2).within(map.columns());
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    if (heights[frame - frames.low] < std::max(half, 0.85 * level - 2 * kDeviation)) continue;
    const int top = map.top(frame, track.core);
    keying.power += lift(frame) * map.excess(frame, Columns{top - 2, top + 3}.within(band)).sum;
    whole += lift(frame) * map.excess(frame, band).sum;
    keying.frames += 1;
  }
  keying.plain =
      track.whole || (!is_packet(track) &&
                      keying.power + 2 * std::sqrt(keying.frames * band.size()) > 0.84 * whole);
  keying.power /= keying.frames;
  return keying;
}

/// The lines of a window, which are measured when they are first needed.
class Lines {
 public:
  Lines(Tracks& tracks, const Spectrogram& map, Frames window) : map_(map), window_(window) {
    for (Track& track : tracks) {
      if (track.is_line() && track.span.overlaps(window)) lines_.push_back({&track, {}});
    }
  }

  Hops hops() {
    Hops found;
    for (auto a = lines_.begin(); a != lines_.end(); ++a) {
      for (auto b = lines_.begin(); b != a && !a->track->closed; ++b) {
        if (is_news(*a->track, *b->track) && is_hop(*a, *b) && !has_rival(*a, *b) &&
            !has_rival(*b, *a))
          found.emplace_back(a->track, b->track);
      }
    }
    return found;
  }

 private:
  struct Line {
    Track* track;
    std::optional<Keying> keying;
  };

  Keying& keying(Line& line) const {
    if (!line.keying) line.keying = keying_of(*line.track, map_, window_);
    return *line.keying;
  }

  /// The floor may differ by the receiver's gain, or by noise alone.
  static bool are_alike(const Track& a, const Track& b) {
    return are_within(4, a.peak, b.peak) || are_within(4, a.peak * a.noise, b.peak * b.noise);
  }

  /// Whether one has lately started or stopped beside the other, with which it is not yet joined.
  [[nodiscard]] bool is_news(const Track& a, const Track& b) const {
    if (b.closed || !are_alike(a, b) || (a.whole && a.whole == b.whole && !a.is_near(b)))
      return false;
    if (is_modulated(a) && is_modulated(b) && (is_packet(a) || is_packet(b)) && !a.is_near(b))
      return false;
    const Frames shared{std::max(a.span.low, b.span.low), std::min(a.span.high, b.span.high)};
    const Frames lately = window_.last(2L * kEpochFrames + kHopFrames).padded(-kHopFrames + 1);
    return shared.size() >= -kHopFrames && (lately.holds(shared.low) || lately.holds(shared.high));
  }

  /// How far apart the times of one hop may be read. Several hops within a frame blur each other.
  static double tolerance(const Keying& tone, Spell spell) {
    const double blur = kDeviation / tone.contrast;
    return (spell.size() < 2.5 ? 0.7 : 0.45) + 3 * blur + 16 * blur * blur;
  }

  /// Beyond what the blur of a hop explains.
  double frames_together(Line& a, Line& b) const {
    const Keying& one = keying(a);
    double together = 0;
    const Spell bounds{static_cast<double>(window_.low), static_cast<double>(window_.high)};
    for (const Spell own : one.spells) {
      for (const Spell spell : keying(b).spells)
        together += std::max(-spell.gap_to(own.within(bounds)) - tolerance(one, own), 0.0);
    }
    return together;
  }

  /// A few frames show that of most pairs, and spare measuring them.
  [[nodiscard]] bool are_plainly_together(const Track& a, const Track& b) const {
    constexpr int kProbes = 6;
    const Frames shared = a.span.within(b.span).padded(-1).within(window_);
    int together = 0;
    for (int probe = 0; probe < kProbes && shared.size() >= kProbes; ++probe) {
      const auto is_on = [&,
                          frame = shared.low + probe * shared.size() / kProbes](const Track& each) {
        return map_.excess(frame, each.core).peak > kStrong + each.peak / 8;
      };
      together += is_on(a) && is_on(b) ? 1 : 0;
    }
    return together >= kProbes - 1;
  }

  /// Of about one level, and hardly ever on together.
  bool take_turns(Line& a, Line& b) const {
    if (&a == &b || !are_alike(*a.track, *b.track) || are_plainly_together(*a.track, *b.track))
      return false;
    return 5 * frames_together(a, b) < std::min(keying(a).frames, keying(b).frames);
  }

  /// Of tones that shift together, each goes on in the nearest. So this is one that is on when
  /// `partner` is, and lies nearer to `line`.
  bool has_rival(const Line& line, Line& partner) {
    const auto apart = [&](const Line& each) { return each.track->core.gap_to(line.track->core); };
    return std::ranges::any_of(lines_, [&](Line& other) {
      return &other != &line && apart(other) < apart(partner) &&
             are_alike(*other.track, *partner.track) && !other.track->is_near(*partner.track) &&
             other.track->span.within(partner.track->span.padded(kHopFrames)) ==
                 other.track->span &&
             3 * frames_together(other, partner) >
                 std::max(keying(other).frames, keying(partner).frames);
    });
  }

  /// How many of a tone's starts and stops meet an end of one of the `spells`.
  static int meetings(const Keying& tone, Spell own, const std::vector<Spell>& spells) {
    const auto meets = [&](double time, double Spell::*end) {
      return std::ranges::any_of(
          spells, [&](Spell spell) { return std::abs(spell.*end - time) < tolerance(tone, own); });
    };
    return (meets(own.low, &Spell::high) ? 1 : 0) + (meets(own.high, &Spell::low) ? 1 : 0);
  }

  /// That a tone fills the silences of the rest, against its doing so by chance.
  double evidence(Line& line) {
    Keying& tone = keying(line);
    if (tone.evidence) return *tone.evidence;
    std::vector<Spell> all;
    for (Line& other : lines_) {
      if (take_turns(line, other))
        all.insert(all.end(), keying(other).spells.begin(), keying(other).spells.end());
    }
    std::ranges::sort(all, {}, &Spell::low);
    std::vector<Spell> rest;
    for (const Spell spell : all) {
      if (rest.empty() || rest.back().gap_to(spell) > tolerance(tone, {0, HUGE_VAL}))
        rest.push_back(spell);
      rest.back() = rest.back().joined(spell);
    }
    const double rate = std::max(static_cast<double>(rest.size()) - 1, 1.0) / kWindowFrames;
    double sum = 0;
    int missed = 0;
    for (const Spell own : tone.spells) {
      const double chance = std::min(2 * tolerance(tone, own) * rate, kSeenShare);
      const int met = meetings(tone, own, rest);
      sum += met * std::log(kSeenShare / chance);
      // The sender's own first start and last stop are free.
      for (int end = (std::isfinite(own.low) ? 1 : 0) + (std::isfinite(own.high) ? 1 : 0);
           end > met; --end)
        sum += missed++ == 0 ? 0 : std::log((1 - kSeenShare) / (1 - chance));
    }
    return tone.evidence.emplace(sum);
  }

  bool is_hop(Line& a, Line& b) {
    if (!take_turns(a, b)) return false;
    const Keying& one = keying(a);
    const Keying& other = keying(b);
    if (std::ranges::none_of(one.spells,
                             [&](Spell own) { return meetings(one, own, other.spells) > 0; }))
      return false;
    // A tone of a frame or two does not show its whole power.
    const double fewest = std::min(one.frames, other.frames);
    const double factor =
        (fewest > 2 ? 1.4 : 2.8) *
        (1 + 7 * kDeviation / std::sqrt(fewest * std::min(one.power, other.power)));
    const bool equal = are_within(factor, one.power, other.power) ||
                       are_within(factor, one.power * a.track->noise, other.power * b.track->noise);
    const bool is_first = fewest <= 2 && !a.track->whole && !b.track->whole;
    const double needed = a.track->is_near(*b.track)          ? kLikely
                          : equal && one.plain && other.plain ? (is_first ? 2 : 1) * kLikely
                                                              : kCertain;
    return std::min(evidence(a), evidence(b)) > needed;
  }

  const Spectrogram& map_;
  Frames window_;
  std::vector<Line> lines_;
};

}  // namespace

Hops hops_among(Tracks& tracks, const Spectrogram& map, std::int64_t horizon) {
  return Lines(tracks, map, Frames{horizon - kWindowFrames, horizon}.within(map.frames)).hops();
}

}  // namespace chirpd::dsp::burst
