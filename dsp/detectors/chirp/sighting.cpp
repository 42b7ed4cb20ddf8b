#include "dsp/detectors/chirp/sighting.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/band_mask.hpp"
#include "dsp/front/image.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::chirp {
namespace {

/// The peak of a narrow modulated carrier hops about within this many bins.
constexpr double kRoughWidth = 14;

/// Sidebands and splatter are at least this far under their signal.
constexpr double kSkirtShare = 0.1;

/// Only the strongest are tried, which keeps a crowded frame's cost linear.
constexpr std::size_t kMostSources = 4;

Sighting sighting_of(const ChirpDesign& design, std::int64_t frame_start, const Peak& peak) {
  Sighting sighting{.frame_start = frame_start,
                    .bin = wrapped(peak.bin + double{peak.fraction}, design.bins),
                    .rate = design.rate_units[peak.trial] + peak.rate_offset,
                    .width = peak.width,
                    .peak_width = peak.width,
                    .snr = peak.snr,
                    .sharing = peak.sharing,
                    .floor = peak.floor,
                    .power = peak.power,
                    .core = {},
                    .extent = {},
                    .alone = !peak.enclosed,
                    .beside = peak.beside};
  sighting.core = {sighting.bin, sighting.width};
  if (const noise::Region& region = peak.region; region.energy > 0) {
    sighting.extent = {peak.bin + (region.low + region.high) / 2.0, region.high - region.low};
    sighting.noise_like = peak.noise_like;
    sighting.alone = false;
    // A flat band is sqrt(12) standard deviations wide.
    sighting.core = {peak.bin + double{region.centre}, std::max(3.5 * region.spread, 4.0)};
    sighting.width = std::max(sighting.width, std::min(kRoughWidth, sighting.core.width));
    sighting.density = region.energy / sighting.core.width;
    if (peak.sweeps) sighting.core = {sighting.bin, sighting.width};
  }
  return sighting;
}

/// How far past a signal's region its sidebands may still show.
double skirt_of(const Sighting& strong) { return 8 + strong.core.width / 4; }

}  // namespace

double offset_hz_of(const ChirpDesign& design, double bin) {
  const double offset_hz = wrapped(bin, design.bins) * design.bin_hz();
  return design.input.format.complex ? offset_hz : std::abs(offset_hz);
}

double Sightings::apart(double bin, double other) const {
  return std::abs(wrapped(bin - other, design_.bins));
}

int Sightings::source_of_image(const Sighting& weak) {
  if (!design_.input.format.complex || sightings_.empty() ||
      weak.power > front::kImageShare * sightings_[0].power)
    return -1;
  for (const int i : near(-weak.bin, weak.width)) {
    const Sighting& strong = sightings_[i];
    if (weak.power > front::kImageShare * strong.power) continue;
    // An image is exact, but for what noise moves it by: near the threshold, a bin and a few
    // trials.
    const double error = 0.1 + 6 / std::sqrt(weak.snr);
    const bool mirrored =
        strong.sharp() && weak.sharp()
            ? apart(strong.bin, -weak.bin) < error && std::abs(strong.rate + weak.rate) < 16
            : apart(strong.core.centre, -weak.bin) < strong.core.width * 0.7 + weak.width / 2 &&
                  weak.core.width < 2 * strong.core.width + std::abs(strong.rate) + 16;
    if (mirrored) return i;
  }
  return -1;
}

/// A region belongs to its strongest peak, unless that is a line far above all the rest. False if
/// `weak` has become part of the stronger sighting.
bool Sightings::share_region(int owner, Sighting& weak) {
  Sighting& strong = sightings_[owner];
  const bool far_under = weak.power < kSkirtShare * strong.power;
  const bool plateau = std::abs(strong.rate) > weak.core.width / 2;
  const bool around_line = weak.noise_like && !strong.noise_like && !plateau &&
                           weak.core.width > strong.core.width + 2 * kRoughWidth;
  if (around_line && !far_under) {
    strong.core = weak.core;
    strong.extent = weak.extent;
    strong.density = weak.density;
    strong.width = std::max(strong.width, kRoughWidth);
    strong.noise_like = true;
    strong.alone = false;
    enter(owner);
    return false;
  }
  if (far_under && weak.parent < 0 && (around_line || plateau || strong.noise_like))
    weak.parent = root_of(owner);
  if (!around_line) weak = weak.as_peak();
  return true;
}

