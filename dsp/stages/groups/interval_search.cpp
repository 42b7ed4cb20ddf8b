#include "dsp/stages/groups/interval_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace chirpd::dsp {
namespace {

/// A cycle holds at most this many pulses, those of like emitters included.
constexpr std::size_t kMostCyclePulses = 48;
/// Of an interval, as a share of the cycle.
constexpr auto kTolerances = std::to_array({0.001, 0.006, 0.03, 0.25});
constexpr double kMostStaggerTolerance = 0.03;
constexpr double kSeenShare = 0.85;  ///< Of an emitter's pulses, as expected.
// Logarithms of likelihood ratios. A few hundred cycles are tried for each pulse.
constexpr double kProof = 22;
constexpr double kDisproof = 7;

/// The index of the time nearest to `wanted`, if that is within the tolerance.
std::optional<std::size_t> nearest(std::span<const double> times, double wanted, double tolerance) {
  auto at = std::ranges::lower_bound(times, wanted);
  if (at == times.end() || (at != times.begin() && wanted - at[-1] < *at - wanted)) --at;
  if (std::abs(*at - wanted) > tolerance) return std::nullopt;
  return at - times.begin();
}

struct Chain {
  double cycle = 0;
  double tolerance = 0;
  double score = 0;
  std::vector<std::size_t> links;  ///< From the last time back.
};

/// Follows a cycle back from the last time, with Wald's sequential test. `chance` is that of a
/// stray pulse within the tolerance.
void follow(std::span<const double> times, double chance, Chain& chain) {
  const double gain = std::log(kSeenShare / chance);
  const double loss = std::log((1 - kSeenShare) / (1 - chance));
  double score = 0;
  double cycles = 1;
  std::size_t kept = chain.links.size();
  for (int steps = 1; score > chain.score - kDisproof; ++steps) {
    const double wanted = times[chain.links.back()] - steps * chain.cycle;
    if (wanted < times.front() - chain.tolerance) break;
    const auto link = nearest(times, wanted, chain.tolerance * std::sqrt(steps));
    const bool seen = link && *link < chain.links.back();
    score += seen ? gain - std::log(steps) / 2 : loss;
    if (!seen) continue;
    chain.links.push_back(*link);
    cycles += steps;
    chain.cycle = (times.back() - times[*link]) / cycles;
    steps = 0;
    if (score > chain.score) {
      chain.score = score;
      kept = chain.links.size();
    }
  }
  chain.links.resize(kept);
}

/// A chain whose errors fill its tolerance has passed over pulses that jitter by more.
bool is_snug(std::span<const double> times, const Chain& chain) {
  double squares = 0;
  for (std::size_t i = 1; i < chain.links.size(); ++i) {
    const double span = times[chain.links[i - 1]] - times[chain.links[i]];
    squares += std::pow(std::remainder(span, chain.cycle), 2) /
               std::max(std::round(span / chain.cycle), 1.0);
  }
  return 9 * squares < std::pow(chain.tolerance, 2) * static_cast<double>(chain.links.size() - 1);
}

/// The offsets within the cycle at which most cycles have a pulse, from 0 up.
std::vector<double> phases_of(std::span<const double> times, const Chain& chain) {
  const auto starts =
      std::span(chain.links).subspan(1).first(std::min<std::size_t>(chain.links.size() - 1, 16));
  std::vector<double> phases{0};
  // From three cycles, in case a pulse is missing from one.
  for (const std::size_t start : starts.first(std::min<std::size_t>(starts.size(), 3))) {
    for (std::size_t i = start + 1; i < times.size(); ++i) {
      const double offset = times[i] - times[start];
      if (offset > chain.cycle - 2 * chain.tolerance) break;
      if (std::ranges::any_of(
              phases, [&](double known) { return std::abs(known - offset) < 2 * chain.tolerance; }))
        continue;
      double sum = 0;
      std::size_t count = 0;
      for (const std::size_t other : starts) {
        if (const auto again = nearest(times, times[other] + offset, chain.tolerance)) {
          sum += times[*again] - times[other];
          ++count;
        }
      }
      if (count >= 3 && 5 * count >= 3 * starts.size())
        phases.push_back(sum / static_cast<double>(count));
    }
  }
  std::ranges::sort(phases);
  return phases;
}

/// A cycle that repeats itself is several shorter ones.
std::vector<double> shortest_cycle(std::vector<double> intervals, double tolerance) {
  for (std::size_t size = 1; 2 * size <= intervals.size(); ++size) {
    const auto alike = [&](double a, double b) { return std::abs(a - b) < tolerance; };
    if (intervals.size() % size == 0 &&
        std::ranges::equal(std::span(intervals).subspan(size),
                           std::span(intervals).first(intervals.size() - size), alike))
      intervals.resize(size);
  }
  return intervals;
}

}  // namespace

std::optional<Pattern> find_pattern(std::span<const double> times, double error, bool jittered) {
  if (times.size() < 5) return std::nullopt;
  const std::size_t last = times.size() - 1;
  const std::size_t latest = std::min(last, 4 * kMostCyclePulses);
  const double density = static_cast<double>(latest) / (times[last] - times[last - latest]);
  Chain chain;
  for (const double share : kTolerances) {
    if (share > kMostStaggerTolerance && !jittered) break;
    for (std::size_t back = 1; back <= std::min(kMostCyclePulses, last / 4); ++back) {
      chain.cycle = times[last] - times[last - back];
      chain.tolerance = std::max(error, share * chain.cycle);
      // Pulses that come in bunches are denser there than on average.
      const double near = static_cast<double>(back) / chain.cycle;
      const double chance =
          2 * chain.tolerance * std::max(density, back > 3 ? near : 1 / chain.cycle);
      if (!(chance < 0.7)) continue;
      chain.score = 0;
      chain.links = {last, last - back};
      follow(times, chance, chain);
      if (chain.score < kProof) continue;
      if (chain.tolerance > error && share <= kMostStaggerTolerance && !is_snug(times, chain))
        continue;

      std::vector<double> intervals =
          share <= kMostStaggerTolerance ? phases_of(times, chain) : std::vector{0.0};
      for (std::size_t i = 0; i < intervals.size(); ++i)
        intervals[i] = (i + 1 < intervals.size() ? intervals[i + 1] : chain.cycle) - intervals[i];
      // The tightest tolerance that found it may have passed over some of its pulses.
      const double tolerance = std::min(3 * chain.tolerance, 0.35 * std::ranges::min(intervals));
      return Pattern{chain.links.back(), shortest_cycle(std::move(intervals), 2 * chain.tolerance),
                     tolerance};
    }
  }
  return std::nullopt;
}

}  // namespace chirpd::dsp
