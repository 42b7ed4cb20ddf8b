#include "dsp/detectors/burst/measure.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

/// The variance that a Hann window gives a line, in bins².
constexpr double kWindowVariance = 1.0 / 3;

/// The column past a skirt, which goes on for as long as it shows and keeps falling. It is taken in
/// blocks, of which wide ones pass over the nulls between lines.
int past_skirt(const Tally& tally, Columns bounds, int column, int direction, int block) {
  double lowest = HUGE_VAL;
  for (; bounds.holds(column + direction * (block - 1)); column += direction * block) {
    double power = 0;
    for (int i = 0; i < block; ++i)
      power += tally.spectrum[column + direction * i] / static_cast<float>(block);
    const double chance = 2.5 * tally.noise[column] * std::sqrt(tally.frames / block);
    if (power < chance || power > (block > 1 ? 3 : 8) * lowest + chance) break;
    lowest = std::min(lowest, power);
  }
  return column;
}

Columns measured_band(const Track& track) {
  constexpr int kBlock = 12;
  const Tally& tally = track.tally;
  const Columns core = track.core.within(tally.columns);
  if (core.size() == 0) return tally.columns;
  const Columns skirts = track.with_skirts().within(tally.columns);
  const Columns band{std::min(past_skirt(tally, tally.columns, core.low - 1, -1, 1),
                              past_skirt(tally, skirts, core.low - 1, -1, kBlock)) +
                         1,
                     std::max(past_skirt(tally, tally.columns, core.high, 1, 1),
                              past_skirt(tally, skirts, core.high, 1, kBlock))};
  const auto power = [&](Columns part) {
    return std::accumulate(tally.spectrum.begin() + part.low, tally.spectrum.begin() + part.high,
                           0.0);
  };
  // Skirts with more power than their core are another signal's.
  return power(band) < 2 * power(core) ? band : core.padded(1).within(band);
}

struct Moments {
  double power = 0;
  double centre = 0;
  double low = 0;  ///< The edges of 99% of it.
  double high = 0;
};

Moments moments_of(std::span<const float> spectrum, Columns band) {
  const auto power = [&](int column) { return std::max<double>(spectrum[column], 1e-45); };
  Moments moments;
  double squares = 0;
  for (int column = band.low; column < band.high; ++column) {
    moments.power += power(column);
    moments.centre += power(column) * column;
    squares += power(column) * column * column;
  }
  moments.centre /= moments.power;
  const auto edge = [&](int column, int direction) {
    double left = 0.005 * moments.power;
    for (; left > power(column); column += direction) left -= power(column);
    return column + direction * (left / power(column) - 0.5);
  };
  // The edges of a narrow signal are the window's. So it is taken for a flat band of its variance.
  const double variance =
      std::max(squares / moments.power - moments.centre * moments.centre - kWindowVariance, 0.0);
  const double half = std::max(std::sqrt(3 * variance), 0.5);
  const double resolved = variance / (variance + 3);
  moments.low = std::lerp(moments.centre - half, edge(band.low, 1), resolved);
  moments.high = std::lerp(moments.centre + half, edge(band.high - 1, -1), resolved);
  return moments;
}

/// From the epoch's means, with none of its rows read.
void add_epoch(const Spectrogram& map, Frames epoch, Columns band, Track& track) {
  float levels = 0;
  float live = 0;
  for (std::int64_t frame = epoch.low; frame < epoch.high; ++frame) {
    levels += map.facts(frame).level;
    live += map.facts(frame).level > 0 ? 1 : 0;
  }
  const float* __restrict means = map.means(epoch.low);
  const float* __restrict floor = map.floor(epoch.low).data();
  float* __restrict spectrum = track.tally.spectrum.data();
  for (int column = band.low; column < band.high; ++column)
    spectrum[column] += live * means[column] - levels * floor[column];
  const Columns core = track.core.within(band);
  for (int column = core.low; column < core.high && live > 0; ++column)
    track.tally.excess += live * (live * means[column] / (levels * floor[column]) - 1);
  track.tally.cells += kEpochFrames * core.size();
  track.tally.frames += kEpochFrames;
}

}  // namespace

