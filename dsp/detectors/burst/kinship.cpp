#include "dsp/detectors/burst/kinship.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

/// A click shows in at most this many frames.
constexpr int kBriefFrames = 3;
/// A part with less of a transmission's power is outside the band that holds 99% of it.
constexpr double kLeastPart = 0.01;
/// An image is at least this far under its signal: I and Q would have to differ by 20 degrees.
constexpr double kImageShare = 0.03;
/// Harmonics and intermodulation are this far under it, unless the converter clips.
constexpr double kSpurShare = 0.003;
constexpr double kClippedSpurShare = 0.3;

double lesser_share(double a, double b) { return std::min(a, b) / std::max(a, b); }

}  // namespace

std::int64_t Kinship::slack(const Track& a, const Track& b) const {
  return std::max(fitter_.slack(a), fitter_.slack(b));
}

/// That both were on before the samples began says nothing.
bool Kinship::start_together(const Track& a, const Track& b) const {
  return std::abs(a.span.low - b.span.low) <= slack(a, b) && std::max(a.span.low, b.span.low) > 1;
}

bool Kinship::end_together(const Track& a, const Track& b) const {
  return std::abs(a.span.high - b.span.high) <= slack(a, b);
}

/// The tones of frequency-shift keying: whatever one of them lacks, the other has.
bool Kinship::take_turns(const Track& a, const Track& b) const {
  const Frames frames = a.span.within(b.span).padded(-1).last(kLongestBox / 2).within(map_.frames);
  if (frames.size() < 12) return false;
  double sums[2] = {};
  double squares[2] = {};
  double products = 0;
  int turns = 0;
  bool leads = false;
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    const double x = map_.excess(frame, a.core).sum;
    const double y = map_.excess(frame, b.core).sum;
    sums[0] += x;
    sums[1] += y;
    squares[0] += x * x;
    squares[1] += y * y;
    products += x * y;
    const bool ahead = x * b.energy > y * a.energy;
    turns += std::exchange(leads, ahead) != ahead ? 1 : 0;
  }
  const auto count = static_cast<double>(frames.size());
  const double covariance = products - sums[0] * sums[1] / count;
  const double variances =
      (squares[0] - sums[0] * sums[0] / count) * (squares[1] - sums[1] * sums[1] / count);
  // One that follows the other, once, is another transmission.
  return turns >= 5 &&
         covariance < -std::min(0.9, 0.3 + 3 / std::sqrt(count)) * std::sqrt(variances);
}

/// A tone that hops is on nowhere else meanwhile.
bool Kinship::is_hop(const Track& hop, const Track& rest) const {
  const Columns both = hop.core.joined(rest.core);
  return hop.walk.ended && std::min(hop.span.size(), rest.span.size()) > kBriefFrames &&
         hop.span.size() <= kEpochFrames / 2 && std::max(hop.width, rest.width) <= 24 &&
         hop.density() > kStrong &&
         map_.mean_excess(hop.span.padded(-1), both) * both.size() <
             1.3 * std::max(hop.energy, rest.energy);
}

