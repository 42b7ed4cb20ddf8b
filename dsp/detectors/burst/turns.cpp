#include "dsp/detectors/burst/turns.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <valarray>

namespace chirpd::dsp::burst {
namespace {

constexpr int kLeastTurnFrames = 12;
constexpr int kLeastTurns = 5;
constexpr std::size_t kMostTones = 64;

/// A band's power in each frame, less its mean.
using Swing = std::valarray<double>;

struct Tone {
  Track* track;
  Swing swing;
};

/// Of the columns in and beside a core that are not taken, which it then takes.
Swing swing_of(const Spectrogram& map, Frames frames, Columns core, std::vector<bool>& taken) {
  Swing swing(frames.size());
  for (auto [column, end] = core.padded(2).within(map.columns()); column < end; ++column) {
    for (std::int64_t frame = frames.low; frame < frames.high && !taken[column]; ++frame)
      swing[frame - frames.low] += map.powers(frame)[column];
    taken[column] = true;
  }
  return swing - swing.sum() / static_cast<double>(swing.size());
}

bool is_steady(const Spectrogram& map, Frames frames, const Track& track) {
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    if (std::abs(map.excess(frame, track.core).sum / track.energy - 1) > 0.3) return false;
  }
  return true;
}

/// How often it crosses its mean. 0 if it stays on one side for long: packets that follow each
/// other are no symbols.
int turns_of(const Swing& swing) {
  int turns = 0;
  std::size_t held = 0;
  bool above = false;
  for (const double value : swing) {
    held = std::exchange(above, value > 0) == (value > 0) ? held + 1 : 0;
    turns += held == 0 ? 1 : 0;
    if (3 * held > swing.size()) return 0;
  }
  return turns;
}

/// Fisher's measure of how surely one falls as the other rises, in so many independent frames.
double opposition(const Swing& a, const Swing& b, double frames) {
  const double correlation = (a * b).sum() / std::sqrt((a * a).sum() * (b * b).sum() + 1e-300);
  return std::atanh(-0.999 * correlation) * std::sqrt(frames - 3);
}

/// Drops tones, the worst first, for as long as that steadies the total.
void keep_steadiest(std::vector<Tone>& tones, Swing& total) {
  while (!tones.empty()) {
    const auto gain = [&](const Tone& each) {
      return (each.swing * (2.0 * total - each.swing)).sum();
    };
    const auto worst = std::ranges::max_element(tones, {}, gain);
    if (gain(*worst) < 0) return;
    total -= worst->swing;
    tones.erase(worst);
  }
}

bool is_as_strong(const Track& a, const Track& b) {
  // One that already holds several tones has the power of them all.
  return are_within(4, a.energy, b.energy) || are_within(4, a.peak, b.peak);
}

}  // namespace

bool is_return_of(const Track& tone, const Track& earlier) {
  const auto [narrower, wider] = std::minmax({tone.core.size(), earlier.core.size()});
  return earlier.whole && tone.span.within(earlier.whole->span.padded(2)) == tone.span &&
         is_as_strong(tone, earlier) && -2 * tone.core.gap_to(earlier.core) > narrower &&
         wider <= 4 * narrower;
}

std::vector<Track*> taking_turns_with(const Track& tone, const Spectrogram& map,
                                      const Fitter& fitter, Tracks& tracks) {
  const Frames frames = tone.span.padded(-1).last(kLongestBox / 2).within(map.frames);
  const auto is_alike = [&](const Track& other) {
    return &other != &tone && other.span.overlaps(frames.padded(1)) && is_as_strong(other, tone) &&
           2 * other.core.gap_to(tone.core) < map.columns().size();
  };
  const auto is_new = [&](const Track& other) {
    return !other.closed && !(tone.whole && other.whole == tone.whole);
  };
  if (frames.size() < kLeastTurnFrames ||
      std::ranges::none_of(tracks | std::views::filter(is_alike), is_new) ||
      is_steady(map, frames.last(kEpochFrames), tone))
    return {};
  std::vector<bool> taken(map.columns().size());
  const Swing own = swing_of(map, frames, tone.core, taken);
  const int turns = turns_of(own);
  if (turns < kLeastTurns) return {};

  std::vector<Tone> tones;
  Swing total = own;
  // The open ones take their columns first.
  for (const bool closed : {false, true}) {
    for (Track& other : tracks | std::views::filter(is_alike)) {
      if (other.closed != closed || tones.size() == kMostTones) continue;
      total += tones.emplace_back(Tone{&other, swing_of(map, frames, other.core, taken)}).swing;
    }
  }
  keep_steadiest(tones, total);
  // A common start is evidence too. A converter that clips holds the sum of any senders steady.
  const bool together = std::ranges::all_of(tones, [&](const Tone& each) {
    return static_cast<double>(std::abs(each.track->span.low - tone.span.low)) <=
           2 + std::min(fitter.max_gap(tone), fitter.max_gap(*each.track));
  });
  const auto independent = static_cast<double>(std::min<std::int64_t>(2L * turns, frames.size()));
  const auto is_sure = [&](const Swing& swing, double deviations) {
    return opposition(swing, total - swing, independent) > deviations;
  };
  std::vector<Track*> found;
  if ((tone.clipped && !together) || !is_sure(own, together ? 3.5 : 5.5)) return found;
  for (const Tone& each : tones) {
    if (is_new(*each.track) && is_sure(each.swing, 3)) found.push_back(each.track);
  }
  return found;
}

}  // namespace chirpd::dsp::burst
