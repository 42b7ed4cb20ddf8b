#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/command_line.hpp"
#include "config/text_file.hpp"

namespace chirpd::config {

struct Section {
  std::string name;  ///< The NAME of `[stream.NAME]`.
  Origin origin;
  std::vector<Assignment> settings;
};

/// A settings file, with its names checked and its values still text.
struct SettingsFile {
  std::vector<Assignment> inherited;  ///< Above the first section.
  std::vector<Section> sections;
};

/// `path` is only for origins and messages. Throws Error.
[[nodiscard]] SettingsFile parse_settings_file(Table table, std::string_view text,
                                               const std::string& path);

}  // namespace chirpd::config
