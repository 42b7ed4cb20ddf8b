#include "dsp/detectors/burst/kinship.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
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
  const std::int64_t unsure = slack(a, b);
  return std::abs(a.span.low - b.span.low) <= unsure && std::max(a.span.low, b.span.low) >= unsure;
}

bool Kinship::end_together(const Track& a, const Track& b) const {
  return std::abs(a.span.high - b.span.high) <= slack(a, b);
}

/// Sidebands and side lobes come in pairs. A lesser part that has no twin, and lies beyond a
/// valley, is more likely a neighbour.
bool Kinship::are_lopsided(const Track& a, const Track& b) const {
  const Track& weak = a.energy < b.energy ? a : b;
  const Track& strong = &weak == &a ? b : a;
  const Columns main = strong.core;
  if (lesser_share(a.energy, b.energy) > 0.25 || weak.core.overlaps(main.padded(1))) return false;
  const Frames frames = weak.span.last(kLongestBox);
  // They lie about a carrier, if there is one.
  const float* row =
      map_.powers(std::max((strong.span.low + strong.span.high) / 2, map_.frames.low));
  const auto carrier = static_cast<int>(std::max_element(row + main.low, row + main.high) - row);
  const int turn = strong.width < 4 ? 2 * carrier + 1 : main.low + main.high;
  if (3 * map_.mean_excess(frames, {turn - weak.core.high, turn - weak.core.low}) > weak.density())
    return false;
  const Columns between{std::min(main.high, weak.core.high), std::max(main.low, weak.core.low)};
  return 3 * (between.size() < 6 ? map_.mean_excess(frames, between)
                                 : skirt_towards(map_, frames, weak.core, strong)) <
         weak.density();
}

/// The tones of frequency-shift keying: whatever one of them lacks, the other has.
bool Kinship::take_turns(const Track& a, const Track& b) const {
  const Frames frames = a.span.within(b.span).padded(-1).last(kLongestBox / 2).within(map_.frames);
  if (frames.size() < 12) return false;
  double sums[2] = {};
  double squares[2] = {};
  double products = 0;
  int turns = 0;
  int held = 0;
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
    held = std::exchange(leads, ahead) == ahead ? held + 1 : 0;
    turns += held == 0 ? 1 : 0;
    // Packets that follow each other are no symbols.
    if (3 * held > frames.size()) return false;
  }
  const auto count = static_cast<double>(frames.size());
  const double covariance = products - sums[0] * sums[1] / count;
  const double variances =
      (squares[0] - sums[0] * sums[0] / count) * (squares[1] - sums[1] * sums[1] / count);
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
      (lesser_share(a.peak, b.peak) > 0.1 || likeness > 0.3) &&
      (between >= -kBriefFrames || (shorter.span.size() <= kBriefFrames + 1 && end_together(a, b))))
    return true;
  if (between <= 0 && apart <= narrower && share > 0.4 && (is_hop(a, b) || is_hop(b, a)))
    return true;
  if (between >= 0) return false;
  if (apart <= 2 + wider / 8) {
    if (share > kLeastPart && start_together(a, b) && !are_lopsided(a, b)) return true;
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
  // A faint one's ends are too unsure to tell it from a neighbour.
  if (std::max(std::abs(a.span.low - b.span.low), std::abs(a.span.high - b.span.high)) > 2 &&
      are_lopsided(a, b))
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
  const Frames frames = span.padded(2).within(strong.span.padded(1)).last(2L * kEpochFrames);
  const Columns around = band.padded(std::max(4 - band.size() / 2, 0));
  const double apart = std::abs(band.middle() - strong.core.middle());
  const double level = map_.mean_excess(frames, around);
  if (level < 0.5 || 30 * level > strong.density() || level > 2 * strong.skirt_at(apart))
    return false;
  // A skirt that is known to reach this far has no valley further in.
  return around.gap_to(strong.core) < 6 ||
         level < 3 * skirt_towards(map_, frames.last(kEpochFrames), around, strong,
                                   band.within(strong.skirts) == band ? 1 : 6);
}

/// Distortion is a function of the signal, so it comes back whenever the signal's spectrum does.
/// Some of the weak one's frames are paired with the frame outside its span in which the strong
/// one is most alike. If it is missing from those, it has a sender of its own.
bool Kinship::follows(const Track& weak, const Track& strong) const {
  constexpr int kProbes = 8;
  constexpr float kAlike = 0.7F;  // Two frames of noise differ by 0.5, and two tones by 1.
  constexpr float kSame = 0.25F;
  const Frames own = weak.span.within(map_.frames);
  const Frames near =
      own.padded(2L * kEpochFrames)
          .within(map_.frames)
          .within({strong.span.low, strong.walk.ended ? strong.span.high : map_.frames.high});
  const Frames unsure = weak.span.padded(fitter_.slack(weak) - 1);
  std::array<std::tuple<float, std::int64_t, std::int64_t>, kProbes> best{};
  int balance = 0;
  for (int probe = 0; probe < kProbes; ++probe) {
    const std::int64_t frame = own.low + (2 * probe + 1) * own.size() / kProbes / 2;
    best[probe] = {1, frame, frame};
    for (std::int64_t other = near.low; other < near.high && own.size() > 0; ++other) {
      if (unsure.holds(other)) continue;
      const float difference = map_.difference(frame, other, strong.core);
      balance += difference < kAlike ? -1 : 2;
      best[probe] = std::min(best[probe], {difference, frame, other});
    }
  }
  // The products of a steady signal are steady too, unless only its peaks are clipped.
  const bool hops = balance > 0;
  if (!hops && !strong.clipped) return false;
  int pairs = 0;
  double missing = 0;
  for (const auto& [difference, frame, other] : best) {
    if (difference > (hops ? kSame : kAlike)) continue;
    ++pairs;
    missing += map_.excess(frame, weak.core).sum - 4 * map_.excess(other, weak.core).sum;
  }
  return own.size() <= kBriefFrames || 2 * pairs < kProbes || 8 * missing < pairs * weak.energy ||
         !stands_out(weak);
}

