#include "dsp/detectors/chirp/sighting.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::chirp {
namespace {

/// Selection leaves a noise-like signal a speckle every few tens of bins, as far as one peak's
/// skirts reach.
constexpr double kSpeckleWidth = 32;

/// The peak of a narrow modulated carrier hops about within this many bins.
constexpr double kRoughWidth = 14;

enum class Texture : std::uint8_t { sharp, rough, speckle };

/// In plain noise, background and shoulder read up to about 3 by chance.
Texture texture_of(const Peak& peak, float threshold) {
  if (peak.background > 4 && !stands_clear(peak.snr, peak.background, threshold))
    return Texture::speckle;
  return peak.shoulder > 4 && peak.shoulder > peak.snr / 40 ? Texture::rough : Texture::sharp;
}

/// A peak is sharp too if what lies around it is only a stronger, sharp neighbour.
Texture texture_among(const ChirpDesign& design, const Peak& peak, std::span<const Peak> peaks,
                      float threshold) {
  const Texture own = texture_of(peak, threshold);
  const auto explains = [&](const Peak& other) {
    return other.snr > 10 * peak.snr &&
           std::abs(std::remainder(other.bin - peak.bin, design.bins)) < kSpeckleWidth &&
           texture_of(other, threshold) == Texture::sharp;
  };
  return own == Texture::sharp || std::any_of(peaks.data(), &peak, explains) ? Texture::sharp : own;
}

void join_speckles(std::vector<Sighting>& sightings) {
  const auto speckles = std::partition(sightings.begin(), sightings.end(),
                                       [](const Sighting& s) { return !s.noise_like; });
  if (speckles == sightings.end()) return;
  std::sort(speckles, sightings.end(), [](const auto& a, const auto& b) { return a.bin < b.bin; });
  auto joined = speckles;
  for (auto next = speckles + 1; next != sightings.end(); ++next) {
    const double low = joined->bin - joined->width / 2;
    const double high = joined->bin + joined->width / 2;
    const double next_low = next->bin - next->width / 2;
    if (next_low - high > 2 * kSpeckleWidth) {
      *++joined = *next;
      continue;
    }
    const double joined_low = std::min(low, next_low);
    const double joined_high = std::max(high, next->bin + next->width / 2);
    if (next->power > joined->power) *joined = *next;
    joined->bin = (joined_low + joined_high) / 2;
    joined->width = joined_high - joined_low;
    joined->rate = 0;
  }
  sightings.erase(joined + 1, sightings.end());
}

}  // namespace

double offset_hz_of(const ChirpDesign& design, double bin) {
  const double offset_hz = std::remainder(bin, design.bins) * design.bin_hz();
  return design.input.format.complex ? offset_hz : std::abs(offset_hz);
}

bool is_ignored(const Search& search, double offset_hz, double margin_hz) {
  const double freq_hz = search.input.center_freq_hz + offset_hz;
  return std::any_of(search.ignore.begin(), search.ignore.end(), [&](const Band& band) {
    return band.low_hz - margin_hz <= freq_hz && freq_hz <= band.high_hz + margin_hz;
  });
}

void gather_sightings(const ChirpDesign& design, const Search& search, std::int64_t frame_start,
                      std::span<const Peak> peaks, float threshold, std::vector<Sighting>& out) {
  out.clear();
  for (const Peak& peak : peaks) {
    const Texture texture = texture_among(design, peak, peaks, threshold);
    const bool noise_like = texture == Texture::speckle;
    const double least_width = noise_like                  ? kSpeckleWidth
                               : texture == Texture::rough ? kRoughWidth
                                                           : 0;
    const Sighting sighting{.frame_start = frame_start,
                            .bin = std::remainder(peak.bin + double{peak.fraction}, design.bins),
                            .rate = design.rate_units[peak.trial] + peak.rate_offset,
                            .width = std::max<double>(peak.width, least_width),
                            .snr = peak.snr,
                            .power = peak.power,
                            .noise_like = noise_like,
                            .on_line = peak.steadiness > 2};
    // The skirt of an ignored signal peaks at the band's edge.
    const double margin_hz = noise_like ? sighting.width * design.bin_hz() : 0;
    if (!is_ignored(search, offset_hz_of(design, sighting.bin), margin_hz)) out.push_back(sighting);
  }
  join_speckles(out);
  std::sort(out.begin(), out.end(), [](const Sighting& a, const Sighting& b) {
    return a.power != b.power ? a.power > b.power : a.bin < b.bin;
  });
}

}  // namespace chirpd::dsp::chirp
