#include "dsp/detectors/pulse/second_look.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {

void find_hidden_cells(Series& series, const Claims& claims, const Thresholds& thresholds,
                       int trial, Span span, std::vector<float>& sums, std::vector<Cell>& out) {
  // From a start at which the windows of every level line up.
  const std::int64_t start = span.start & -(std::int64_t{1} << step_shift(thresholds.max_level));
  sums.assign(span.end - start, 0.0F);
  std::fill(sums.begin() + (span.start - start), sums.end(), static_cast<float>(thresholds.mean));
  claims.each_free(trial, span, false, [&](Span part) {
    while (part.width() > 0) {
      const Series::Chunk& chunk = series.at(trial, part.start);
      const Span own = part.within(chunk.span);
      std::copy_n(&chunk.power[own.start - chunk.span.start], own.width(),
                  &sums[own.start - start]);
      part.start = own.end;
    }
    return true;
  });

  for (int level = 0; level <= thresholds.max_level; ++level) {
    // `sums` holds samples for the first two levels, and then half windows.
    const std::int64_t count = std::ssize(sums) - (level > 0 ? 1 : 0);
    const auto window = [&](std::int64_t i) {
      return i < 0 || i >= count ? 0 : level == 0 ? sums[i] : sums[i] + sums[i + 1];
    };
    const float least = thresholds.gate.least[level];
    // Nearly always none is over, which a count in vectors shows.
    int over = 0;
    if (level == 0) {
      for (const float sum : sums) over += sum >= least ? 1 : 0;
    } else {
      for (std::int64_t i = 0; i < count; ++i) over += sums[i] + sums[i + 1] >= least ? 1 : 0;
    }
    for (std::int64_t i = 0; over > 0 && i < count; ++i) {
      const float sum = level == 0 ? sums[i] : sums[i] + sums[i + 1];
      if (sum < least || sum <= window(i - 1) || sum < window(i + 1)) continue;
      const std::int64_t first = start + (i << step_shift(level));
      if (first >= span.start)
        out.push_back({{first, first + width_of(level)}, level, trial, sum, &thresholds});
    }
    if (level == 0) continue;
    for (std::size_t i = 0; i < sums.size() / 2; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
    sums.resize(sums.size() / 2);
  }
}

std::optional<Thresholds> thresholds_in_gaps(Series& series, const Thresholds& thresholds,
                                             int trial, Span span, std::vector<float>& sums) {
  const std::int64_t length = kSegment * std::llround(thresholds.cluster);
  sums.clear();
  for (std::int64_t at = span.start; at + length <= span.end; at += length) {
    sums.push_back(static_cast<float>(series.sum(trial, {at, at + length}) /
                                      (static_cast<double>(length) * thresholds.mean)));
  }
  // Noise at the floor is hardly ever this low.
  if (8 * std::ranges::count_if(sums, [](float power) { return power < 0.45F; }) <
      std::ssize(sums) + kTileSegments)
    return std::nullopt;
  const float limit = quiet_limit([&](float most) {
    SegmentSums kept;
    for (const float power : sums) {
      if (power <= most) kept = {kept.count + 1, kept.sum + power, kept.squares + power * power};
    }
    return kept;
  });
  SegmentSums gaps;
  int switches = 0;
  for (std::size_t i = 1; i + 1 < sums.size(); ++i) {
    switches += (sums[i] <= limit) != (sums[i - 1] <= limit) ? 1 : 0;
    if (std::max({sums[i - 1], sums[i], sums[i + 1]}) <= limit)
      gaps = {gaps.count + 1, gaps.sum + sums[i]};
  }
  if (switches < 3 || gaps.count < kLeastQuietSegments ||
      !(gaps.mean() < 0.5F && gaps.mean() > 1e-9F))
    return std::nullopt;

  Thresholds lower = thresholds;
  const double samples = static_cast<double>(gaps.count) * kSegment;
  lower.mean *= gaps.mean();
  for (int level = lower.min_level; level <= lower.max_level; ++level) {
    CoaddNoise& noise = lower.noise[level];
    noise.amplify(gaps.mean());
    noise.widen(1 + (width_of(level) / lower.cluster + lower.sigma * lower.sigma) / samples);
    lower.gate.least[level] = static_cast<float>(noise.sum_at(lower.sigma));
  }
  return lower;
}

}  // namespace chirpd::dsp::pulse
