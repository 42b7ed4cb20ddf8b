#pragma once

#include <string>
#include <string_view>

#include "config/command_line.hpp"
#include "config/table.hpp"

namespace chirpd::config {

/// Whether a command takes this setting as a flag. A file may hold any setting for any command.
[[nodiscard]] bool takes(const Command& command, const dsp::Setting& setting);

/// What `--help` prints, 80 columns wide.
[[nodiscard]] std::string help_text(Table table, const Command& command);

/// The help, and the settings that this one replaces.
[[nodiscard]] std::string meaning(Table table, const dsp::Setting& setting);

/// `mark` goes round what could be typed.
[[nodiscard]] std::string shown_default(const dsp::Setting& setting, std::string_view mark);

}  // namespace chirpd::config
