#include "dsp/detectors/burst/fitter.hpp"

#include <array>
#include <cmath>
#include <tuple>

#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Whatever lies this far under a signal counts as off: its skirts, its tail, another's leakage.
constexpr double kOnOffRatio = 100;
/// The scores that end a signal, and that bring it back after a gap.
constexpr double kPatience = 9;
constexpr double kReturn = 12;
/// What a cover takes from the score, so that noise after it does not pass for the signal.
constexpr double kCoverCost = 5;
constexpr int kMeanBlock = 32;
/// A fade takes at least this long for each factor of e in power.
constexpr int kFadeFrames = 4;
/// A skirt's mean excess that makes no difference.
constexpr double kLeastSkirt = 0.25;
/// A silence of this many symbols ends a transmission.
constexpr double kGapSymbols = 32;

/// A strong signal's clicks lift a frame's level, which makes the signal look weaker by this
/// factor.
float lift_of(const Spectrogram& map, Track& track, std::int64_t frame) {
  const float noise = map.noise(frame, track.core);
  if (noise == 0) return 1;
  track.noise = std::min(noise, 1.002F * track.noise);
  return noise / track.noise;
}

}  // namespace

double skirt_towards(const Spectrogram& map, Frames frames, Columns band, const Track& strong,
                     int parts) {
  constexpr int kNarrowest = 6;
  const int inward = band.low < strong.core.low ? 1 : -1;
  const int apart = band.gap_to(strong.core);
  const int width = std::max(apart / 6, kNarrowest);
  const auto level = [&](int direction, int part) {
    const int low = direction > 0 ? band.high + part * width : band.low - (part + 1) * width;
    return map.mean_excess(frames, {low, low + width});
  };
  double lowest = level(apart < width ? -inward : inward, 0);
  for (int part = 1; part < std::min(parts, apart / width) && lowest > kLeastSkirt; ++part)
    lowest = std::min(lowest, level(inward, part));
  return lowest;
}

double Covers::skirt_in(Frames frames) const {
  double sum = 0;
  for (const Cover& cover : covers_)
    sum += 2 * cover.span.within(frames).size() > frames.size() ? cover.skirt : 0;
  return sum;
}

void Covers::find(const Spectrogram& map, const Tracks& tracks, const Track& own, Frames frames) {
  covers_.clear();
  for (const Track& other : tracks) {
    // It is followed only up to the horizon, and a fit looks beyond that.
    const bool goes_on = !other.walk.ended && (other.walk.frames == 0 || !other.advanced);
    const Frames span{other.span.low - 1, (goes_on ? map.frames.high : other.span.high) + 1};
    if (other.peak <= kOnTop * own.peak || !span.overlaps(frames)) continue;
    // What was there before it is none of its skirt, and has a known level.
    const auto lead = static_cast<double>(other.span.low - own.span.low);
    const bool earlier =
        lead > 4 && own.density() * std::sqrt(independent_cells(lead, own.core.size())) > 8;
    const Columns band =
        (own.density() < kStrong && !earlier && own.skirt == 0 ? other.shadow() : other.core)
            .padded(1);
    if (band.overlaps(own.core)) covers_.push_back({span, band});
    const Frames shared = span.padded(-1).within(frames).within(map.frames).last(kEpochFrames);
    if (other.density() < kStrong || shared.size() == 0) continue;
    const double least = std::max(own.density() / 100, kLeastSkirt);
    const bool reaches = !other.core.overlaps(own.core) &&
                         other.skirt_at(std::abs(other.core.middle() - own.core.middle())) > least;
    if (reaches && own.skirt > 0 && other.span.low < own.span.low) {
      covers_.push_back({span, {}, own.skirt});
      continue;
    }
    // What has been there ever since it began is fitted with its skirt, as part of that.
    const Frames first{other.span.low + 1, other.span.low + 1 + kTileFrames};
    if (!earlier && (!reaches || own.span.low < first.high ||
                     3 * map.mean_excess(first, own.core) > own.density()))
      continue;
    const double skirt = reaches ? skirt_towards(map, shared, own.core.padded(1), other) : 0;
    // A skirt that fills the band is in the frames' levels.
    double lift = 0;
    for (std::int64_t frame = shared.low; earlier && frame < shared.high; ++frame)
      lift += map.noise(frame, own.core) / own.noise / static_cast<double>(shared.size());
    // One that lies within its band may fill the rest of that with its sidebands.
    const Columns inner = band.within(own.core);
    const auto sum = [&](Columns part) { return map.mean_excess(shared, part) * part.size(); };
    const bool floods = earlier && inner.size() > 0 && inner != own.core &&
                        sum(own.core) - sum(inner) >
                            3 * std::max(own.density(), 1.0) * (own.core.size() - inner.size());
    if (floods || (earlier && 3 * (lift * (1 + skirt) - 1) > std::max(own.density(), 1.0)))
      covers_.push_back({span, own.core});
    else if (skirt > least)
      covers_.push_back({span, {}, skirt});
  }
  std::ranges::sort(covers_, {}, [](const Cover& cover) { return cover.band.low; });
}

