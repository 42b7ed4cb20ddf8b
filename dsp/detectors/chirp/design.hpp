#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/chirp/phase.hpp"
#include "dsp/detectors/chirp/rules.hpp"
#include "dsp/front/framing.hpp"

namespace chirpd::dsp::chirp {

/// A track that has not been seen for this many frame lengths has ended.
inline constexpr int kPatienceFrames = 3;
/// One near the threshold waits up to so many for a group of frames that tells whether it goes on.
inline constexpr int kFaintPatienceFrames = 7;

/// A chirp search worked out in numbers, the same for both back ends but for the batch sizes.
struct ChirpDesign : front::Framing {
  std::vector<double> rate_units;  ///< Ascending. A unit sweeps one bin in one frame.
  std::vector<PhaseStep> phase_steps;
  Rules rules;    ///< Without its pointer, which each back end sets.
  int depth = 0;  ///< Batches that may run at once.
  Plan plan;      ///< Without the memory, which the back end knows.

  /// Within 6 dB.
  [[nodiscard]] bool near_threshold(double snr) const { return snr < 4 * rules.threshold; }
  [[nodiscard]] int outline_bins() const { return 1 << (grid.band_shift + grid.outline_shift); }
  [[nodiscard]] int outline_cell(double bin) const {
    return static_cast<int>(std::floor((bin + 0.5) / outline_bins()));
  }

  /// Whitened versions of each frame: see Rules::slow.
  [[nodiscard]] int versions() const {
    return rules.slow.end - rules.slow.first < rules.trials ? 2 : 1;
  }
};

/// Throws SettingError.
[[nodiscard]] ChirpDesign make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::chirp
