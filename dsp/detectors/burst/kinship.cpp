#include "dsp/detectors/burst/kinship.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/front/image.hpp"

namespace chirpd::dsp::burst {
namespace {

/// A click shows in at most this many frames.
constexpr int kBriefFrames = 3;
/// A part with less of a transmission's power is outside the band that holds 99% of it.
constexpr double kLeastPart = 0.01;
/// Harmonics and intermodulation are this far under their signal, unless the converter clips.
constexpr double kSpurShare = 0.003;
constexpr double kClippedSpurShare = 0.3;
/// A transmitter's oscillator and amplifier settle within this.
constexpr double kSettlingS = 5e-3;

}  // namespace

std::int64_t Kinship::slack(const Track& a, const Track& b) const {
  return std::max(fitter_.slack(a), fitter_.slack(b));
}

bool Kinship::are_first_seen_together(const Track& a, const Track& b) const {
  return std::abs(a.span.low - b.span.low) <= slack(a, b);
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
  if (lesser_share(a.energy, b.energy) > 0.25 || weak.core.overlaps(main.padded(2))) return false;
  const Frames frames = weak.span.last(kLongestBox).within(map_.frames);
  if (frames.size() == 0) return false;
  // They lie about a carrier, if there is one.
  const int carrier =
      map_.top(std::max((strong.span.low + strong.span.high) / 2, map_.frames.low), main);
  const int turn = strong.width < 4 ? 2 * carrier + 1 : main.low + main.high;
  if (3 * map_.mean_excess(frames, {turn - weak.core.high, turn - weak.core.low}) > weak.density())
    return false;
  const Columns between{std::min(main.high, weak.core.high), std::max(main.low, weak.core.low)};
  return 3 * (between.size() < 6 ? map_.mean_excess(frames, between)
                                 : skirt_towards(map_, frames, weak.core, strong)) <
         weak.density();
}

bool Kinship::are_one(const Track& a, const Track& b) const {
  const int apart = a.core.gap_to(b.core);
  const auto between = static_cast<double>(a.span.gap_to(b.span));
  const double share = lesser_share(a.energy, b.energy);
  const double gap = std::min(fitter_.max_gap(a), fitter_.max_gap(b));
  const Track& later = a.span.low < b.span.low ? b : a;
  // What was on a skirt before it rose is a lobe of that.
  if (between > gap || (later.skirt > 0 && a.skirt * b.skirt == 0 && !start_together(a, b)))
    return false;
  const int narrower = std::min(a.core.size(), b.core.size());
  const int wider = std::max(a.core.size(), b.core.size());
  const double likeness = lesser_share(a.density(), b.density());
  const Track& shorter = a.span.size() < b.span.size() ? a : b;
  const Track& longer = &shorter == &a ? b : a;
  // What comes and goes does not make a lasting signal much wider.
  const bool fits = 3 * shorter.span.size() >= longer.span.size() ||
                    2 * a.core.joined(b.core).size() <= 3 * longer.core.size() + 4;
  // The same band, found twice.
  const bool on_top = std::max(a.base, b.base) > 2 && likeness < 0.2;
  if (fits && -2 * apart > narrower &&
      ((share > 0.25 && !on_top) || (4 * narrower >= wider && likeness > 0.2)))
    return true;
  // Its boxes would have been the other's, had that been known as widely before.
  if (shorter.span.within(longer.span) == shorter.span &&
      shorter.core.within(longer.core) == shorter.core && shorter.peak < longer.peak &&
      16 * shorter.peak > longer.peak && shorter.base == 1)
    return true;
  // One that fades was found again at another level, but has no step there.
  if (-2 * apart > narrower && 4 * narrower >= wider) {
    const std::int64_t step = later.span.low;
    const double before = map_.mean_excess({step - kTileFrames, step}, later.core);
    const double after = map_.mean_excess({step + 1, step + 1 + kTileFrames}, later.core);
    if (before > 1 && lesser_share(before, after) > 0.3) return true;
  }
  // A sweep that goes on where it seemed to stop, or that fades as it leaves its core.
  if (apart <= 2 && between <= 0 && longer.moves + shorter.moves > 0 &&
      (lesser_share(a.peak, b.peak) > 0.1 || likeness > 0.3) &&
      (between >= -kBriefFrames || (shorter.span.size() <= kBriefFrames + 1 && end_together(a, b))))
    return true;
  if (between >= 0 || apart > 2 + wider / 8) return false;
  if (share > kLeastPart && start_together(a, b) && !are_lopsided(a, b)) return true;
  // A weak band is found a piece at a time.
  const bool weak = std::max(a.density(), b.density()) < kStrong;
  return fits && likeness > 0.3 && (weak || std::max(a.span.low, b.span.low) <= 1);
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

/// Periodic modulation puts equal lines on both sides of its carrier, round the band's edge too,
/// and they come and go together. Even square keying gives each under half of the carrier's power.
bool Kinship::has_twin(const Track& weak, const Track& strong) const {
  const Frames frames = weak.span.within(strong.span).last(kLongestBox).within(map_.frames);
  if (!weak.is_line() || frames.size() < kTileFrames) return false;
  const std::int64_t middle = (frames.low + frames.high) / 2;
  const int carrier = map_.top(middle, strong.core);
  const Columns own = weak.core.padded(1);
  int low = 2 * carrier + 1 - own.high;
  if (design_.input.format.complex) low = (low + design_.columns) % design_.columns;
  const Columns twin{low, low + own.size()};
  if (twin.overlaps(strong.core)) return false;

  const auto energy_in = [&](Frames part, Columns band) {
    return map_.mean_excess(part, band) * band.size();
  };
  const auto chance_in = [&](Frames part) {
    const double cells = independent_cells(static_cast<double>(part.size()), twin.size());
    return 3 * twin.size() / std::sqrt(map_.channels * cells);
  };
  const double energy = energy_in(frames, twin);
  const auto agree_in = [&](Frames part) {
    return std::abs(energy_in(part, twin) - energy_in(part, own)) < energy / 2 + chance_in(part);
  };
  return energy > chance_in(frames) && are_within(2, energy, energy_in(frames, own)) &&
         energy_in(frames, twin.padded(twin.size())) < 2 * energy &&
         energy_in(frames, {carrier - 1, carrier + 2}) > 2 * energy &&
         agree_in({weak.span.low - kAheadFrames, weak.span.low}) &&
         agree_in({frames.low, middle}) && agree_in({middle, frames.high});
}

bool Kinship::is_harmonic(const Track& weak, const Track& strong) const {
  return weak.span.overlaps(strong.span) && harmonics_.is_line_of(weak, strong) &&
         (weak.span.within(strong.span.padded(slack(weak, strong))) == weak.span ||
          is_noise_outside(weak, strong));
}

bool Kinship::is_ghost_harmonic(const Track& weak, const Track& strong) const {
  const bool is_part = weak.energy > kLeastPart * strong.energy && weak.density() >= kStrong &&
                       are_first_seen_together(weak, strong);
  return !is_part && is_harmonic(weak, strong);
}

bool Kinship::are_carrier_and_sideband(const Track& a, const Track& b) const {
  const Track& weak = a.energy < b.energy ? a : b;
  const Track& strong = &weak == &a ? b : a;
  if (weak.energy <= kLeastPart * strong.energy || !are_first_seen_together(a, b)) return false;
  return (start_together(a, b) && has_twin(weak, strong)) ||
         (weak.density() >= kStrong && (is_harmonic(a, b) || is_harmonic(b, a)));
}

bool Kinship::stands_out(const Track& track, Frames frames) const {
  if (track.skirt > 0) return true;
  frames = frames.last(2L * kEpochFrames);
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

bool Kinship::is_under_skirt(const Track& weak, const Track& strong, double margin) const {
  const double apart =
      std::abs(std::remainder(weak.core.middle() - strong.core.middle(), design_.bins));
  // A few cells of it may be several times their mean.
  margin *= 1 + 4 / independent_cells(static_cast<double>(weak.span.size()), weak.core.size());
  return weak.density() < margin * strong.skirt_at(std::max(apart, weak.core.size() / 4.0));
}

/// A signal starts and ends in steps. A lobe of a skirt is there before and after, and ends only
/// with the skirt.
bool Kinship::is_lobe(const Track& weak, const Track& strong) const {
  if (!is_under_skirt(weak, strong, 4)) return false;
  if (weak.density() < 1 && std::abs(weak.span.high - strong.span.high) <= kTileFrames) return true;
  const Frames around =
      weak.span.padded(kEpochFrames).within(strong.span.padded(-1)).within(map_.frames);
  double quietest = HUGE_VAL;
  for (Frames tile{around.low, around.low + kTileFrames}; tile.high <= around.high;
       tile = {tile.high, tile.high + kTileFrames}) {
    if (!tile.overlaps(weak.span)) quietest = std::min(quietest, map_.mean_excess(tile, weak.core));
  }
  return weak.skirt == 0 && quietest < HUGE_VAL &&
         4 * quietest > map_.mean_excess(weak.span.last(kLongestBox), weak.core);
}

bool Kinship::began_as_skirt(const Track& weak, const Track& strong) const {
  return 10 * weak.energy < strong.energy &&
         weak.span.high > strong.span.high + slack(weak, strong) &&
         weak.span.low < strong.span.high && is_under_skirt(weak, strong) &&
         (start_together(weak, strong) ? weak.density() < 30 || !stands_out(weak)
                                       : weak.span.low > strong.span.low && weak.density() < 30 &&
                                             !stands_out(weak, weak.span.within(strong.span)));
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
bool Kinship::is_noise_outside(const Track& weak, const Track& strong) const {
  const Frames whole = weak.span.within(map_.frames);
  const Frames shared = whole.within(strong.span);
  if (weak.span.low + kLongestBox < std::min(whole.low, strong.span.low)) return false;
  const auto sum = [&](Frames frames) {
    return map_.mean_excess(frames, weak.core) * static_cast<double>(frames.size());
  };
  const auto rest = static_cast<double>(std::max<std::int64_t>(whole.size() - shared.size(), 1));
  return (sum(whole) - sum(shared)) / rest *
             std::sqrt(map_.channels * independent_cells(rest, weak.core.size())) <
         6;
}

bool Kinship::is_skirt_and_noise(const Track& weak, const Track& strong) const {
  return weak.density() <= kStrong &&
         2 * weak.span.within(strong.span).size() >=
             std::min(strong.span.size(), weak.span.size()) &&
         (strong.clipped || is_under_skirt(weak, strong) || has_twin(weak, strong)) &&
         is_noise_outside(weak, strong);
}

/// The front end takes a line at 0 Hz for an offset, and goes on subtracting it after the signal
/// has stopped. Its twin shows how strong it was.
bool Kinship::is_line_left_behind(const Track& weak, const Track& strong) const {
  const Frames last = strong.span.padded(-1).last(kEpochFrames).within(map_.frames);
  if (!map_.is_central(weak.core) || last.size() == 0 ||
      std::abs(weak.span.low - strong.span.high) > slack(weak, strong))
    return false;
  const int twin = design_.column_at(2 * map_.top(last.low, strong.core) - design_.first_bin);
  return are_within(2, 5 * map_.mean_excess(last, {twin - 2, twin + 3}), weak.energy);
}

/// Whether a tone starts, stops or hops there.
bool Kinship::is_keyed_at(const Track& track, std::int64_t frame) const {
  if (!track.whole && !track.is_line()) return false;
  const Frames near = Frames{frame - 2, frame + 2}.within(map_.frames);
  return near.size() > 0 && map_.difference(near.low, near.high - 1, track.core) > 0.9F &&
         8 * map_.mean_excess(near, track.core) > track.density();
}

bool Kinship::is_ghost_of(const Track& weak, const Track& strong) const {
  const double share = weak.energy / strong.energy;
  if (share >= 1 || weak.span.gap_to(strong.span) > 2 * kEpochFrames) return false;
  const std::int64_t unsure = slack(weak, strong);
  const Frames around =
      (strong.whole ? strong.whole->span : strong.span).joined(strong.span).padded(unsure);
  const bool brief = weak.span.size() <= kBriefFrames;
  // What a transmitter sends while it settles, before or after.
  const std::int64_t outside =
      weak.span.size() + std::min<std::int64_t>(weak.span.gap_to(strong.span), 0);
  const auto settling = std::max<std::int64_t>(
      std::llround(kSettlingS * design_.input.sample_rate_hz / design_.hop), kAheadFrames);
  if (share < (weak.span.size() > kTileFrames ? 0.1 : 0.25) &&
      weak.core.overlaps(strong.core.padded(brief ? 3 : 0)) &&
      weak.span.gap_to(strong.span) < unsure &&
      (brief || (outside <= std::min(strong.span.size() / 2, settling) && weak.span.low > 0)))
    return true;
  // The first or last tone of a sender that hops may be too short to have a level.
  if (brief && strong.whole && weak.core.size() <= 12 && weak.span.gap_to(strong.span) <= 0 &&
      !strong.whole->span.padded(-kBriefFrames).overlaps(weak.span))
    return true;
  if (is_line_left_behind(weak, strong)) return true;
  if (weak.span.within(around) != weak.span) return share < 0.1 && is_skirt_and_noise(weak, strong);

  const bool together = start_together(weak, strong) && end_together(weak, strong);
  if (together && share < (strong.clipped ? kClippedSpurShare : kSpurShare)) return true;
  if (share <= kLeastPart && start_together(weak, strong) && has_twin(weak, strong)) return true;
  const Columns mirror{design_.columns + 1 - strong.core.high,
                       design_.columns + 1 - strong.core.low};
  if (design_.input.format.complex && share < front::kImageShare && weak.core.overlaps(mirror) &&
      weak.core.size() <= 2 * mirror.size() + 4 &&
      (together || weak.density() < kOnTop || weak.span.low <= 1))
    return true;
  if (share < 0.1 && is_lobe(weak, strong)) return true;
  const bool at_edge =
      (brief && !strong.span.padded(-kBriefFrames).overlaps(weak.span)) ||
      (weak.span.size() <= kAheadFrames &&
       (is_keyed_at(strong, weak.span.low + 1) || is_keyed_at(strong, weak.span.high - 1)));
  if (share <= 0.3 && is_under_skirt(weak, strong) &&
      (together || at_edge || weak.core.overlaps(strong.core) ||
       !(stands_out(weak) || (weak.span.size() > kAheadFrames && are_lopsided(weak, strong)))))
    return true;
  return share < (strong.clipped ? front::kImageShare : kSpurShare / 10) &&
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

/// A spark's spectrum may dip to the floor, like the edges of a wide signal. The frame's level then
/// stays down, and the rest of the band stands out.
bool Kinship::is_spark(const Track& track, std::int64_t samples) const {
  if (track.span.size() > kBriefFrames || (2 * samples > design_.hop && track.density() > kStrong))
    return false;
  const Frames frames = track.span.within(map_.frames);
  const int each = design_.columns / kLevelSectors;
  std::array<float, kLevelSectors> sectors{};
  for (int i = 0; i < kLevelSectors; ++i)
    sectors[i] = 1 + static_cast<float>(map_.mean_excess(frames, {i * each, (i + 1) * each}));
  const float lift = design_.level_rule(sectors.data(), kAllSectors);
  return lift > 1.5F && 1 + track.density() < kStrong * lift;
}

/// In the epoch in which the gain steps, some frames' levels lie under the floor. The converter's
/// noise in a stop band then stands out, which is no more than the floor's lowest part, and so does
/// the step's click.
bool Kinship::is_stop_band(const Track& track) const {
  const Frames frames = track.span.within(map_.frames);
  const auto at_epochs_end = [&](std::int64_t frame) {
    return std::abs(std::remainder(frame, kEpochFrames)) <=
           static_cast<double>(fitter_.slack(track));
  };
  if (frames.size() == 0 || frames.size() > 2L * kEpochFrames ||
      !(at_epochs_end(frames.low) || at_epochs_end(frames.high)))
    return false;
  std::int64_t lowest = frames.low;
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    if (map_.facts(frame).level < map_.facts(lowest).level) lowest = frame;
  }
  const auto floor = map_.floor(lowest);
  const float level = map_.facts(lowest).level;
  if (level == 0 || level > 0.9F || 1.2F * map_.floor(lowest, track.core) > std::ranges::max(floor))
    return false;
  const auto earlier = map_.floor(std::max(lowest - kEpochFrames, map_.frames.low));
  const float click = frames.size() <= kBriefFrames ? 0.1F * std::ranges::max(floor) : 0;
  return track.density() * map_.noise(lowest, track.core) <
         click + 1.5F * std::min(std::ranges::min(floor), std::ranges::min(earlier));
}

/// When a wide signal that was floor stops, the level falls with it for a while. The rest of the
/// band then stands out, with the power that it had before.
bool Kinship::is_left_standing(const Track& track) const {
  const Frames before{track.span.low - kAheadFrames, track.span.low - kTileFrames / 2};
  const Frames own = track.span.within({track.span.low, track.span.low + kEpochFrames});
  if (before.low < map_.frames.low || track.core.size() < kTileColumns) return false;
  const auto noise_in = [&](Frames frames) {
    double sum = 0;
    for (std::int64_t frame = frames.low; frame < frames.high; ++frame)
      sum += map_.noise(frame, track.core);
    return sum / static_cast<double>(frames.size());
  };
  const double fall = noise_in(before) / noise_in(own) - 1;
  return fall > 0.1 && lesser_share(fall, map_.mean_excess(own, track.core)) > 0.6;
}

bool Kinship::is_artefact(const Track& track) const {
  // No box fires on so little, so a later fit has lost what did.
  if (track.density() < 0.1 || is_left_standing(track) || is_stop_band(track)) return true;
  // A speckle of the skirts that it lies on.
  if (track.span.size() * track.core.size() <= 8 && track.pedestal > 1 &&
      track.density() < 4 * track.off())
    return true;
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
  // A pause of what fills the pass band lowers the level, and the rest of the band then stands out.
  const auto absolute = [&](std::int64_t frame) {
    return map_.noise(frame, track.core) * (1 + map_.mean_excess({frame, frame + 1}, track.core));
  };
  const float after = map_.noise(around.high - 1, track.core);
  const float before = track.span.low > 0 ? map_.noise(around.low, track.core) : after;
  // So does a frame with only a few live samples, beside lost ones.
  const float usual = before > 0 && after > 0 ? std::min(before, after) : before + after;
  if (2 * lowest < usual && absolute((track.span.low + track.span.high) / 2) < 2 * usual)
    return true;
  // A break in the samples spreads the noise over the band, which shows where that is quietest.
  return track.span.size() <= kBriefFrames &&
         track.density() * floor[static_cast<std::size_t>(track.core.middle())] <
             0.1F * std::ranges::max(floor);
}

}  // namespace chirpd::dsp::burst
