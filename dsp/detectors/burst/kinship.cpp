#include "dsp/detectors/burst/kinship.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

#include "dsp/detectors/burst/first_floor.hpp"
#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/front/image.hpp"
#include "dsp/front/ranked.hpp"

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
  if (weak.span.within(around) != weak.span) return share < 0.1 && is_skirt_and_noise(weak, strong);

  const bool together = start_together(weak, strong) && end_together(weak, strong);
  if (together && share < (strong.clipped ? kClippedSpurShare : kSpurShare)) return true;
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
  // The band of a brief track, such as the click of a sweep that starts again, has unsure edges.
  const Columns reach = weak.core.padded(brief ? weak.core.size() / 4 : 0);
  if (share <= 0.3 && is_under_skirt(weak, strong) &&
      (together || at_edge || reach.overlaps(strong.core) ||
       !(stands_out(weak) || (weak.span.size() > kAheadFrames && are_lopsided(weak, strong)))))
    return true;
  if (share <= 0.5 && (strong.whole || strong.may_be_tone) &&
      is_under_skirt(weak, strong, kHopSkirt) &&
      (weak.core.overlaps(strong.core) || !stands_out(weak)))
    return true;
  return share < (strong.clipped ? front::kImageShare : kSpurShare / 10) &&
         ((strong.clipped && start_together(weak, strong)) || follows(weak, strong));
}

/// Only the strongest few are tried, which bounds the work among many lasting signals. Once it is
/// known, it stays a copy through the pauses of their modulation.
bool Kinship::is_copy(const Track& weak, const Tracks& tracks) const {
  constexpr std::size_t kMostSources = 8;
  std::vector<const Track*> sources;
  for (const Track& strong : tracks) {
    // Sidebands that are mirror images of each other are as strong as each other.
    if (0.7 * strong.energy > weak.energy && weak.span.overlaps(strong.span) &&
        !weak.core.overlaps(strong.core) && weak.width <= 2 * strong.core.size() &&
        are_first_seen_together(weak, strong) && end_together(weak, strong))
      sources.push_back(&strong);
  }
  std::ranges::sort(sources, std::greater(), &Track::energy);
  sources.resize(std::min(sources.size(), kMostSources));
  weak.is_copy = std::ranges::any_of(sources, [&](const Track* strong) {
    return weak.is_copy || (copies_.is_copy_of(weak, *strong) && !has_twin(weak, *strong));
  });
  return weak.is_copy;
}

/// That is a line whose two sides are alike, since it does not turn. A pulse at 0 Hz differs only
/// by being flat between sharp ends, and by ending before the front end would have followed a step.
bool Kinship::is_offset(const Track& track, const BurstEstimate& estimate) const {
  if (!design_.input.remove_dc || std::abs(estimate.offset_hz) > 2 * design_.bin_hz() ||
      estimate.bandwidth_hz > map_.centre.padded(1).size() * design_.bin_hz())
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
  // What the front end takes for the offset stays the same under a pulse.
  const auto taken = [&](std::int64_t frame) {
    frame = std::clamp(frame, map_.frames.low, map_.frames.high - 1);
    return map_.dc(frame) - std::complex<double>(unpack_value(map_.values(frame)[zero]));
  };
  const auto step_at = [&](std::int64_t edge) {
    return std::norm(taken(edge + 1) - taken(edge - 2));
  };
  const double step = std::max(step_at(low), step_at(high));
  return step > track.density() * track.noise || track.density() < 10 ||
         track.peak > track.energy + 5 * std::sqrt(track.energy) ||
         4 * track.span.size() > 3 * std::min(low, kMedianFrames) ||
         std::min(level_at(low), level_at(high - kBriefFrames)) < 0.3 ||
         std::max(level_at(low - 1 - kBriefFrames), level_at(high + 1)) >
             0.002 + 2 / track.density();
}

/// Of the last live frames, two epochs at most, that with this `share` of them under it. Infinite
/// if none is live.
float Kinship::noise_among(Frames frames, Columns band, double share) const {
  std::array<float, 2UL * kEpochFrames> noises{};
  std::size_t count = 0;
  frames = frames.within(map_.frames).last(std::ssize(noises));
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    if (const float noise = map_.noise(frame, band); noise > 0) noises[count++] = noise;
  }
  const auto rank = static_cast<std::size_t>(share * static_cast<double>(count));
  return count > 0 ? noise::ranked(std::span(noises).first(count), rank) : INFINITY;
}

