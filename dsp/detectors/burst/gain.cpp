#include "dsp/detectors/burst/gain.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "dsp/detectors/burst/first_floor.hpp"
#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Floors that differ by less than this factor are alike, but for their errors.
constexpr float kAlike = 1.15F;
/// In deviations: what noise does once in a billion tries, with a tenth more for the errors of the
/// floor and the median, and what it seldom does.
constexpr float kNever = 6.6F;
constexpr float kSeldom = 3;
/// A wide signal's skirts are under this share of it. Those of OFDM have a thirtieth.
constexpr float kMostSkirt = 0.1F;

using PerSector = std::array<float, kLevelSectors>;

/// At least one value, which several sectors may share.
std::span<const float> part_of(std::span<const float> values, std::size_t index,
                               std::size_t parts = kLevelSectors) {
  return values.subspan(index * values.size() / parts,
                        std::max<std::size_t>(values.size() / parts, 1));
}

float mean_of(std::span<const float> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
}

/// Of the sectors in a set, which is not empty.
float mean_of(const PerSector& values, Sectors sectors) {
  float sum = 0;
  for (int i = 0; i < kLevelSectors; ++i) sum += holds(sectors, i) ? values[i] : 0;
  return sum / static_cast<float>(std::popcount(sectors));
}

/// The value that a `share` of those in a set lie under.
float quantile_of(const PerSector& values, Sectors sectors, float share) {
  PerSector some{};
  std::size_t count = 0;
  for (int i = 0; i < kLevelSectors; ++i) {
    if (holds(sectors, i)) some[count++] = values[i];
  }
  return noise::ranked(std::span(some).first(count),
                       static_cast<std::size_t>(share * static_cast<float>(count)));
}

template <class Test>
Sectors sectors_where(Test test) {
  Sectors sectors = 0;
  for (int i = 0; i < kLevelSectors; ++i) sectors |= test(i) ? 1U << i : 0;
  return sectors;
}

std::vector<float> block_floors(std::span<const float> shape, std::size_t blocks) {
  std::vector<float> floors(blocks);
  for (std::size_t i = 0; i < blocks; ++i) floors[i] = mean_of(part_of(shape, i, blocks));
  return floors;
}

/// The least floor that follows the gain much as the `top` one does, over a `converter`'s noise.
float least_passed(float converter, float top) {
  return std::min(top / kAlike, converter / (1 - (1 - converter / top) / kAlike));
}

/// The least share that each sector has in a rise of the gain, relative to the `raised` ones.
PerSector least_shares(std::span<const float> shape, std::size_t blocks, Sectors raised) {
  const float converter = kAlike * std::ranges::min(block_floors(shape, blocks));
  PerSector floors{};
  // By its lowest column, since a spur need not follow the gain.
  for (int i = 0; i < kLevelSectors; ++i) floors[i] = std::ranges::min(part_of(shape, i));
  const float passed = quantile_of(floors, raised, 0.5F);
  PerSector shares{};
  std::ranges::transform(floors, shares.begin(), [&](float floor) {
    return kAlike * floor >= passed ? 1
           : floor <= converter     ? 0
                                    : (1 - converter / floor) / (1 - converter / passed);
  });
  return shares;
}

}  // namespace

