#include "dsp/detectors/burst/skirt_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

constexpr int kStep = 2;
constexpr int kFrames = 2 * kEpochFrames;
constexpr int kWidest = 32;
constexpr int kFlank = 12;
/// A rise of so many deviations has a probability of 2e-8.
constexpr double kDeviations = 5.5;

}  // namespace

void SkirtSearch::sum(Frames frames, Columns band, std::vector<double>& sums) const {
  sums.assign(1 + band.size() / kStep, 0);
  // An epoch's means spare reading its rows.
  const bool has_means = map_.means(frames.low) != nullptr;
  for (auto frame = frames.low; frame < frames.high; frame += has_means ? kEpochFrames : 1) {
    const float* row = (has_means ? map_.means(frame) : map_.powers(frame)) + band.low;
    for (std::size_t i = 1; i < sums.size(); ++i)
      sums[i] += row[kStep * i - 2] + row[kStep * i - 1];
  }
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
}

std::optional<Track> SkirtSearch::operator()(const Track& strong, std::int64_t end) {
  const Frames now{end - kFrames, end};
  const Frames before{
      std::max(now.low - 2 * kFrames, round_up<std::int64_t>(strong.span.low + 1, kEpochFrames)),
      now.low};
  const int turn = strong.core.low + strong.core.high;
  const Columns known = strong.with_skirts();
  const Columns skirts = known.joined({turn - known.high, turn - known.low});
  if (before.size() <= 0 || strong.span.high < end || strong.density() < kStrong ||
      skirts.size() < strong.core.size() + 2 * kFlank)
    return std::nullopt;
  const Columns band = skirts.padded(kWidest).within(map_.columns());
  sum(before, band, before_);
  sum(now, band, now_);
  const auto rise = [&](Columns part) {
    const Columns own = part.within(band);
    const int low = (own.low - band.low) / kStep;
    const int high = (own.high - band.low) / kStep;
    return high - low < 2 ? 0 : (now_[high] - now_[low]) / (before_[high] - before_[low] + 1e-300);
  };
  const double usual = static_cast<double>(now.size()) / static_cast<double>(before.size());
  std::optional<Track> found;
  double best = kDeviations;
  for (int width = 2 * kStep; width <= kWidest; width *= 2) {
    const double deviation =
        std::sqrt((1 / independent_cells(kFrames, width) +
                   1 / independent_cells(static_cast<double>(before.size()), width)) /
                  map_.channels);
    const double least = usual * std::exp(kDeviations * deviation);
    const int step = std::max(width / 4, kStep);
    for (Columns box{band.low, band.low + width}; box.high <= band.high;
         box = {box.low + step, box.high + step}) {
      const double own = rise(box);
      if (own < least || box.overlaps(strong.core.padded(4)) || !box.overlaps(skirts)) continue;
      const Columns near = box.padded(kStep);
      double rest = std::max(
          {usual, rise({near.low - kFlank, near.low}), rise({near.high, near.high + kFlank})});
      for (const int shift : {-kStep, 0, kStep})
        rest = std::max(rest, rise({turn - box.high + shift, turn - box.low + shift}));
      const double deviations = std::log(own / rest) / deviation;
      if (!(deviations > best)) continue;
      best = deviations;
      found.emplace();
      found->span = now;
      found->core = box;
      found->skirt = std::max((1 + map_.mean_excess(now, box)) * rest / own - 1, 0.1);
    }
  }
  return found;
}

}  // namespace chirpd::dsp::burst