/// False as share_region().
bool Sightings::find_parent(Sighting& weak) {
  if (weak.extent.width == 0 && !has_regions_) return true;
  has_regions_ = true;
  // A speckle may lie anywhere along its trial's sweep.
  const double sweep = weak.alone ? 0 : std::abs(weak.rate) / 4;
  for (const int i : near(weak.bin, weak.extent.width + sweep)) {
    const Sighting& strong = sightings_[i];
    if (apart(strong.bin, weak.extent.centre) < weak.extent.width / 2 && !share_region(i, weak))
      return false;
    if (strong.extent.width == 0 || weak.parent >= 0) continue;
    const double outside = apart(strong.extent.centre, weak.bin) - strong.extent.width / 2 - sweep;
    const double between = outside - (weak.noise_like ? weak.core.width / 2 : 0);
    const bool far_under = weak.power < kSkirtShare * sightings_[root_of(i)].power;
    if (outside < 0 || (far_under && between < skirt_of(strong))) weak.parent = root_of(i);
  }
  return true;
}

/// The sidelobes, clicks and harmonics of a keyed signal are no clean lines, and fall by at least
/// 6 dB an octave. They are taken to go on until they are 10 dB under the farthest that shows.
bool Sightings::is_splatter(const Sighting& weak) {
  if (weak.sharp()) return false;
  for (Source& source : sources_) {
    const double away = apart(source.core.centre, weak.bin);
    if (away > source.reach || weak.power > kSkirtShare * source.power ||
        weak.power * square(2 * away) > source.power * square(source.core.width))
      continue;
    source.reach = std::max(source.reach, 3 * away);
    return true;
  }
  if (weak.extent.width > 0 && sources_.size() < kMostSources)
    sources_.push_back({weak.core, weak.power, 1.5 * weak.extent.width});
  return false;
}

int Sightings::root_of(int i) const { return sightings_[i].parent < 0 ? i : sightings_[i].parent; }

void Sightings::enter(int i) {
  const Sighting& s = sightings_[i];
  index_.add(i, s.bin, s.extent.width > 0 ? s.extent.width + skirt_of(s) : s.width);
}

const std::vector<int>& Sightings::near(double bin, double reach) {
  while (entered_ < std::ssize(sightings_)) enter(entered_++);
  return index_.near(bin, reach);
}

void Sightings::make(std::int64_t frame_start, std::span<const Peak> peaks) {
  sightings_.clear();
  sources_.clear();
  index_.clear(peaks.size());
  entered_ = 0;
  has_regions_ = false;
  for (const Peak& peak : peaks) {
    Sighting sighting = sighting_of(design_, frame_start, peak);
    sighting.parent = source_of_image(sighting);
    sighting.image =
        sighting.parent >= 0 && sighting.sharp() && sightings_[sighting.parent].sharp();
    if (!find_parent(sighting)) continue;
    sighting.splatter = is_splatter(sighting);
    // The skirt of an ignored signal peaks at the band's edge.
    const double margin_hz = sighting.noise_like ? sighting.core.width * design_.bin_hz() / 2 : 0;
    const double bin = sighting.noise_like ? sighting.core.centre : sighting.bin;
    if (is_ignored(search_, offset_hz_of(design_, bin), margin_hz)) continue;
    if (sighting.parent >= 0) sightings_[sighting.parent].has_child = true;
    sightings_.push_back(sighting);
  }
}

}  // namespace chirpd::dsp::chirp
