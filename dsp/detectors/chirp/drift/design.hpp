#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/chirp/drift/tree.hpp"
#include "dsp/detectors/chirp/phase.hpp"
#include "dsp/front/framing.hpp"

namespace chirpd::dsp::drift {

inline constexpr int kMaxSumFrames = 1024;

/// How frames become the plane that some neighbouring rates share. Voltages are dechirped. In
/// power spectra that is too late, so the channels that a rate sweeps in one spectrum are added.
struct Plane {
  double rate = 0;  ///< That is undone, in cells a frame.
  chirp::PhaseStep phase_step = 0;
  double smear = 1;  ///< In channels.
  int first_tree = 0;
  int end_tree = 0;

  /// The cells between two values that say something new.
  [[nodiscard]] int grain() const { return static_cast<int>(smear); }
};

/// A chirp search with `sum-frames`, in numbers. A power spectrum is a frame of one sample.
struct DriftDesign : front::Framing {
  Layout layout;
  int sum_frames = 0;
  int step_frames = 0;  ///< From one block to the next.
  /// That a track near the threshold waits once its end has left the blocks.
  int patience_frames = 0;
  int depth = 1;  ///< A batch is searched before the next one starts.
  double cell_hz = 0;
  std::vector<double> rates;  ///< The bank, ascending, in cells a frame.
  std::vector<Plane> planes;
  std::vector<int> shears;           ///< [tree]
  std::vector<std::uint8_t> wanted;  ///< [tree][drift]

  /// [lag]: of the noise's amplitude in frames that overlap.
  std::vector<double> frame_correlation{1.0};
  double floor_variance = 0;  ///< What the floor's error adds to a sum's, relatively.
  double log_pfa = 0;         ///< For one path, unless
  double least_snr = 0;       ///< this is given.

  int lobe_cells = 0;   ///< Half of a tone's main lobe.
  int kept_planes = 0;  ///< The planes past these are made again whenever they are needed.
  int most_lines = 0;   ///< In a block.
  int strips_at_once = 0;
  Plan plan;

  [[nodiscard]] bool spectra() const { return input.holds_spectra(); }
  [[nodiscard]] double frame_s() const { return hop / input.sample_rate_hz; }
  [[nodiscard]] double rate_hz_s(double rate) const { return rate * cell_hz / frame_s(); }
  /// The cells that a rate sweeps within one frame.
  [[nodiscard]] double sweep_cells(double rate) const { return rate * bins / hop; }
  /// Of a cell, or any alias of it.
  [[nodiscard]] double offset_hz(double cell) const;
  /// The shortest way round the plane.
  [[nodiscard]] double apart(double cells) const {
    return 2 * std::abs(cells) <= layout.cells ? cells : std::remainder(cells, layout.cells);
  }
};

/// Without the plan's memory. Throws SettingError.
[[nodiscard]] DriftDesign make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::drift