struct Fitter::Score {
  /// For a mean of so many independent `terms`, which is `base` with the signal off and `excess`
  /// more with it on. It expects less of a weak one, whose level is unsure.
  Score(double base, double excess, double terms) {
    const double on = base + std::max(excess, 0.1) * (excess < kStrong ? 0.7 : 1);
    const double off = std::max(base, on / kOnOffRatio);
    slope = terms * (1 / off - 1 / on);
    cost = terms * std::log(on / off);
    most = 4 * on + 4 / terms;
  }

  /// One loud frame or column counts for no more than a few of the signal's own.
  double operator()(double mean) const { return slope * std::min(mean, most) - cost; }

  double slope, cost, most;
};

Fitter::Score Fitter::frame_score(const Track& track, double density) const {
  return {track.off(), density + 1 - track.off(),
          independent_cells(kEpochFrames, track.core.size()) / kEpochFrames * map_.channels};
}

double Fitter::max_gap(const Track& track) const {
  // A signal of one bin has one symbol in two frames.
  return max_gap_.value_or(2 * kGapSymbols / std::clamp(track.width, 2.0, 2 * kGapSymbols));
}

std::int64_t Fitter::slack(const Track& track) const {
  const Score score = frame_score(track, track.density());
  const double gain = std::min(score(1 + track.density()), -score(track.off()));
  return 2 + std::llround(std::min(kPatience / 2 / std::max(gain, 1e-3), 64.0));
}

/// One that was hardly heard has too unsure a level and band to be known again after a long cover.
bool Fitter::is_lost(const Track& track, double hidden, double heard) const {
  return track.density() < kStrong && track.span.low > kTileFrames && heard < kEpochFrames &&
         hidden > std::max(max_gap(track), 8 * (heard - kTileFrames));
}

/// Whether what a cover leaves in these frames is wider than the track was.
bool Fitter::is_another(const Track& track, Frames frames) const {
  frames = frames.within(map_.frames);
  const auto reaches = [&](const Track& other) {
    return other.peak > kOnTop * track.peak && (!other.walk.ended || other.is_on_in(frames)) &&
           other.skirt_at(std::abs(other.core.middle() - track.core.middle())) > kLeastSkirt;
  };
  if (frames.size() == 0 || std::ranges::any_of(tracks_, reaches)) return false;
  const int width = std::max(track.core.size() / 2, 6);
  const double chance =
      4 * track.off() / std::sqrt(independent_cells(static_cast<double>(frames.size()), width));
  const Columns near = track.core.padded(2);
  const auto rise = [&](Columns band) { return map_.mean_excess(frames, band) + 1 - track.off(); };
  const double own = rise(track.core);
  return own > chance && std::max(rise({near.low - width, near.low}),
                                  rise({near.high, near.high + width})) > std::max(own / 3, chance);
}

