#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "dsp/detector.hpp"
#include "dsp/detectors/pulse/incoherent/layout.hpp"
#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"
#include "dsp/detectors/pulse/incoherent/tree.hpp"

/// A search for dispersed pulses in power spectra. Times count spectra from the start of a run. A
/// cell has the time at which its sweep ends, so no block waits for later spectra.
namespace chirpd::dsp::incoherent {

/// The part of a search that runs on spectra added up 2^shift at a time, and counts time in those.
struct Tier {
  int shift = 0;
  std::vector<double> dms{};       ///< Rising. Every kGroupTrials make a group, with one threshold.
  std::vector<unsigned> widths{};  ///< For each group, a bit for each boxcar that is searched.
  int first_group = 0;             ///< Among those of all tiers.
  Tree tree{};
  Layout layout{};

  [[nodiscard]] int trials() const { return static_cast<int>(dms.size()); }
  [[nodiscard]] int groups() const { return static_cast<int>(widths.size()); }
};

/// Between two boxcars at DM 0.
[[nodiscard]] inline int stride_of(int width) {
  return std::max(static_cast<int>(std::bit_ceil(static_cast<unsigned>(width))) / kSpan, 1);
}

struct Design {
  Input input;
  SubBands bands;
  std::vector<float> wanted{};  ///< For each channel 1, or 0 if it is ignored.
  int widest = 0;               ///< Of all boxcars.
  int slice = 0;                ///< Spectra that share a channel's mean and spread.
  int block_slices = 0;
  int ahead_slices = 0;  ///< A block waits for so many more, for its levels.
  double lowest_dm = 0;  ///< That a pulse may be fitted with.
  double highest_dm = 0;
  int reach = 0;  ///< Two cells that end farther apart share no pixel, and no pulse.
  std::vector<Tier> tiers{};
  int groups = 0;
  std::vector<int> zero_widths{};  ///< The boxcars at DM 0, which is searched apart.
  int piece = 0;                   ///< The most spectra that are taken in at once.
  Plan plan{};                     ///< Without the thresholds.
  double part_sigma = 0;           ///< The threshold in a part of the band, likewise.

  [[nodiscard]] int channels() const { return bands.channels; }
  [[nodiscard]] int block() const { return block_slices * slice; }
  [[nodiscard]] int stretch() const { return kStretchSlices * slice; }
  /// The independent powers in so many of the input's samples, by the radiometer equation.
  [[nodiscard]] double terms(std::int64_t samples) const;
  /// Turns a channel's power into a share of that of a tone at full scale.
  [[nodiscard]] double full_scale_gain() const;
  /// Blocks of residuals that a pulse may need until it is settled.
  [[nodiscard]] int held_blocks() const { return divide_up(2 * reach + stretch(), block()) + 1; }
  /// The circular buffer of samples.
  [[nodiscard]] std::int64_t staging_samples() const { return piece * bands.hop + bands.overlap(); }
};

/// Whether the search is one for this method. Throws SettingError.
[[nodiscard]] bool is_chosen(const Search& search, const Backend& backend);

/// Throws SettingError, also for a search that does not fit in memory.
[[nodiscard]] Design make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::incoherent
