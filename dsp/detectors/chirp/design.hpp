#pragma once

#include <cstdint>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/chirp/phase.hpp"
#include "dsp/detectors/chirp/rules.hpp"
#include "dsp/front/noise_model.hpp"

namespace chirpd::dsp::chirp {

/// A track that has not been seen for this many frame lengths has ended.
inline constexpr int kPatienceFrames = 3;

/// A chirp search worked out in numbers, the same for both back ends but for the batch sizes.
struct ChirpDesign {
  Input input;
  Window window = Window::hann;
  int bins = 0;
  int hop = 0;
  std::vector<double> rate_units;  ///< Ascending. A unit sweeps one bin in one frame.
  std::vector<PhaseStep> phase_steps;
  Rules rules;  ///< Without its pointer, which each back end sets.
  noise::Grid grid;
  int warm_frames = 0;
  int batch_frames = 0;
  int depth = 0;  ///< Batches that may run at once.
  std::int64_t staging_samples = 0;
  Plan plan;  ///< Without the memory, which the back end knows.

  [[nodiscard]] double bin_hz() const { return input.sample_rate_hz / bins; }
  /// Whitened versions of each frame: see Rules::slow.
  [[nodiscard]] int versions() const {
    return rules.slow.end - rules.slow.first < rules.trials ? 2 : 1;
  }
  /// Samples that this many consecutive frames cover.
  [[nodiscard]] std::int64_t span(std::int64_t frames) const { return (frames - 1) * hop + bins; }
  /// The scale that makes whitened noise read 1 after an inverse and a forward transform and the
  /// sum over channels.
  [[nodiscard]] float whitening_scale() const;
};

/// Throws SettingError.
[[nodiscard]] ChirpDesign make_design(const Search& search, const Backend& backend);

}  // namespace chirpd::dsp::chirp