std::optional<QuietPart> quiet_part(std::span<const float> shape, std::span<const float> ratios,
                                    float deviation, float usual,
                                    std::span<const float> calm_ratios, Sectors earlier) {
  deviation /= std::sqrt(static_cast<float>(part_of(ratios, 0).size()));
  PerSector rises{};
  for (int i = 0; i < kLevelSectors; ++i) rises[i] = mean_of(part_of(ratios, i));
  // A receiver may turn its gain down under the signal.
  if (earlier != kAllSectors) usual = std::min(usual, mean_of(rises, earlier));
  for (float& each : rises) each = each / usual - 1;
  const float rise = quantile_of(rises, kAllSectors, 0.5F);
  if (rise < kSeldom * deviation) return std::nullopt;
  PerSector expected =
      least_shares(shape, ratios.size(), sectors_where([&](int i) { return rises[i] >= rise; }));
  for (float& each : expected) each *= rise;

  const auto stay_behind = [&](Sectors sectors) {
    const float chance = kNever * deviation / std::sqrt(static_cast<float>(std::popcount(sectors)));
    // The cube root of a mean of powers is nearly normal (Wilson and Hilferty).
    return std::cbrt((1 + std::max(mean_of(rises, sectors), 0.0F)) /
                     (1 + mean_of(expected, sectors))) < 1 - chance / 3;
  };
  // Those that are known to be quiet are surer together, and stay so through a step of the gain.
  Sectors witnesses = earlier != kAllSectors && stay_behind(earlier) ? earlier : 0;
  const Sectors low = sectors_where([&](int i) {
    const bool has_fitted = mean_of(part_of(calm_ratios, i)) > 1 - kSeldom * deviation;
    return has_fitted && expected[i] > 0 &&
           rises[i] < kMostSkirt * expected[i] + kSeldom * deviation;
  });
  for (const Sectors neighbours : {0b1U, 0b11U, 0b1111U}) {
    for (int i = 0; i < kLevelSectors; ++i) {
      const Sectors run = std::rotl(neighbours, i);
      if ((run & low) == run && stay_behind(run)) witnesses |= run;
    }
  }
  if (witnesses == 0) return std::nullopt;

  QuietPart quiet{0, 1 + quantile_of(rises, witnesses, 0.25F)};
  for (int round = 0; round < 2; ++round) {
    const Sectors alike = sectors_where([&](int i) {
      return holds(low | witnesses, i) &&
             std::abs(1 + rises[i] - quiet.level) <= kSeldom * deviation * quiet.level;
    });
    if (alike != 0) quiet = {alike, 1 + mean_of(rises, alike)};
  }
  return QuietPart{quiet.sectors, quiet.level * usual};
}

std::optional<QuietPart> between_lines(std::span<const float> shape, std::span<const float> means,
                                       int frames, float deviation, float usual) {
  constexpr std::size_t kGroup = 32;
  // The lower quartile of noise, by Wilson and Hilferty.
  const auto quartile = static_cast<float>(
      std::pow(1 - 0.6 / 3 / std::sqrt(independent_cells(frames, 1)) - 1.0 / 9 / frames, 3));
  std::vector<float> valleys;
  std::size_t lined = 0;
  for (std::size_t first = 0; first < shape.size(); first += kGroup) {
    std::array<float, kGroup> ratios{};
    for (std::size_t i = 0; i < kGroup; ++i) ratios[i] = means[first + i] / shape[first + i];
    const float whole = mean_of(ratios);
    const float valley = valleys.emplace_back(noise::ranked(ratios, kGroup / 4) / quartile);
    // One loud frame of noise lifts the quartile by 0.29 of what it lifts the mean.
    lined +=
        whole > valley * (1 + 1.5F * deviation) && whole - usual > 4 * (valley - usual) ? 1 : 0;
  }
  if (2 * lined <= valleys.size()) return std::nullopt;
  return QuietPart{0, noise::ranked(valleys, valleys.size() / 2)};
}

bool has_wide_stop_band(std::span<const float> shape) {
  std::vector<float> floors(shape.begin(), shape.end());
  return !floors.empty() && kLeastPlateau * noise::ranked(floors, floors.size() / 5) <
                                noise::ranked(floors, floors.size() * 7 / 8);
}

