#pragma once

#include <string>
#include <vector>

#include "tools/chirpctl/output/columns.hpp"
#include "tools/chirpctl/output/event_table.hpp"
#include "tools/synth/scene.hpp"

namespace chirpd::chirpctl {

/// What the demo compares of a detection, or of a signal that was sent.
struct Found {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double offset_hz = 0;
  double rate_hz_s = 0;
  double snr_db = 0;
  double dm = 0;
  std::int64_t frame = 0;
  double range_m = 0;
  double velocity_m_s = 0;
  double bandwidth_hz = 0;
};

/// Each signal that was sent above its detection, and then the detections that are left.
struct Comparison {
  std::vector<Row> rows;
  std::size_t sent = 0;
  std::size_t missed = 0;
  std::size_t extra = 0;
};

/// One stream of the demo.
struct DemoScene {
  std::string stream;
  std::string title;
  std::string signals;  ///< What they are called, in the plural.
  synth::Scene scene;
  dsp::DetectorSearch search;
  Comparison (*compare)(const synth::Scene&, std::vector<Found>);
};

/// One for each detector.
[[nodiscard]] std::vector<DemoScene> demo_scenes();

}  // namespace chirpd::chirpctl