/// The front end takes a tone at 0 Hz for an offset, and goes on subtracting it after the signal
/// has stopped. That leaves a plain line, without even the click of an end.
bool Fitter::is_only_offset(const Track& track, std::int64_t frame) const {
  const Columns centre = map_.centre;
  if (!track.core.overlaps(centre)) return false;
  const Columns band = track.core.joined(centre.padded(4)).within(map_.columns());
  const double line = map_.excess(frame, centre).sum;
  const double rest = map_.excess(frame, band).sum - line;
  const double chance = 7 * std::sqrt(2.0 * band.size());
  if (line < 2 * kStrong || rest > (track.whole ? chance : std::min(line / 2, chance)))
    return false;
  // Unless it was no more than a line before, either.
  constexpr int kLatest = 4;
  const auto power_in = [&](Columns part) {
    return map_.mean_excess(track.span.last(kLatest), part) * part.size();
  };
  return track.whole ||
         (track.span.size() > kLatest && power_in(band) > 1.08 * power_in(centre) + chance / 4);
}

/// Empty where the track is hidden.
std::optional<Spectrogram::Excess> Fitter::excess(const Track& track, std::int64_t frame) const {
  Spectrogram::Excess total;
  int columns = 0;
  const bool heard = covers_.each_free(frame, track.core, track.core, [&](Columns part) {
    const Spectrogram::Excess own = map_.excess(frame, part);
    total = {total.sum + own.sum, std::max(total.peak, own.peak)};
    columns += part.size();
  });
  if (!heard || columns == 0) return std::nullopt;
  total.sum *= static_cast<float>(track.core.size()) / static_cast<float>(columns);
  return total;
}

void Fitter::set_base(Track& track, Frames frames) {
  covers_.find(map_, tracks_, track, frames);
  track.pedestal = covers_.skirt_in(track.span);
  track.base = base_of(track);
}

/// With the weaker tracks that were in its band before it.
double Fitter::base_of(const Track& track) const {
  double base = 1;
  for (const Track& other : tracks_) {
    const bool under = &other != &track && kOnTop * other.peak < track.peak &&
                       other.span.low + 4 < track.span.low && other.is_on_in(track.span);
    if (under)
      base += other.density() * std::max(-other.core.gap_to(track.core), 0) / track.core.size();
  }
  return base;
}

void Fitter::trim_span(Track& track) const {
  const Score score = frame_score(track, track.density());
  const Frames span = track.span;
  std::int64_t first = span.low;
  double total = 0;
  double energy = 0;
  double heard = 0;
  double hidden = 0;
  double best = -HUGE_VAL;
  for (std::int64_t frame = span.low; frame < span.high; ++frame) {
    const auto own = excess(track, frame);
    hidden = own ? 0 : hidden + 1;
    if (hidden == kTileFrames) total -= kCoverCost;
    if (!own && is_lost(track, hidden, heard)) total = 0;
    if (!own) continue;
    if (total <= 0) {
      total = energy = heard = 0;
      first = frame;
    }
    total += score(1 + own->sum / static_cast<float>(track.core.size()));
    energy += own->sum;
    heard += 1;
    if (total <= best) continue;
    best = total;
    track.span = {first, frame + 1};
    track.energy = std::max(energy / heard, 0.1);
    track.weight = heard;
  }
}

