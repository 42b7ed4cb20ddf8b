#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

// The JSON files of TI's tools. `path` is only for origins and messages. Both readers throw Error.
namespace chirpd::config {

[[nodiscard]] dsp::Setting recorder_config_setting();

/// Whether the text starts as a JSON object does.
[[nodiscard]] bool looks_like_json(std::string_view text);

/// The sensor's commands that do what mmWave Studio's `.mmwave.json` describes.
[[nodiscard]] std::string commands_from_studio(std::string_view text, const std::string& path);

/// Sets `layout` among a sensor's settings, which may be none, from the file that the DCA1000's
/// command-line recorder was run with.
void apply_recorder_config(std::string_view text, const std::string& path,
                           std::vector<Assignment>& settings);

/// For samples that are as a DCA1000 sent them, in what `packets` names: throws Error if the
/// stream's `recorder-config` takes them for reordered, or if `needs_layout` and it has none.
void check_card_order(const StreamSettings& stream, std::string_view packets, bool needs_layout);

}  // namespace chirpd::config
