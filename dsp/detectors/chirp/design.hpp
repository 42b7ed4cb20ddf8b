#pragma once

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

/// A chirp search worked out in numbers, the same for both back ends but for the batch sizes.
struct ChirpDesign : front::Framing {
  std::vector<double> rate_units;  ///< Ascending. A unit sweeps one bin in one frame.
  std::vector<PhaseStep> phase_steps;
  Rules rules;    ///< Without its pointer, which each back end sets.
  int depth = 0;  ///< Batches that may run at once.
  Plan plan;      ///< Without the memory, which the back end knows.

  /// Whitened versions of each frame: see Rules::slow.
  [[nodiscard]] int versions() const {
    return rules.slow.end - rules.slow.first < rules.trials ? 2 : 1;
  }
};

/// Throws SettingError.
[[nodiscard]] ChirpDesign make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::chirp