/// A signal that sweeps or shifts keeps its power. So what it lacks within its core is looked for
/// beside that, and if it is there the core grows. Returns the energy that this adds.
double Fitter::follow_move(Track& track, std::int64_t frame, int direction,
                           Spectrogram::Excess inside, double lift) const {
  const int reach = track.core.size() + 12;
  const double deviation = std::sqrt(2.0 * reach / map_.channels);
  const double energy = track.energy / lift;
  if (energy < 8 * deviation) return 0;
  const double least = 0.1 * energy + 10 * reach * covers_.skirt_in({frame, frame + 1});
  const std::int64_t before =
      std::clamp<std::int64_t>(frame - 2L * direction, map_.frames.low, map_.frames.high - 1);
  // Only a line jumps: a tone, or a sweep that starts again.
  const bool may_jump = inside.sum < energy / 2 && (track.moves >= 2 || track.core.size() <= 8);
  for (const int side : {-1, 1}) {
    const Columns core = track.core;
    Columns beside =
        (side < 0 ? Columns{core.low - reach, core.low} : Columns{core.high, core.high + reach})
            .within(map_.columns());
    const float at_edge = map_.excess(frame, core.padded(3).within(beside)).peak;
    if (!may_jump && at_edge < inside.peak / 4) continue;
    if (map_.excess(frame, beside).sum < least) continue;
    for (const Track& other : tracks_) {
      if (&other == &track || other.energy < 0.1 * track.energy || !other.core.overlaps(beside) ||
          other.span.low + 2 > frame || !other.is_on_in({frame - kAheadFrames, frame + 1}))
        continue;
      beside = side < 0 ? Columns{other.core.high + 2, core.low}
                        : Columns{core.high, other.core.low - 2};
      beside.low = std::min(beside.low, beside.high);
    }
    if (beside.size() == 0) continue;
    const Spectrogram::Excess outside = map_.excess(frame, beside);
    const double total = inside.sum + outside.sum;
    if (outside.sum < std::max(least, 4 * deviation) || total > 2 * energy) continue;
    // A key click is low and wide.
    if (2 * total < energy && 16 * outside.peak < track.peak) continue;
    // A neighbour would have been there before, and would not lie at the very edge.
    const double added = outside.sum - map_.excess(before, beside).sum;
    const bool crept = at_edge > outside.peak / 4 &&
                       (track.moves > 0 || core.size() > 8 || 2 * added > outside.sum ||
                        2 * map_.excess(frame, core.padded(3).within(beside)).sum > outside.sum);
    const double chance = 3 * std::sqrt(4 * (double{outside.sum} + beside.size()) / map_.channels);
    const bool jumped =
        may_jump && std::abs(total / energy - 1) < 0.4 && added > std::max(0.4 * energy, chance);
    if (!crept && !jumped) continue;
    track.moves += crept ? 1 : 0;
    int& end = side < 0 ? track.core.low : track.core.high;
    double gained = 0;
    while (gained < 0.9 * outside.sum && track.core.size() < core.size() + beside.size()) {
      gained += map_.powers(frame)[side < 0 ? end - 1 : end] - 1;
      end += side;
    }
    track.width = std::max(track.width, track.core.size() / 4.0);
    track.peak = std::max(track.peak, outside.peak);
    track.base = base_of(track);
    return gained;
  }
  return 0;
}

