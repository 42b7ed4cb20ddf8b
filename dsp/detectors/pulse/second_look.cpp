#include "dsp/detectors/pulse/second_look.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {

namespace {

/// From this level on, half a window is a whole number of segments.
constexpr int kSegmentLevel = 5;

/// Fills `sums` with those of `span`'s free samples, in units of 2^shift from `start` on. A claimed
/// sample counts as noise.
void fill_sums(Series& series, const Claims& claims, float noise, int trial, Span span,
               std::int64_t start, int shift, std::vector<float>& sums) {
  const std::int64_t unit = std::int64_t{1} << shift;
  sums.resize(divide_up(span.end - start, unit));
  const auto in_part = [&](std::int64_t i, Span part) {
    return Span{start + i * unit, start + (i + 1) * unit}.within(part);
  };
  const auto add_noise = [&](Span part) {
    for (std::int64_t i = (part.start - start) >> shift; start + i * unit < part.end; ++i)
      sums[i] += noise * static_cast<float>(in_part(i, part).width());
  };
  std::memset(sums.data(), 0, sums.size() * sizeof(float));
  claims.each(trial, span,
              [&](Span claimed, double /*level*/) { add_noise(claimed.within(span)); });
  claims.each_free(trial, span, false, [&](Span part) {
    while (part.width() > 0) {
      const Chunk chunk = series.at(trial, part.start);
      const Span own = part.within(chunk.span);
      part.start = own.end;
      if (shift == 0) {
        std::copy_n(&chunk.power[own.start - chunk.span.start], own.width(),
                    &sums[own.start - start]);
        continue;
      }
      const std::int64_t first = (own.start - start) >> shift;
      const std::int64_t last = (own.end - 1 - start) >> shift;
      const std::int64_t moved = (start - chunk.span.start) >> shift;
      for (std::int64_t i = first + 1; i < last; ++i) sums[i] = chunk.segment_sums()[moved + i];
      sums[first] += static_cast<float>(series.sum(trial, in_part(first, own)));
      if (last > first) sums[last] += static_cast<float>(series.sum(trial, in_part(last, own)));
    }
    return true;
  });
}

}  // namespace

void find_hidden_cells(Series& series, const Claims& claims, const Thresholds& thresholds,
                       int trial, Span span, Widths widths, std::vector<float>& sums,
                       std::vector<Cell>& out) {
  const bool wide = widths == Widths::wide;
  const int top = wide ? thresholds.max_level : std::min(thresholds.max_level, kSegmentLevel - 1);
  const int bottom = wide ? kSegmentLevel : 0;
  if (span.width() == 0 || top < std::max(bottom, thresholds.min_level)) return;
  // From a start at which the windows of every level line up.
  const std::int64_t start = span.start & -(std::int64_t{1} << step_shift(top));
  fill_sums(series, claims, static_cast<float>(thresholds.mean), trial, span, start,
            step_shift(bottom), sums);

  // `sums` holds half windows, but for level 0.
  float* const halves = sums.data();
  std::int64_t size = std::ssize(sums);
  for (int level = bottom; level <= top; ++level) {
    const std::int64_t count = size - (level > 0 ? 1 : 0);
    const auto window = [&](std::int64_t i) {
      return i < 0 || i >= count ? 0 : level == 0 ? halves[i] : halves[i] + halves[i + 1];
    };
    const float least = thresholds.gate.least[level];
    constexpr std::int64_t kRun = 64;
    for (std::int64_t run = 0; run < count; run += kRun) {
      const std::int64_t end = std::min(run + kRun, count);
      // Nearly always none is over, which a count in vectors shows.
      const float other = level > 0 ? 1 : 0;
      const float* const next = halves + (level > 0 ? 1 : 0);
      int over = 0;
      for (std::int64_t i = run; i < end; ++i) over += halves[i] + other * next[i] >= least ? 1 : 0;
      for (std::int64_t i = run; over > 0 && i < end; ++i) {
        const float sum = window(i);
        if (sum < least || sum <= window(i - 1) || sum < window(i + 1)) continue;
        const std::int64_t first = start + (i << step_shift(level));
        if (first >= span.start)
          out.push_back({{first, first + width_of(level)}, level, trial, sum, &thresholds});
      }
    }
    if (level == 0) continue;
    size /= 2;
    for (std::int64_t i = 0; i < size; ++i) halves[i] = halves[2 * i] + halves[2 * i + 1];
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
