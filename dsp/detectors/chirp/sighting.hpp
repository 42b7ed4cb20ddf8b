#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/design.hpp"
#include "dsp/stages/frequency_index.hpp"

namespace chirpd::dsp::chirp {

/// No start or tail of a line has a core so wide.
inline constexpr double kWideBins = 32;

/// A stretch of spectrum, in bins.
struct Patch {
  double centre = 0;  ///< Modulo the number of bins.
  double width = 0;
};

/// One signal in one frame, as a line through time and frequency. Frequencies are in bins, times in
/// frame lengths, and rates in bins a frame.
struct alignas(64) Sighting {
  std::int64_t frame_start = 0;  ///< A sample index.
  double bin = 0;                ///< At the frame's centre, modulo the number of bins.
  double rate = 0;
  double width = 0;       ///< How well `bin` is known.
  double peak_width = 0;  ///< The same, were there no region around it.
  double snr = 0;
  double sharing = 1;  ///< As in Peak, and so is the next.
  double floor = 0;
  double power = 0;
  Patch core;          ///< Where most of its region's power lies, or else the line itself.
  Patch extent;        ///< All of its region. No width if it has none.
  double density = 0;  ///< The mean SNR in the core of its region.
  /// A stronger sighting of the frame that may have caused it: it lies in or beside that one's
  /// region, or where an imbalance of I and Q puts its image.
  int parent = -1;
  bool alone = true;        ///< The spectrum next to it is clean.
  bool noise_like = false;  ///< The line is one of many speckles, and `core` is the signal.
  bool image = false;       ///< It and its parent are lines that mirror each other.
  bool splatter = false;    ///< See Sightings::is_splatter().
  bool has_child = false;
  float beside = 0;  ///< As in Peak.

  /// Of the noise in its frame.
  [[nodiscard]] double level() const { return power / (snr * floor); }
  /// Whether a line of this SNR may lie on its shoulder, to which that adds about a third of it.
  [[nodiscard]] bool has_beside(double other) const {
    return beside > kQuietShoulder && beside > other / 8 && beside < other;
  }
  /// Wider than a signal that fills a good part of the frame at a rate in the bank.
  [[nodiscard]] bool blurred() const { return width > 8; }
  [[nodiscard]] bool sharp() const { return alone && !blurred(); }
  [[nodiscard]] bool wide_patch() const { return noise_like && core.width > kWideBins; }
  [[nodiscard]] bool debris() const { return parent >= 0 && !alone && extent.width == 0; }

  /// Without its region.
  [[nodiscard]] Sighting as_peak() const {
    Sighting peak = *this;
    peak.width = peak_width;
    peak.core = {bin, peak_width};
    peak.extent = {};
    peak.noise_like = false;
    return peak;
  }

  /// Its region without its peak. The highest speckle has about four times the mean.
  [[nodiscard]] Sighting as_patch() const {
    Sighting patch = *this;
    patch.snr = std::min(snr, 4 * density);
    patch.power *= patch.snr / snr;
    patch.noise_like = true;
    return patch;
  }
};

/// Turns a frame's peaks into sightings. Those in ignored bands are left out.
class alignas(64) Sightings {
 public:
  /// Keeps the references.
  Sightings(const ChirpDesign& design, const Search& search)
      : design_(design), search_(search), index_(design.bins) {}

  void make(std::int64_t frame_start, std::span<const Peak> peaks);

  /// The strongest first, as the peaks were.
  [[nodiscard]] std::span<const Sighting> all() const { return sightings_; }

 private:
  /// One of the strongest sightings with a region, and how far from it its splatter may show.
  struct Source {
    Patch core;
    double power;
    double reach;
  };

  [[nodiscard]] double apart(double bin, double other) const;
  [[nodiscard]] int source_of_image(const Sighting& weak);
  [[nodiscard]] int root_of(int i) const;
  [[nodiscard]] bool share_region(int owner, Sighting& weak);
  [[nodiscard]] bool find_parent(Sighting& weak);
  [[nodiscard]] bool is_splatter(const Sighting& weak);
  void enter(int i);
  [[nodiscard]] const std::vector<int>& near(double bin, double reach);

  const ChirpDesign& design_;
  const Search& search_;
  FrequencyIndex index_;
  int entered_ = 0;  ///< In the index, which is filled only once it is asked.
  bool has_regions_ = false;
  std::vector<Sighting> sightings_;
  std::vector<Source> sources_;
};

/// The alias of `bin` that is nearest to 0.
[[nodiscard]] inline double wrapped(double bin, int bins) {
  return 2 * std::abs(bin) <= bins ? bin : bin - std::rint(bin / bins) * bins;
}

/// The alias of `bin` from 0 up to `bins`.
[[nodiscard]] inline double unsigned_bin(double bin, int bins) {
  return bin - std::floor(bin / bins) * bins;
}

/// A bin, or any alias of it, as an offset from the centre frequency within the band.
[[nodiscard]] double offset_hz_of(const ChirpDesign& design, double bin);

}  // namespace chirpd::dsp::chirp