/// The spectrum of a spark of n samples is n independent cells of noise, over all of the pass band.
/// A track is one of them unless it stands further over the rest than Fisher's F allows.
bool Kinship::is_spark(const Track& track, std::int64_t samples) const {
  constexpr double kSeldom = 3.7;  // Deviations, for one in 10,000.
  const Frames frames = track.span.within(map_.frames);
  if (track.span.size() > kBriefFrames || frames.size() == 0) return false;
  const auto power = [&](std::int64_t frame, Columns band) {
    frame = std::clamp(frame, map_.frames.low, map_.frames.high - 1);
    return map_.noise(frame, band) * (1 + map_.mean_excess({frame, frame + 1}, band));
  };
  std::int64_t loudest = frames.low;
  for (std::int64_t frame = frames.low + 1; frame < frames.high; ++frame) {
    if (power(frame, track.core) > power(loudest, track.core)) loudest = frame;
  }
  const double level =
      noise_among(frames.padded(4), track.core, 0) / map_.floor(loudest, track.core);
  const auto rise = [&](Columns band) {
    const double around = std::min(power(frames.low - 2, band), power(frames.high + 1, band));
    const double noise = level * map_.floor(loudest, band);
    return static_cast<float>(power(loudest, band) / (around > 2 * noise ? around : noise) - 1);
  };
  const int each = design_.columns / kLevelSectors;
  const auto sector = [&](int i) { return Columns{i * each, (i + 1) * each}; };
  std::array<float, kLevelSectors> floors{};
  for (int i = 0; i < kLevelSectors; ++i) floors[i] = map_.floor(loudest, sector(i));
  const auto [lowest, highest] = std::ranges::minmax(floors);
  const float passed = std::min(highest / kLeastPlateau, lowest * kLeastPlateau);
  std::array<float, kLevelSectors> rises{};
  std::size_t count = 0;
  for (int i = 0; i < kLevelSectors; ++i) {
    if (!sector(i).overlaps(track.core) && floors[i] > passed) rises[count++] = rise(sector(i));
  }
  if (count == 0) return true;
  const double columns = static_cast<double>(count) * each;
  const double chance = 2.5 / std::sqrt(map_.channels * independent_cells(1, columns));
  const double rest =
      (noise::ranked(std::span(rises).first(count), count / 2) - chance) / std::numbers::ln2;
  if (rest <= 0) return false;
  // Paulson's approximation. A length of whole hops is only a bound.
  const double length = static_cast<double>(samples) / design_.bins;
  const double inner =
      1 / (9 * std::max(samples < design_.hop ? length * track.core.size() : 0, 1.0));
  const double outer = 1 / (9 * std::max(length * columns, 1.0));
  const double root = std::cbrt(rise(track.core) / rest);
  return (1 - outer) * root - (1 - inner) < kSeldom * std::sqrt(outer * root * root + inner);
}

/// A level is that of the whole band, so it also falls where the noise does not: in a stop band
/// when the gain falls, or beside a wide signal that was floor and stops. What then stands out has
/// no more power than the noise had there before, or has afterwards, whichever has its gain.
bool Kinship::adds_no_power(const Track& track) const {
  const std::int64_t surely = std::min(track.span.low + kBriefFrames, track.span.high - 1);
  const std::int64_t start = surely / kEpochFrames * kEpochFrames;
  const std::int64_t end = round_up<std::int64_t>(track.span.high, kEpochFrames);
  const Frames frames = track.span.within({start, start + 2L * kEpochFrames});
  if (start - kEpochFrames < map_.frames.low || frames.size() == 0 ||
      1.05F * std::min<float>(track.noise, noise_among(frames, track.core, 0.5)) >
          std::max(map_.floor(start - 1, track.core), map_.floor(start, track.core)))
    return false;
  int votes = 0;
  for (int low = track.core.low; low < track.core.high; low += kTileColumns) {
    const Columns band = Columns{low, low + kTileColumns}.within(track.core);
    const float before = noise_among({start - kEpochFrames, start}, band, 0.5);
    if (std::isinf(before)) return false;
    const float after = noise_among({end, end + kEpochFrames}, band, 0.5);
    double balance = 0;
    for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
      const double own = map_.mean_excess({frame, frame + 1}, band);
      const float noise = map_.noise(frame, band);
      const float usual = (noise / before < after / noise) == (before < after) ? before : after;
      // The step's click counts for no more than a plain signal.
      balance += std::min((1 + own) * noise / usual - 1, 2.0) - std::min(own, 1.0) / 2;
    }
    votes += balance < 0 ? 1 : -1;
  }
  return votes > 0;
}

/// A narrow peak of one spark may last through the gap to the next. It then has no power but in the
/// few frames whose level they lift, and there no more than their peaks have.
bool Kinship::is_spark_train(const Track& track) const {
  constexpr double kMostPeak = 20;
  const Frames frames = track.span.within(map_.frames);
  const auto is_lifted = [&](std::int64_t frame) {
    return map_.noise(frame, track.core) > 1.2F * track.noise;
  };
  if (track.density() > kMostPeak || frames.size() <= kBriefFrames ||
      !(is_lifted(frames.low) || is_lifted(frames.low + 1)))
    return false;
  double quiet = 0;
  double between = 0;
  double during = 0;
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    quiet += is_lifted(frame) ? 0 : 1;
    (is_lifted(frame) ? during : between) += map_.mean_excess({frame, frame + 1}, track.core);
  }
  const double lifted = static_cast<double>(frames.size()) - quiet;
  return lifted <= quiet && during < kMostPeak * lifted && between < during &&
         between * std::sqrt(map_.channels * independent_cells(quiet, track.core.size())) <
             4 * quiet;
}

bool Kinship::is_artefact(const Track& track) const {
  // No box fires on so little, so a later fit has lost what did.
  if (track.density() <= 0.1 || adds_no_power(track) || is_spark_train(track)) return true;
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
         track.density() * std::min(floor[static_cast<std::size_t>(track.core.middle())], highest) <
             0.1F * std::ranges::max(floor);
}

}  // namespace chirpd::dsp::burst