/// A faint line's ends wander far into the noise.
bool Kinship::is_skirt_and_noise(const Track& weak, const Track& strong) const {
  const Frames whole = weak.span.within(map_.frames);
  const Frames shared = whole.within(strong.span);
  if (weak.density() > kStrong ||
      weak.span.low + kLongestBox < std::min(whole.low, strong.span.low) ||
      2 * shared.size() < std::min(strong.span.size(), whole.size()) ||
      !(strong.clipped || is_under_skirt(weak, strong)))
    return false;
  const auto sum = [&](Frames frames) {
    return map_.mean_excess(frames, weak.core) * static_cast<double>(frames.size());
  };
  const auto rest = static_cast<double>(std::max<std::int64_t>(whole.size() - shared.size(), 1));
  return (sum(whole) - sum(shared)) / rest *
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
  if (together && share < (strong.clipped ? kClippedSpurShare : kSpurShare)) return true;
  const Columns mirror{design_.columns + 1 - strong.core.high,
                       design_.columns + 1 - strong.core.low};
  if (design_.input.format.complex && share < kImageShare && weak.core.overlaps(mirror) &&
      weak.core.size() <= 2 * mirror.size() + 4 &&
      (together || weak.density() < kOnTop || weak.span.low <= 1))
    return true;
  const bool at_edge = brief && !strong.span.padded(-kBriefFrames).overlaps(weak.span);
  if (share <= 0.3 && is_under_skirt(weak, strong) &&
      (together || at_edge || weak.core.overlaps(strong.core) ||
       !(stands_out(weak) || (weak.span.size() > kAheadFrames && are_lopsided(weak, strong)))))
    return true;
  return share < (strong.clipped ? kImageShare : kSpurShare / 10) &&
         ((strong.clipped && start_together(weak, strong)) || follows(weak, strong));
}

/// That is a line whose two sides are alike, since it does not turn. A pulse at 0 Hz differs only
/// by being flat between sharp ends, and by ending before the front end would have followed a step.
bool Kinship::is_offset(const Track& track, const BurstEstimate& estimate) const {
  if (!design_.input.remove_dc || std::abs(estimate.offset_hz) > 2 * design_.bin_hz() ||
      estimate.bandwidth_hz > 4 * design_.bin_hz())
    return false;
  const int zero = design_.first_bin;
  const Frames frames = track.span.within(map_.frames);
  const double upper = map_.mean_excess(frames, {zero + 1, zero + 3});
  const double lower = map_.mean_excess(frames, {zero - 2, zero});
  const double chance = 4 * std::sqrt((2 + std::abs(upper + lower)) * 2 /
                                      std::max(static_cast<double>(frames.size()), 1.0));
  if (design_.input.format.complex ? std::abs(upper - lower) > 0.1 * (upper + lower) + chance
                                   : estimate.offset_hz > design_.bin_hz())
    return false;
  constexpr std::int64_t kMedianFrames = noise::kHistoryGroups * noise::kMostGroupFrames / 2;
  const auto level_at = [&](std::int64_t first) {
    return map_.mean_excess({first, first + kBriefFrames}, track.core) / track.density();
  };
  const auto [low, high] = track.span;
  // The front end changes its estimate between groups of frames, faster than a signal can rise.
  const bool switched = low % noise::kMostGroupFrames == 0 && high % noise::kMostGroupFrames == 0 &&
                        map_.mean_excess({low, low + 1}, track.core) > 0.4 * track.density();
  return switched || track.density() < 10 ||
         track.peak > track.energy + 5 * std::sqrt(track.energy) ||
         4 * track.span.size() > 3 * std::min(low, kMedianFrames) ||
         std::min(level_at(low), level_at(high - kBriefFrames)) < 0.3 ||
         std::max(level_at(low - 1 - kBriefFrames), level_at(high + 1)) >
             0.002 + 2 / track.density();
}

bool Kinship::is_artefact(const Track& track) const {
  if (track.span.size() > kAheadFrames || track.span.low < map_.frames.low) return false;
  const std::span<const float> floor = map_.floor(track.span.low);
  float lowest = INFINITY;
  float highest = 0;
  const Frames around = track.span.padded(4).within(map_.frames);
  for (std::int64_t frame = around.low; frame < around.high; ++frame) {
    const float level = map_.noise(frame, track.core);
    lowest = std::min(lowest, level);
    if (track.span.holds(frame)) highest = std::max(highest, level);
  }
  // A spark lifts the whole band, but not evenly.
  if (highest > 1.5F * lowest && track.density() < 3) return true;
  // A break in the samples spreads the noise over the band, which shows where that is quietest.
  return track.span.size() <= kBriefFrames &&
         track.density() * floor[static_cast<std::size_t>(track.core.middle())] <
             0.1F * std::ranges::max(floor);
}

}  // namespace chirpd::dsp::burst
