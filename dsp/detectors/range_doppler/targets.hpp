#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/false_alarms.hpp"
#include "dsp/detectors/range_doppler/frame_grid.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::radar {

/// Turns the peaks of each frame into detections.
class Targets {
 public:
  /// Keeps the references.
  Targets(const RadarDesign& design, Stages& stages) : design_(design), stages_(stages) {}

  /// `bearings` are the whole batch's.
  void add_frame(FrameId frame, std::span<const Peak> peaks, std::span<const Bearings> bearings,
                 std::span<const ChannelSurvey> channels, const EigenMoments& sharing);

 private:
  /// What the thresholds are for one frame's noise.
  struct FrameNoise {
    const Thresholds& thresholds;
    double usual_level;
    double scale = 1;  ///< On every threshold.
    std::optional<SharedNoise> shared{};
  };

  [[nodiscard]] const Thresholds& thresholds_for(double terms);
  [[nodiscard]] FrameNoise noise_of(const EigenMoments& moments);
  /// Reports the echo in a peak's cell, or the two. `least` is the cell's weighted threshold.
  void report(FrameId frame, const Peak& peak, const Bearings* bearings,
              const FrameNoise& frame_noise, double least);

  const RadarDesign& design_;
  Stages& stages_;
  std::map<long, Thresholds> for_fewer_channels_;  ///< By step, each made when it is first needed.
};

}  // namespace chirpd::dsp::radar
