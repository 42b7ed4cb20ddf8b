#pragma once

#include "dsp/core/picture_viewer.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/engine.hpp"
#include "dsp/detectors/range_doppler/frame_grid.hpp"

namespace chirpd::dsp::radar {

/// Pictures of the map that is searched, weighted as a detection's power is.
class MapViewer final : public picture::Viewer {
 public:
  /// Keeps the reference.
  MapViewer(const RadarDesign& design, const Backend& backend)
      : Viewer(backend, design.plan.frame_samples), design_(design) {}

  /// The batch that the engine has just started.
  void add_frames(Engine& engine, FrameId first, int frames);
  /// Completes the open picture, which ends with its last frame.
  void cut();

 private:
  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;

  const RadarDesign& design_;
  FrameId next_;
};

/// As Detector::noise_dbfs, from one frame's channels.
[[nodiscard]] std::optional<double> noise_dbfs(const RadarDesign& design,
                                               std::span<const ChannelSurvey> channels);

}  // namespace chirpd::dsp::radar
