#pragma once

#include <string>
#include <vector>

#include "tools/chirpctl/output/columns.hpp"
#include "tools/chirpctl/output/event_table.hpp"
#include "tools/synth/scene.hpp"

namespace chirpd::chirpctl {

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
  Comparison (*compare)(const synth::Scene&, std::vector<EventView::Detection>);
};

/// One for each detector.
[[nodiscard]] std::vector<DemoScene> demo_scenes();

}  // namespace chirpd::chirpctl
