#include "dsp/detectors/burst/keying.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Of the root of a band's power, which is much the same with a tone in it or none.
constexpr double kRootDeviation = 0.78;
/// Sums of its squares still fit a float.
constexpr double kMostPower = 1e15;
constexpr int kLevels = 16;
using Levels = std::array<float, kLevels>;

template <std::size_t kSize>
float sum_of_products(const float* a, const float* b) {
  Four sums[2] = {};
  for (std::size_t i = 0; i < kSize; i += 8) {
    sums[0] += four_at(a + i) * four_at(b + i);
    sums[1] += four_at(a + i + 4) * four_at(b + i + 4);
  }
  return sum_of(sums[0] + sums[1]);
}

float inner(const Levels& a, const Levels& b) {
  return sum_of_products<kLevels>(a.data(), b.data());
}

/// Of each level, for a height that is measured with a deviation of one level. Negative heights are
/// noise too, and one far over the last level says nothing.
const Levels& likelihoods_of(double height) {
  constexpr int kParts = 4;
  constexpr int kBelow = 3;
  static const auto kTable = [] {
    std::array<Levels, kParts*(kLevels + 3 * kBelow)> table{};
    for (std::size_t i = 0; i < table.size(); ++i) {
      for (int level = 0; level < kLevels; ++level) {
        const float apart = static_cast<float>(i) / kParts - kBelow - static_cast<float>(level);
        table[i][level] = std::exp(-apart * apart / 2) + 1e-4F;
      }
    }
    return table;
  }();
  return kTable[static_cast<std::size_t>(
      std::clamp((height + kBelow) * kParts + 0.5, 0.0, kTable.size() - 1.0))];
}

/// A hidden Markov model of a level that jumps now and then. Baum and Welch's method learns how
/// often, and where to. So a faint tone that stays on comes out as clean steps, and a strong or
/// fast one as it was measured. Writes each frame's mean of the levels' `values`.
void smooth(const std::vector<const Levels*>& seen, const Levels& values, std::span<float> means) {
  Levels jumps;  // The chance of a jump to each level, in a frame.
  jumps.fill(0.1F / kLevels);
  jumps[0] = 0.1F;
  Levels ones;
  ones.fill(1);
  std::vector<Levels> before(seen.size());  // Each level's chance, given the earlier frames.
  for (int round = 0; round < 3; ++round) {
    const float stay = 1 - inner(jumps, ones);
    Levels chances = jumps;
    for (std::size_t i = 0; i < seen.size(); ++i) {
      before[i] = chances;
      const float scale = stay / inner(chances, *seen[i]);
      for (int s = 0; s < kLevels; ++s) chances[s] = scale * chances[s] * (*seen[i])[s] + jumps[s];
    }
    Levels later = ones;
    Levels counts{};
    for (std::size_t i = seen.size(); i-- > 0;) {
      for (int s = 0; s < kLevels; ++s) later[s] *= (*seen[i])[s];
      const float scale = 1 / inner(before[i], later);
      const float jumped = scale * inner(jumps, later);
      for (int s = 0; s < kLevels; ++s) {
        chances[s] = scale * before[i][s] * later[s];
        counts[s] += i > 0 ? scale * jumps[s] * later[s] : 0;
        later[s] = stay * scale * later[s] + jumped;
      }
      means[i] = inner(chances, values);
    }
    for (int s = 0; s < kLevels; ++s)
      jumps[s] = (counts[s] + 1.0F / kLevels) / static_cast<float>(seen.size() + 2);
  }
}

/// A strong signal's clicks lift the level that a frame's cells are divided by.
double usual_noise(const Spectrogram& map, Frames frames, const Track& track) {
  const Frames own = track.span.within(frames);
  std::vector<float> noises{track.noise};
  for (std::int64_t frame = own.low; frame < own.high; frame += 1 + own.size() / 16)
    noises.push_back(map.noise(frame, track.core));
  return std::max(noise::ranked(noises, noises.size() / 2), 1e-30F);
}

/// What stands for the `first` track's noise at another's place. Their floors may differ by the
/// receiver's gain, or by noise alone: it is whichever makes the two more alike.
double noise_for(const Spectrogram& map, std::int64_t frame, const Track& track,
                 const Track& first) {
  const double gain =
      (map.floor(frame, track.core) + 1e-30) / (map.floor(frame, first.core) + 1e-30);
  const double apart = std::log(track.peak * track.noise / (first.peak * first.noise));
  return first.noise * (std::abs(apart - std::log(gain)) < std::abs(apart) ? gain : 1);
}

/// What opposition() needs to know of one side's steps.
struct StepSums {
  static constexpr int kLags = 4;

  explicit StepSums(const Keying::Series& steps) {
    std::array<float, Keying::kFrames + kLags> padded{};
    std::ranges::copy(steps, padded.begin());
    for (int lag = 0; lag < kLags; ++lag)
      products[lag] = sum_of_products<Keying::kFrames>(steps.data(), &padded[lag]) + 1e-20;
    for (std::size_t i = 0; i < epochs.size(); ++i)
      epochs[i] = sum_of_products<kEpochFrames>(&steps[i * kEpochFrames], &steps[i * kEpochFrames]);
    const auto scale = static_cast<float>(1 / products[0]);
    for (float& step : padded) step *= scale * step;
    size = std::sqrt(products[0] * sum_of_products<Keying::kFrames>(padded.data(), padded.data()));
    // One start and one stop would be there at any rate. Each spans two frames.
    for (double& squares : epochs) squares -= std::min(squares, 4 * size * size) / 2;
  }

