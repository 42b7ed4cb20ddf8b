#pragma once

#include <vector>

#include "config/command_line.hpp"
#include "tools/synth/scene.hpp"

namespace chirpd::chirpctl {

/// The options that describe a scene, for a command's help.
[[nodiscard]] std::vector<config::Option> scene_options();

/// The scene that those options and the settings describe. Throws config::Error.
[[nodiscard]] synth::Scene read_scene(config::CommandLine line);

}  // namespace chirpd::chirpctl