bool Kinship::are_one(const Track& a, const Track& b) const {
  const int apart = a.core.gap_to(b.core);
  const auto between = static_cast<double>(a.span.gap_to(b.span));
  const double share = lesser_share(a.energy, b.energy);
  const double gap = std::min(fitter_.max_gap(a), fitter_.max_gap(b));
  if (between > gap) return false;
  const int narrower = std::min(a.core.size(), b.core.size());
  const int wider = std::max(a.core.size(), b.core.size());
  const double likeness = lesser_share(a.density(), b.density());
  const Track& shorter = a.span.size() < b.span.size() ? a : b;
  const Track& longer = &shorter == &a ? b : a;
  // What comes and goes does not make a lasting signal much wider.
  const bool fits = 3 * shorter.span.size() >= longer.span.size() ||
                    2 * a.core.joined(b.core).size() <= 3 * longer.core.size() + 4;
  // The same band, found twice.
  if (fits && -2 * apart > narrower && (share > 0.25 || (4 * narrower >= wider && likeness > 0.2)))
    return true;
  // A sweep that goes on where it seemed to stop, or that fades as it leaves its core.
  if (apart <= 2 && between <= 0 && longer.moves + shorter.moves > 0 &&
      lesser_share(a.peak, b.peak) > 0.1 &&
      (between >= -kBriefFrames || (shorter.span.size() <= kBriefFrames + 1 && end_together(a, b))))
    return true;
  if (between <= 0 && apart <= narrower && share > 0.4 && (is_hop(a, b) || is_hop(b, a)))
    return true;
  if (between >= 0) return false;
  if (apart <= 2 + wider / 8) {
    if (share > kLeastPart && start_together(a, b)) return true;
    // A weak band is found a piece at a time.
    const bool weak = std::max(a.density(), b.density()) < kStrong;
    if (fits && likeness > 0.3 && (weak || std::max(a.span.low, b.span.low) <= 1)) return true;
  }
  return share > 0.25 && 2 * apart < design_.columns &&
         static_cast<double>(std::abs(a.span.low - b.span.low)) <= gap + 2 && take_turns(a, b);
}

bool Kinship::are_one_at_end(const Track& a, const Track& b) const {
  const auto [narrower, wider] = std::minmax({a.core.size(), b.core.size()});
  if (a.core.gap_to(b.core) > 12 + std::min(wider, 2 * narrower) ||
      lesser_share(a.energy, b.energy) <= kLeastPart || !start_together(a, b) ||
      !end_together(a, b))
    return false;
  // Not the side lobes of what lies between them.
  const Columns both = a.core.joined(b.core);
  return map_.mean_excess(a.span.last(kEpochFrames), both) * both.size() <
         3 * (a.energy + b.energy);
}

bool Kinship::stands_out(const Track& track) const {
  const Frames frames = track.span.last(2L * kEpochFrames);
  const Columns core = track.core;
  const auto level_beside = [&](int direction, int width) {
    const int low = direction < 0 ? core.low - 1 - width : core.high + 1;
    return map_.mean_excess(frames, {low, low + width});
  };
  double beside = 0;
  for (const int direction : {-1, 1}) {
    // A broad box is no speckle, so a valley is enough to part it from its neighbour.
    const bool broad = core.size() >= 16 && frames.size() >= kTileFrames;
    beside = std::max(beside, std::min(level_beside(direction, 4 + core.size() / 2),
                                       broad ? level_beside(direction, 8) : HUGE_VAL));
  }
  const double cells = independent_cells(static_cast<double>(frames.size()), core.size());
  const double own = map_.mean_excess(frames, core);
  return own > 3 * beside && (own - beside) / (1 + beside) > 10 / std::sqrt(cells) + 20 / cells;
}

bool Kinship::is_under_skirt(const Track& weak, const Track& strong) const {
  const double apart =
      std::abs(std::remainder(weak.core.middle() - strong.core.middle(), design_.bins));
  return weak.density() < strong.skirt_at(std::max(apart, weak.core.size() / 4.0));
}

bool Kinship::began_as_skirt(const Track& weak, const Track& strong) const {
  return 10 * weak.energy < strong.energy &&
         weak.span.high > strong.span.high + slack(weak, strong) &&
         weak.span.low < strong.span.high && is_under_skirt(weak, strong) &&
         (weak.density() < 30 || !stands_out(weak)) &&
         (start_together(weak, strong) || (weak.span.low > strong.span.low && weak.density() < 1));
}

bool Kinship::is_on_skirt(Frames span, Columns band, const Track& strong) const {
  if (strong.density() < kStrong || !strong.span.padded(1).overlaps(span) ||
      band.overlaps(strong.core))
    return false;
  const Frames frames = span.padded(2).within(strong.span.padded(1));
  const Columns around = band.padded(std::max(4 - band.size() / 2, 0));
  const double apart = std::abs(band.middle() - strong.core.middle());
  const double level = map_.mean_excess(frames, around);
  if (level < 0.5 || 30 * level > strong.density() || level > 2 * strong.skirt_at(apart))
    return false;
  if (band.within(strong.skirts) == band) return true;
  const Columns between = band.low < strong.core.low ? Columns{around.high, strong.core.low}
                                                     : Columns{strong.core.high, around.low};
  const int parts = std::clamp(between.size() / 6, 0, 6);
  for (int part = 0; part < parts; ++part) {
    const Columns own{between.low + part * between.size() / parts,
                      between.low + (part + 1) * between.size() / parts};
    if (4 * map_.mean_excess(frames, own) < level) return false;
  }
  return true;
}