  std::array<double, kLags> products{};
  std::array<double, Keying::kFrames / kEpochFrames> epochs{};  ///< The sum of squares in each.
  double size;                                                  ///< Of a typical step.
};

}  // namespace

double dot(const Keying::Series& a, const Keying::Series& b) {
  return sum_of_products<Keying::kFrames>(a.data(), b.data());
}

void Keying::add(const Spectrogram& map, Frames window, const Box& box,
                 std::span<const Track* const> others, const Track& first) {
  const Frames frames = box.frames.within(window);
  const Columns band = box.band;
  const Track& track = *box.strongest;
  if (frames.size() < 2) return;
  map.prefetch(frames, band);
  const double noise = band.size() * box.base;
  const double off = std::sqrt(noise - 0.45 / map.channels);
  const double most_excess = 3 * std::max(track.energy, 2.0 * track.peak);
  const double most = std::sqrt(noise + most_excess) - off;
  const double usual = usual_noise(map, frames, track);
  const double unit = usual / noise_for(map, frames.low, track, first);
  if (!std::isfinite(unit)) return;  // It has not been heard yet.
  std::vector<Spectrogram::Excess> read(frames.size());
  std::vector<double> heights(frames.size());
  const double deviation = kRootDeviation / std::sqrt(map.channels);
  double spacing = deviation;
  for (std::size_t i = 0; i < read.size(); ++i) {
    const std::int64_t frame = frames.low + static_cast<std::int64_t>(i);
    const double lift = map.noise(frame, track.core) / usual;
    read[i] = map.excess(frame, band);
    for (const Track* other : others) {
      if (other->span.padded(1).holds(frame))
        read[i].sum -= map.excess(frame, other->core.padded(1).within(band)).sum;
    }
    const double height = std::sqrt(std::max(lift * read[i].sum + band.size(), 0.0)) - off;
    heights[i] =
        (height > most && read[i].sum > most_excess) || lift == 0 || lift > 2 + track.peak / 16
            ? HUGE_VAL
            : height;
    if (heights[i] < HUGE_VAL) spacing = std::max(spacing, height / (kLevels - 1));
  }
  const auto power_of = [&](double height) {
    return static_cast<float>(std::min(unit * height * (2 * off + height), kMostPower));
  };
  std::vector<float> means(read.size());
  if (spacing > deviation && std::ranges::max(heights) < HUGE_VAL) {  // It needs no smoothing.
    std::ranges::transform(heights, means.begin(), power_of);
  } else {
    std::vector<const Levels*> seen(read.size());
    std::ranges::transform(heights, seen.begin(),
                           [&](double height) { return &likelihoods_of(height / spacing); });
    Levels values;
    for (int s = 0; s < kLevels; ++s) values[s] = power_of(s * spacing);
    smooth(seen, values, means);
  }
  for (std::size_t i = 0; i < means.size(); ++i) {
    const std::size_t place = frames.low - window.low + i;
    powers[place] += means[i];
    steps[place] += means[std::min(i + 1, means.size() - 1)] - means[std::max(i, 1UL) - 1];
    peaks += means[i] * (read[i].peak - 1);
    sums += means[i] * read[i].sum;
  }
}

Keying& Keying::operator+=(const Keying& other) {
  std::ranges::transform(powers, other.powers, powers.begin(), std::plus());
  std::ranges::transform(steps, other.steps, steps.begin(), std::plus());
  peaks += other.peaks;
  sums += other.sums;
  return *this;
}

Keying& Keying::operator-=(const Keying& other) {
  std::ranges::transform(powers, other.powers, powers.begin(), std::minus());
  std::ranges::transform(steps, other.steps, steps.begin(), std::minus());
  peaks -= other.peaks;
  sums -= other.sums;
  return *this;
}

double Keying::level() const {
  return dot(powers, powers) / std::reduce(powers.begin(), powers.end(), 1e-9);
}

double Keying::frames_on() const {
  return std::reduce(powers.begin(), powers.end(), 0.0) / (level() + 1e-9);
}

double Keying::squares() const { return dot(steps, steps); }

/// Under a Hann window that is 48% to 67%.
bool Keying::is_plain() const { return peaks > 0.42 * sums; }

/// The sum of the steps' products is taken to come from chance meetings, of which half cancel and
/// half do not. Its tail is then Skellam's, which Chernoff's bound gives. That is the logarithm of
/// the rarity of each for a few hops, and half the square of the deviations for many.
double opposition(const Keying& a, const Keying& b) {
  const double cancelled = -dot(a.steps, b.steps);
  if (!(cancelled > 0)) return 0;
  const StepSums one(a.steps);
  const StepSums other(b.steps);
  double frames_each = 1;
  for (int lag = 1; lag < StepSums::kLags; ++lag)
    frames_each +=
        2 * one.products[lag] / one.products[0] * other.products[lag] / other.products[0];
  frames_each = std::max(frames_each, 1.0);
  // Senders on one clock meet more often than their rates say. The steps that add show how often.
  Keying::Series added;
  std::ranges::transform(a.steps, b.steps, added.begin(), [&](float x, float y) {
    return std::max(static_cast<float>(x / one.size) * static_cast<float>(y / other.size), 0.0F);
  });
  const double size = one.size * other.size;
  const double by_rates =
      std::transform_reduce(one.epochs.begin(), one.epochs.end(), other.epochs.begin(), 0.0) /
      (kEpochFrames * size * size);
  const double expected = std::max(by_rates, 2 * dot(added, added)) / frames_each;
  const double met = cancelled / (size * frames_each);
  return met * std::asinh(met / expected) - std::hypot(met, expected) + expected;
}

}  // namespace chirpd::dsp::burst