void add_to_tally(const Spectrogram& map, const Covers& covers, Frames frames, Columns band,
                  Track& track) {
  Tally& tally = track.tally;
  const Frames readable = frames.within(map.frames);
  if (tally.spectrum.empty()) {
    tally.spectrum.resize(map.columns().size());
    tally.columns = band;
    // From the quietest frame near its start, since its own skirts may lift the level.
    const auto noise_in = [&](std::int64_t frame) { return map.noise(frame, track.core); };
    const Frames near =
        Frames{readable.low - kTileFrames, readable.low + kTileFrames}.within(map.frames);
    std::int64_t quietest = std::min(readable.low, map.frames.high - 1);
    for (std::int64_t frame = near.low; frame < near.high; ++frame) {
      // One that is only a little quieter is so by chance.
      if (noise_in(frame) > 0 &&
          (1.2F * noise_in(frame) < noise_in(quietest) || noise_in(quietest) == 0))
        quietest = frame;
    }
    tally.noise.assign(map.floor(quietest).begin(), map.floor(quietest).end());
    const float level = map.facts(quietest).level;
    for (float& noise : tally.noise) noise *= level;
  }
  tally.columns = tally.columns.joined(band);
  tally.hidden_frames += static_cast<double>(frames.size() - readable.size());
  for (std::int64_t frame = readable.low; frame < readable.high; ++frame) {
    const Frames epoch{frame, frame + kEpochFrames};
    if (frame % kEpochFrames == 0 && epoch.within(readable).within(track.span) == epoch &&
        map.means(frame) != nullptr && !covers.any_in(epoch)) {
      add_epoch(map, epoch, band, track);
      frame = epoch.high - 1;
      continue;
    }
    if (frame == readable.low || frame % kEpochFrames == 0)
      map.prefetch(
          {frame, std::min(readable.high, round_up<std::int64_t>(frame + 1, kEpochFrames))}, band);
    const float* __restrict powers = map.powers(frame);
    const float* __restrict floor = map.floor(frame).data();
    float* __restrict spectrum = tally.spectrum.data();
    const float level = map.facts(frame).level;
    const auto skirt = static_cast<float>(covers.skirt_in({frame, frame + 1}));
    const Columns own = skirt > 0 ? track.core.padded(1).within(band) : band;
    const bool heard = covers.each_free(frame, track.core, own, [&](Columns part) {
      for (int column = part.low; column < part.high; ++column)
        spectrum[column] += (powers[column] - (1 + skirt)) * level * floor[column];
      const Columns core = track.core.within(part);
      if (!track.span.holds(frame)) return;
      tally.excess += map.excess(frame, core).sum;
      tally.cells += core.size();
    });
    (heard ? tally.frames : tally.hidden_frames) += 1;
  }
}

void pour_tally(Track& part, Track& whole) {
  if (part.tally.spectrum.empty()) return;
  const Columns band = measured_band(part);
  const Tally own = std::exchange(part.tally, {});
  Tally& all = whole.tally;
  if (all.spectrum.empty()) {
    all.spectrum.resize(own.spectrum.size());
    all.noise = own.noise;
    all.columns = band;
  }
  for (int column = band.low; column < band.high; ++column)
    all.spectrum[column] += own.spectrum[column];
  whole.core = all.columns = all.columns.joined(band);
  all.frames += own.frames;
  all.hidden_frames += own.hidden_frames;
  all.excess += own.excess;
  all.cells += own.cells;
  all.truncated = all.truncated || own.truncated;
  whole.clipped = whole.clipped || part.clipped;
}