void Fitter::walk(Track& track, Walk& state, int direction, std::int64_t limit, bool may_move) {
  if (state.frames == 0 && state.latest == 0) {
    const Frames inside = (direction > 0 ? Frames{state.next - 1 - kFadeFrames, state.next}
                                         : Frames{state.next + 1, state.next + 2 + kFadeFrames})
                              .within(map_.frames);
    for (std::int64_t frame = inside.low; frame < inside.high; ++frame)
      state.latest = std::max<double>(state.latest, map_.excess(frame, track.core).sum);
  }
  // A transmission ends in a step. One that fades is expected at the level that it has faded to.
  const auto expected = [&] {
    const double density = track.density();
    if (state.latest == 0) return density;
    return std::min(density, std::max({2 * state.latest / track.core.size(), density / kOnOffRatio,
                                       kStrong / 2 * track.off()}));
  };
  double scored = expected();
  Score score = frame_score(track, scored);
  const double longest_gap = max_gap(track);
  // Each frame of a gap is a chance for noise to pass for the signal's return.
  const auto is_sure = [&](double gain) {
    return gain > kReturn && gain > kReturn + std::log1p(longest_gap);
  };
  const bool covered = covers_.any_in(map_.frames);
  const auto most_skipped = static_cast<std::int64_t>(std::min(longest_gap, kTileFrames - 1.0));
  if (direction > 0 && !state.ended)
    map_.prefetch({state.next + most_skipped, std::min(limit, state.next + kEpochFrames)},
                  track.core, most_skipped + 1);
  for (; direction * (limit - state.next) > 0 && !state.ended; state.next += direction) {
    // A strong signal that is on again within the longest gap need not be looked at meanwhile,
    // once a sweep would have shown itself.
    const bool steady = direction > 0 && !covered && state.frames == 0 && track.moves == 0 &&
                        scored > kStrong && track.weight >= kEpochFrames;
    std::int64_t skipped = steady ? std::min(most_skipped, limit - 1 - state.next) : 0;
    if (skipped > 0 && (2 * map_.excess(state.next + skipped, track.core).sum < track.energy ||
                        is_only_offset(track, state.next + skipped)))
      skipped = 0;
    state.next += skipped;
    auto own = covered ? excess(track, state.next) : map_.excess(state.next, track.core);
    if (own && direction > 0 && is_only_offset(track, state.next)) {
      // It may be a symbol, if the signal goes on afterwards.
      const int longest = 2 * own->sum > track.energy ? kLongestBox : kEpochFrames;
      own = Spectrogram::Excess{};
      if (state.gap == 0 && state.hidden < longest) own.reset();
    } else if (own && state.hidden > kEpochFrames) {
      state.ended =
          is_another(track, direction > 0 ? Frames{state.next, state.next + kAheadFrames}
                                          : Frames{state.next - kAheadFrames, state.next});
      if (state.ended) break;
    }
    state.hidden = own ? 0 : state.hidden + 1;
    if (state.hidden == kTileFrames)
      state.lowest = state.score = std::min(state.score, -kCoverCost);
    state.ended = !own && is_lost(track, state.hidden, static_cast<double>(track.span.size()));
    if (!own) continue;
    const double lift =
        std::min<double>(lift_of(map_, track, state.next), std::max(scored / 8, 1.0));
    double energy = lift * own->sum;
    if (may_move && energy < 0.85 * track.energy && state.gap < 2) {
      const double gained = follow_move(track, state.next, direction, *own, lift);
      if (gained != 0) score = frame_score(track, expected());
      energy += lift * gained;
    }
    state.score += score(1 + energy / track.core.size());
    state.energy += energy * static_cast<double>(1 + skipped);
    state.frames += static_cast<int>(1 + skipped);
    if (state.score <= state.lowest) {
      state.lowest = state.score;
      state.gap = state.frames;
      state.gap_energy = state.energy;
    }
    if (state.score <= 0 && !(state.gap <= longest_gap && is_sure(state.score - state.lowest))) {
      state.ended = state.frames > kLongestBox + longest_gap ||
                    (state.gap > longest_gap && state.score < -kPatience);
      continue;
    }
    // A weak signal's dips are the noise's, and a strong one's are gaps.
    const bool keyed = state.score <= 0 || track.density() > kStrong;
    const int frames = state.frames - (keyed ? state.gap : 0);
    track.weight = std::min<double>(track.weight + frames, kLongestBox);
    track.energy += (state.energy - (keyed ? state.gap_energy : 0) - frames * track.energy) *
                    (1 / std::max<double>(track.weight, frames));
    track.energy = std::max(track.energy, 0.1);
    track.peak = std::max(track.peak, own->peak);
    track.span = track.span.joined({state.next, state.next + 1});
    state = {.next = state.next,
             .latest = std::max(energy, state.latest * (1 - 1.0 / kFadeFrames))};
    if (std::abs(expected() - scored) < 0.05 * scored) continue;
    scored = expected();
    score = frame_score(track, scored);
  }
}

/// It does not reach back into a transmission on its band that has stopped, unless that hid it.
std::int64_t Fitter::earliest(const Track& track) const {
  std::int64_t first = map_.frames.low;
  for (const Track& other : tracks_) {
    if ((other.advanced || other.walk.hidden > 0) && other.span.high <= track.span.low &&
        other.core.overlaps(track.core) && other.energy > 0.1 * track.energy &&
        other.peak <= kOnTop * track.peak)
      first = std::max(first, other.span.high);
  }
  return first;
}

float Fitter::column_mean(int column) {
  const int first = column / kMeanBlock * kMeanBlock;
  if (!has_block_[column / kMeanBlock]) {
    has_block_[column / kMeanBlock] = true;
    Four sums[kMeanBlock / 4] = {};
    for (std::int64_t frame = averaged_.low; frame < averaged_.high; ++frame) {
      const float* row = map_.powers(frame) + first;
      for (std::size_t i = 0; i < std::size(sums); ++i) sums[i] += four_at(row + 4 * i);
    }
    for (int i = 0; i < kMeanBlock; ++i)
      means_[first + i] = sums[i / 4][i % 4] / static_cast<float>(averaged_.size());
  }
  return means_[column];
}