/// A faint line's ends wander far into the noise.
bool Kinship::is_skirt_and_noise(const Track& weak, const Track& strong) const {
  const Frames shared = weak.span.within(strong.span);
  if (weak.density() > kStrong || weak.span.low < map_.frames.low ||
      2 * shared.size() < std::min(strong.span.size(), weak.span.size()) ||
      !is_under_skirt(weak, strong))
    return false;
  const auto sum = [&](Frames frames) {
    return map_.mean_excess(frames, weak.core) * static_cast<double>(frames.size());
  };
  const auto rest = static_cast<double>(weak.span.size() - shared.size());
  return (sum(weak.span) - sum(shared)) / rest *
             std::sqrt(map_.channels * independent_cells(rest, weak.core.size())) <
         6;
}

bool Kinship::is_ghost_of(const Track& weak, const Track& strong) const {
  const double share = weak.energy / strong.energy;
  if (share >= 1 || weak.span.gap_to(strong.span) > 2 * kEpochFrames) return false;
  const std::int64_t unsure = slack(weak, strong);
  const Frames around = strong.span.padded(unsure);
  const bool brief = weak.span.size() <= kBriefFrames;
  // What a transmitter sends while it settles, before or after.
  if (share < 0.1 && weak.core.overlaps(strong.core) && weak.span.overlaps(around) &&
      (brief || weak.span.size() + std::min<std::int64_t>(weak.span.gap_to(strong.span), 0) <=
                    strong.span.size() / 2) &&
      (brief || weak.span.low > 0))
    return true;
  if (weak.span.within(around) != weak.span) return share < 0.1 && is_skirt_and_noise(weak, strong);

  const bool together = start_together(weak, strong) && end_together(weak, strong);
  // The harmonics of a tone that hops keep no time with the whole of it.
  if (strong.hops && share < kSpurShare / 10) return true;
  if (together && share < (strong.clipped ? kClippedSpurShare : kSpurShare)) return true;
  if (strong.clipped && share < kImageShare) return true;
  const Columns mirror{design_.columns + 1 - strong.core.high,
                       design_.columns + 1 - strong.core.low};
  if (design_.input.format.complex && share < kImageShare && weak.core.overlaps(mirror) &&
      weak.core.size() <= 2 * mirror.size() + 4 &&
      (together || weak.density() < kOnTop || weak.span.low <= 1))
    return true;
  if (share > 0.3 || !is_under_skirt(weak, strong)) return false;
  const bool at_edge = brief && !strong.span.padded(-kBriefFrames).overlaps(weak.span);
  return together || at_edge || weak.core.overlaps(strong.core) || !stands_out(weak);
}

bool Kinship::is_artefact(const Track& track) const {
  if (track.span.size() > kAheadFrames || track.span.low < map_.frames.low) return false;
  const std::span<const float> floor = map_.floor(track.span.low);
  const auto column = static_cast<std::size_t>(track.core.middle());
  float lowest = INFINITY;
  float highest = 0;
  const Frames around = track.span.padded(4).within(map_.frames);
  for (std::int64_t frame = around.low; frame < around.high; ++frame) {
    const float level = map_.facts(frame).level * map_.floor(frame)[column];
    lowest = std::min(lowest, level);
    if (track.span.holds(frame)) highest = std::max(highest, level);
  }
  // A spark lifts the whole band, but not evenly.
  if (highest > 1.5F * lowest && track.density() < 3) return true;
  // A break in the samples spreads the noise over the band, which shows where that is quietest.
  return track.span.size() <= kBriefFrames &&
         track.density() * floor[column] < 0.1F * std::ranges::max(floor);
}

}  // namespace chirpd::dsp::burst