std::optional<std::array<Hump, 2>> humps_of(const Track& track) {
  const Tally& tally = track.tally;
  const Columns band =
      track.with_skirts().within(track.core.padded(track.core.size() + 12)).within(tally.columns);
  if (band.size() < 3) return std::nullopt;
  const std::span<const float> power = tally.spectrum;
  const auto part = [&](Columns own) { return power.subspan(own.low, own.size()); };
  const auto hump = [&](Columns side) {
    Hump found{side, side, static_cast<int>(std::ranges::max_element(part(side)) - power.begin())};
    while (20 * power[found.core.low] < power[found.top] && found.core.low < found.top)
      ++found.core.low;
    while (20 * power[found.core.high - 1] < power[found.top] && found.core.high - 1 > found.top)
      --found.core.high;
    return found;
  };
  const int top = hump(band).top;
  std::pair<double, int> deepest{0, 0};
  for (const int inward : {1, -1}) {
    float highest = 0;
    for (int column = inward > 0 ? band.low : band.high - 1; column != top; column += inward) {
      highest = std::max(highest, power[column]);
      deepest = std::max(
          deepest, {highest - 3 * power[column] - 2 * tally.frames * tally.noise[column], column});
    }
  }
  const auto [depth, valley] = deepest;
  if (depth == 0 || valley == band.low || valley + 1 == band.high) return std::nullopt;
  const std::array humps{hump({band.low, valley}), hump({valley + 1, band.high})};
  const auto sum = [&](const Hump& each) {
    return std::reduce(part(each.core).begin(), part(each.core).end());
  };
  if (50 * std::min(sum(humps[0]), sum(humps[1])) < std::max(sum(humps[0]), sum(humps[1])))
    return std::nullopt;
  return humps;
}

Detection report_of(const BurstDesign& design, const Spectrogram& map, const Track& track,
                    std::int64_t last_sample, double center_freq_hz) {
  const Tally& tally = track.tally;
  const Columns band = measured_band(track);
  const Moments moments = moments_of(tally.spectrum, band);
  const std::int64_t samples = std::max<std::int64_t>(last_sample - tally.first_sample, 1);
  const double heard =
      std::max(tally.frames, 1.0) / std::max(tally.frames + tally.hidden_frames, 1.0);
  const double power = moments.power * design.hop / (static_cast<double>(samples) * heard);
  double noise = 0;
  const Columns core = track.core.within(band);
  for (int column = core.low; column < core.high; ++column) noise += tally.noise[column];
  noise = std::max(noise * (moments.high - moments.low) / std::max(core.size(), 1), 1e-45);

  const double cells = std::max(tally.cells, 1.0);
  const double terms =
      map.channels * independent_cells(std::max(cells / track.core.size(), 1.0), track.core.size());
  // The box that fired was over the threshold, though the whole may hold more noise.
  const double sigma =
      std::max(sigma_for_log_tail(log_tail(1 + std::max(tally.excess, 0.0) / cells, terms)),
               design.plan.threshold_sigma);
  const auto hz = [&](double column) {
    return design.offset_hz(std::clamp<double>(column, 0, design.columns));
  };
  const bool at_band_edge =
      track.core.high == design.columns || (track.core.low == 0 && design.input.format.complex);
  return {.sample = tally.first_sample,
          .samples = samples,
          .snr_db = 10 * std::log10(power / noise),
          .sigma = sigma,
          .power_dbfs = 10 * std::log10(power * design.full_scale()),
          .estimate = BurstEstimate{
              .offset_hz = hz(moments.centre),
              .freq_hz = center_freq_hz + hz(moments.centre),
              .bandwidth_hz = hz(moments.high) - hz(moments.low),
              .low_hz = center_freq_hz + hz(moments.low),
              .high_hz = center_freq_hz + hz(moments.high),
              .clipped = track.clipped,
              .truncated = tally.truncated || at_band_edge || last_sample == map.last_sample}};
}

}  // namespace chirpd::dsp::burst
