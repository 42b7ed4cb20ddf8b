#pragma once

#include "dsp/core/picture_viewer.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"

namespace chirpd::dsp::chirp {

/// Rows from the spectrum that the noise model takes of every frame, before any dechirping.
class Waterfall final : public picture::Viewer {
 public:
  /// Keeps the references.
  Waterfall(const ChirpDesign& design, const Input& input, const Backend& backend)
      : Viewer(backend, design.hop), design_(design), input_(input) {}

  /// The run that the engine has just started, whose first frame starts at `sample`.
  void add_run(Engine& engine, const noise::Run& run, std::int64_t sample);

 private:
  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;

  const ChirpDesign& design_;
  const Input& input_;
};

/// As Detector::noise_dbfs.
[[nodiscard]] std::optional<double> noise_dbfs(const ChirpDesign& design,
                                               const LatestBands& latest);

}  // namespace chirpd::dsp::chirp
