#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/pulse/cells.hpp"
#include "dsp/detectors/pulse/engine.hpp"

namespace chirpd::dsp::pulse {

/// Seconds of delay times Hz², for a DM of 1 pc/cm³.
inline constexpr double kDispersion = 4.148808e15;
/// How far dedispersion reaches beyond its smear, given the taper at the band's edge.
inline constexpr int kTaperReach = 128;
/// Slices between two estimates of the spectrum.
inline constexpr int kSpectrumSlices = kSpectrumTiles;

/// A pulse search worked out in numbers, the same for both back ends but for the batch sizes.
struct PulseDesign {
  Input input;
  bool dispersed = false;
  /// The bank, ascending, or one trial where none is searched. If it lacks DM 0, that follows it as
  /// a trial which is only read.
  std::vector<double> dms{0.0};
  int searched_trials = 1;
  int zero_trial = 0;     ///< That of DM 0.
  double low_delay = 0;   ///< Samples for each unit of DM, at the band's lower edge.
  double high_delay = 0;  ///< At the upper edge; negative.
  std::vector<std::complex<float>> waveform;
  bool shaped = false;  ///< Whether samples go through the whitening filter.

  /// Output i of block b is position block_start(b) + i. The block holds the inputs from there on,
  /// except that its last `lead` are those before it.
  int block = 0;
  int lead = 0;
  int first_start = 0;  ///< Blocks start this far before a stream, where ghosts may come from.
  Cells cells;
  std::int64_t least_gap = 0;  ///< A shorter one does not part two pulses.

  int slice_tiles = 0;     ///< The floor has one value for each slice, about a quarter of a frame.
  int ahead_slices = 0;    ///< A rise that outlasts these is a new floor.
  int carrier_slices = 0;  ///< A line that lasts for so many is notched. 0 where none is.
  int warm_slices = 0;
  std::int64_t ghost_reach = 0;    ///< The farthest that a pulse shows from where it is.
  std::int64_t hold_back = 0;      ///< Outputs needed past a pulse before it is settled.
  std::int64_t longest_piece = 0;  ///< A longer pulse is settled in pieces.
  int history_blocks = 0;
  // See Sections.
  std::int64_t section_blocks = 0;
  int lead_in_blocks = 0;
  int lanes = 0;
  int fitting_threads = 0;

  int batch_tiles = 0;
  int batch_choices = 0;
  int batch_probes = 0;
  int batch_blocks = 0;
  int batch_chunks = 0;  ///< The most that are read back at once.
  int depth = 0;         ///< Batches that may run at once.
  /// The floor of a batch is followed while the next is prepared, and the one before is searched.
  bool overlapped = false;
  std::int64_t staging_samples = 0;
  std::int64_t ring_samples = 0;    ///< A multiple of kWhiteningSize.
  std::int64_t unscaled_tiles = 0;  ///< The most, from their survey on.
  int ring_blocks = 0;
  Plan plan;  ///< Without the memory and the thresholds.

  [[nodiscard]] bool filtered() const { return dispersed || !waveform.empty(); }
  [[nodiscard]] int trials() const { return searched_trials; }
  [[nodiscard]] int max_width() const { return width_of(cells.max_level); }
  [[nodiscard]] std::int64_t slice_samples() const { return std::int64_t{slice_tiles} * kTile; }
  /// How long it may take to tell a jump of the offset from a pulse at 0 Hz.
  [[nodiscard]] std::int64_t doubt_tiles() const {
    return std::int64_t{ahead_slices + 3} * slice_tiles;
  }
  /// How many slices the samples wait for a CarrierTracker.
  [[nodiscard]] int carrier_delay() const { return std::max(carrier_slices - 1, 0); }
  /// How long samples wait for a Blanker.
  [[nodiscard]] int blanking_slices() const { return dispersed ? 2 : 0; }
  [[nodiscard]] int blanking_threads() const { return dispersed ? fitting_threads : 0; }
  [[nodiscard]] std::int64_t ring_tiles() const { return ring_samples / kTile; }
  [[nodiscard]] std::int64_t block_start(std::int64_t index) const {
    return index * cells.hop - first_start;
  }
  [[nodiscard]] std::int64_t block_at(std::int64_t position) const {
    return (position + first_start) / cells.hop;
  }
  [[nodiscard]] std::int64_t input_end(std::int64_t index) const {
    return block_start(index) + block - lead;
  }
  /// The samples over which a pulse at one DM is spread at another.
  [[nodiscard]] double smear(double dm_difference) const {
    return std::abs(dm_difference) * (low_delay - high_delay);
  }
};

/// min-width and max-width in samples. Throws SettingError.
[[nodiscard]] std::pair<std::int64_t, std::int64_t> widths_of(const PulseSearch& search,
                                                              double sample_rate_hz);

/// Throws SettingError.
[[nodiscard]] PulseDesign make_design(const Search& search, const Backend& backend);

/// Fills in the plan's memory, and refuses a search that does not fit.
[[nodiscard]] PulseDesign with_memory_checked(PulseDesign design, const Backend& backend);

}  // namespace chirpd::dsp::pulse
