#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/synth/scene.hpp"

// What `chirpctl demo --serve` plays.
namespace chirpd::chirpctl {

/// A scene that can follow itself without a seam, and the search of its stream.
struct LoopedScene {
  std::string stream;
  synth::Scene scene;
  dsp::Search search;
};

/// One for each detector, with signals slow enough to watch, and light enough for one core.
[[nodiscard]] std::vector<LoopedScene> looped_scenes();

/// Sends each scene to its endpoint in real time, over and over, until `go_on` is false.
void play_loops(const std::vector<LoopedScene>& scenes, const std::vector<std::string>& endpoints,
                const std::function<bool()>& go_on);

}  // namespace chirpd::chirpctl