std::optional<float> pass_band_gain(std::span<const float> shape, std::span<const float> ratios,
                                    float deviation) {
  // By its lowest column, since a spur need not follow the gain.
  std::vector<float> floors(ratios.size());
  for (std::size_t i = 0; i < floors.size(); ++i)
    floors[i] = std::ranges::min(part_of(shape, i, floors.size()));
  std::vector<float> values = floors;
  const float top = noise::ranked(values, values.size() * 7 / 8);
  const float converter = kAlike * kAlike * noise::ranked(values, values.size() / 10);
  if (top < kAlike * converter) return std::nullopt;
  values.clear();
  for (std::size_t i = 0; i < floors.size(); ++i) {
    if (floors[i] >= least_passed(converter, top)) values.push_back(ratios[i]);
  }
  const float median = noise::ranked(values, values.size() / 2);
  std::erase_if(values, [&](float ratio) { return ratio > median * (1 + kSeldom * deviation); });
  const float gain = mean_of(values);
  const float chance = kSeldom * deviation / std::sqrt(static_cast<float>(values.size()));
  values.clear();
  for (std::size_t i = 0; i < floors.size(); ++i) {
    if (floors[i] <= converter) values.push_back(ratios[i]);
  }
  const float stop = std::min(noise::ranked(values, values.size() / 4), gain);
  std::vector<float> lags(floors.size());
  for (std::size_t i = 0; i < floors.size(); ++i) {
    const float share = std::clamp((1 - converter / floors[i]) / (1 - converter / top), 0.0F, 1.0F);
    lags[i] = kAlike * ratios[i] / std::lerp(stop, gain, share);
  }
  for (const std::size_t run : {1, 4}) {
    const float spread = deviation / std::sqrt(static_cast<float>(run));
    const float least = std::pow(1 - kNever * spread / 3, 3.0F);
    for (std::size_t i = 0; i + run <= lags.size(); ++i) {
      if (mean_of(std::span(lags).subspan(i, run)) < least) return std::nullopt;
    }
  }
  return std::abs(gain - 1) > chance ? gain : 1;
}

std::vector<float> shape_at_gain(std::span<const float> shape, std::span<const float> ratios,
                                 float deviation, float gain) {
  const std::vector<float> floors = block_floors(shape, ratios.size());
  const float lowest = std::ranges::min(floors);
  std::vector<float> stopped;  // The ratios of the stop band.
  std::vector<float> passed;   // The floors where the level was measured.
  float stop = 0;
  for (std::size_t i = 0; i < floors.size(); ++i) {
    if (std::abs(ratios[i] - 1) < kSeldom * deviation) passed.push_back(floors[i]);
    if (floors[i] > kAlike * kAlike * lowest) continue;
    stopped.push_back(ratios[i]);
    stop += floors[i];
  }
  const auto count = static_cast<float>(stopped.size());
  stop /= count;
  const float pass = passed.empty() ? 0 : noise::ranked(passed, passed.size() / 2);
  if (pass < kAlike * kAlike * stop) return {};
  // It errs upwards: a floor that is too low is a signal for ever.
  const float measured =
      noise::ranked(stopped, stopped.size() / 2) * (1 + 2 * deviation / std::sqrt(count));
  const float lag = std::min(
      std::clamp(measured, std::min(1 / gain, 1.0F), std::max(1 / gain, 1.0F)), pass / stop);
  if (lag == 1) return {};
  // The new floor is a linear function of the old, which these two bands fix.
  const float slope = (pass - lag * stop) / (pass - stop);
  const auto moved = [&](float floor) { return pass + slope * (floor - pass); };
  std::vector<float> changed(shape.size());
  std::ranges::transform(shape, changed.begin(), [&](float floor) {
    // What is left of a floor that falls far is mostly its error, so it falls as a higher one
    // would.
    return std::max(
        {moved(floor), std::min(moved(kAlike * floor), floor), std::min(lag, 1.0F) * floor});
  });
  return changed;
}

Sectors pass_band(std::span<const float> shape, std::span<const float> ratios, float deviation) {
  deviation /= std::sqrt(static_cast<float>(part_of(ratios, 0).size()));
  PerSector floors{};
  for (int i = 0; i < kLevelSectors; ++i) floors[i] = mean_of(part_of(shape, i));
  const float least =
      least_passed(std::ranges::min(floors), quantile_of(floors, kAllSectors, 0.875F));
  const Sectors sectors = sectors_where([&](int i) {
    return floors[i] >= least && mean_of(part_of(ratios, i)) < 1 + kSeldom * deviation;
  });
  return sectors != 0 ? sectors : kAllSectors;
}

}  // namespace chirpd::dsp::burst