/// The column past the core's new edge. The core stops at another track, though it crosses a narrow
/// one that was there before it, and it stops in a valley.
int Fitter::grow(const Track& track, const Score& score, int direction) {
  int edge = direction < 0 ? track.core.low - 1 : track.core.high;
  const double level = 1 + track.density();
  const double quickness = std::min(static_cast<double>(averaged_.size()) / 24, 0.5);
  double total = 0;
  double smooth = level;
  double valley = level;
  int at_valley = edge;
  for (int column = edge; map_.columns().holds(column) && total > -kPatience; column += direction) {
    const auto owner = std::ranges::find_if(owners_, [&](const Track* other) {
      return (level < 1 + kStrong ? other->shadow() : other->core).padded(1).holds(column);
    });
    if (owner != owners_.end()) {
      const Track& other = **owner;
      if (other.with_skirts().size() > 8 || other.span.low + 4 >= track.span.low) break;
      continue;
    }
    const double mean = column_mean(column);
    smooth += quickness * (mean - smooth);
    if (smooth > 6 * valley && 3 * valley < level) return at_valley;
    total += score(mean);
    if (total > 0) {
      total = 0;
      edge = column + direction;
    }
    if (smooth < valley) {
      valley = smooth;
      at_valley = edge;
    }
  }
  return edge;
}

void Fitter::fit_band(Track& track, Frames frames) {
  // In its longest stretch that nothing hides.
  averaged_ = covers_.any_in(frames) ? Frames{} : frames;
  for (Frames run{frames.low, frames.low}; averaged_ != frames && run.high < frames.high;) {
    if (!covers_.each_free(run.high++, track.core, {}, [](Columns /*part*/) {})) run.low = run.high;
    if (run.size() > averaged_.size()) averaged_ = run;
  }
  if (averaged_.size() > 0) frames = averaged_;
  averaged_ = frames;
  means_.resize(map_.columns().size());
  has_block_.assign(means_.size() / kMeanBlock, false);
  owners_.clear();
  for (const Track& other : tracks_) {
    if (&other != &track && kOnTop * other.peak >= track.peak && other.is_on_in(frames))
      owners_.push_back(&other);
  }
  const double terms = independent_cells(static_cast<double>(frames.size()), kMeanBlock) /
                       kMeanBlock * map_.channels;
  const auto is_free = [&](int column) {
    return std::ranges::none_of(owners_,
                                [&](const Track* other) { return other->core.holds(column); });
  };
  // Gives the score for the core as it now is.
  const auto measure = [&] {
    double sum = 0;
    double squares = 0;
    int free = 0;
    for (int column = track.core.low; column < track.core.high; ++column) {
      if (!is_free(column)) continue;
      const double own = column_mean(column) - 1;
      sum += own;
      squares += own * own;
      ++free;
    }
    const double mean = std::max(sum / std::max(free, 1), 0.1);
    track.energy = mean * track.core.size();
    // Between the core, and the few bins of a keyed carrier that hold most of its power.
    track.width = std::sqrt(track.core.size() * std::clamp(sum * sum / std::max(squares, 1e-9), 1.0,
                                                           1.0 * track.core.size()));
    return Score(track.off(), mean + 1 - track.off(), terms);
  };
  for (int round = 0; round < 4; ++round) {
    const Columns before = track.core;
    Score score = measure();
    double total = 0;
    double best = -HUGE_VAL;
    for (int column = before.low, first = column; column < before.high; ++column) {
      if (!is_free(column)) continue;
      if (total <= 0) first = column;
      total = std::max(total, 0.0) + score(column_mean(column));
      if (total > best) track.core = {first, column + 1};
      best = std::max(best, total);
    }
    score = measure();
    track.core = {grow(track, score, -1) + 1, grow(track, score, 1)};
    if (track.core == before) break;
  }
  measure();
}

