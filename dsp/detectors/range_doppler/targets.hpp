#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/frame_grid.hpp"

namespace chirpd::dsp::radar {

/// Turns the peaks of each frame into detections.
class Targets {
 public:
  /// Keeps the reference.
  Targets(const RadarDesign& design, std::uint64_t first_track)
      : design_(design), next_track_(first_track) {}

  void add_frame(FrameId frame, std::span<const Peak> peaks,
                 std::span<const ChannelSurvey> channels, std::vector<Detection>& reports);

  [[nodiscard]] std::uint64_t next_track() const { return next_track_; }

 private:
  [[nodiscard]] const Thresholds& thresholds_for(std::span<const ChannelSurvey> channels);
  [[nodiscard]] Detection describe(FrameId frame, const Peak& peak, const Thresholds& thresholds);

  const RadarDesign& design_;
  std::uint64_t next_track_;
  std::map<long, Thresholds> for_fewer_channels_;  ///< By step, each made when it is first needed.
};

}  // namespace chirpd::dsp::radar
