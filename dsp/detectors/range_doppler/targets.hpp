#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/frame_grid.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::radar {

/// Turns the peaks of each frame into detections.
class Targets {
 public:
  /// Keeps the references.
  Targets(const RadarDesign& design, Stages& stages) : design_(design), stages_(stages) {}

  void add_frame(FrameId frame, std::span<const Peak> peaks,
                 std::span<const ChannelSurvey> channels);

 private:
  [[nodiscard]] bool is_mirrored(const Peak& peak) const;
  [[nodiscard]] const Thresholds& thresholds_for(std::span<const ChannelSurvey> channels);
  [[nodiscard]] Detection describe(FrameId frame, const Peak& peak,
                                   const Thresholds& thresholds) const;

  const RadarDesign& design_;
  Stages& stages_;
  std::vector<Peak> by_range_;  ///< The frame's peaks, where they can have mirror images.
  std::map<long, Thresholds> for_fewer_channels_;  ///< By step, each made when it is first needed.
};

}  // namespace chirpd::dsp::radar