/// A box on a speckle of a wide signal would be given a line's long gaps, and so run into the next
/// transmission. It gets that signal's band first.
void Fitter::widen_speckle(Track& track) {
  const auto box = std::tuple(track.core, track.energy, track.width);
  const Frames next{track.span.high + 1, track.span.high + 1 + kTileFrames};
  const double later = map_.mean_excess(next, track.core);
  fit_band(track, track.span);
  // One of many lines goes on standing out.
  if (track.width < 2 * kGapSymbols ||
      later > 2 * std::max(map_.mean_excess(next, track.core), 1.0))
    std::tie(track.core, track.energy, track.width) = box;
}

void Fitter::fit(Track& track, std::int64_t horizon) {
  const Frames seed = track.span;
  const float peak = track.peak;
  track.energy = std::max(map_.mean_excess(seed, track.core), 0.1) * track.core.size();
  for (int round = 0; round < 4; ++round) {
    const Columns before = track.core;
    const std::int64_t reach = track.density() > kStrong ? kAheadFrames : kLongestBox / 2;
    const Frames near = seed.padded(reach).within({earliest(track), map_.frames.high});
    set_base(track, near.joined(track.span));
    trim_span(track);
    if (round == 0 && track.skirt == 0 && track.density() > kStrong) widen_speckle(track);
    Walk back{.next = track.span.low - 1};
    walk(track, back, -1, near.low - 1, false);
    Walk on{.next = track.span.high};
    walk(track, on, 1, near.high, false);
    if (track.skirt == 0) fit_band(track, track.span);
    if (track.core == before && round > 0) break;
  }
  if (track.density() < kStrong) track.peak = peak;
  set_base(track, {earliest(track), map_.frames.high});
  track.span = track.span.within({map_.frames.low, std::max(horizon, track.span.low + 1)});
  if (track.density() > kStrong) {
    // From its seed alone, so that every move of a sweep is seen.
    const Frames start = seed.within(track.span);
    if (start.size() > 0) track.span = start;
  }
  trim_span(track);
  // A faint one may have run into a signal beyond the horizon.
  if (track.density() < kStrong) track.peak = peak;
  Walk back{.next = track.span.low - 1};
  walk(track, back, -1, earliest(track) - 1, true);
  track.walk = {.next = track.span.high};
  walk(track, track.walk, 1, horizon, true);
  track.advanced = true;
  track.fitted = track.span.size();
}

void Fitter::trim(Track& track) {
  set_base(track, track.span);
  trim_span(track);
}

void Fitter::tighten(Track& track) const {
  const Frames frames = track.span.last(kLongestBox);
  const bool bloated =
      track.moves > 0 || track.peak > 2 * track.energy || track.core.size() > 2 * track.width + 1;
  if (!bloated || track.density() < kStrong || track.span.size() < 2L * kLongestBox ||
      frames.low < map_.frames.low)
    return;
  std::array<std::vector<float>, 2> halves;
  halves.fill(std::vector<float>(track.core.size()));
  float peak = 0;
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    const float* row = map_.powers(frame) + track.core.low;
    for (float& sum : halves.at(2 * (frame - frames.low) / kLongestBox)) {
      peak = std::max(peak, *row);
      sum += *row++ - 1;
    }
  }
  const auto band_in = [&](const std::vector<float>& sums) {
    const auto counts = [least = std::ranges::max(sums) / kOnOffRatio](float sum) {
      return sum >= least;
    };
    return Columns{
        track.core.low + static_cast<int>(std::ranges::find_if(sums, counts) - sums.begin()),
        track.core.high -
            static_cast<int>(std::find_if(sums.rbegin(), sums.rend(), counts) - sums.rbegin())};
  };
  // One that moves will be back.
  if (const Columns band = band_in(halves[0]); band.size() > 0 && band == band_in(halves[1])) {
    track.core = band;
    track.skirts = {};
    track.peak = std::min(track.peak, peak);
    track.width = std::min<double>(track.width, band.size());
    track.moves = 0;
  }
}

void Fitter::follow(Track& track, std::int64_t horizon) {
  const Frames frames{std::min(track.walk.next, horizon), horizon};
  covers_.find(map_, tracks_, track, frames);
  track.pedestal = covers_.skirt_in(frames);
  walk(track, track.walk, 1, horizon, true);
  track.advanced = true;
}

}  // namespace chirpd::dsp::burst
