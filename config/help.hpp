#pragma once

#include <string>

#include "config/command_line.hpp"
#include "config/table.hpp"

namespace chirpd::config {

/// Whether a command takes this setting as a flag. A file may hold any setting for any command.
[[nodiscard]] bool takes(const Command& command, const dsp::Setting& setting);

/// What `--help` prints, 80 columns wide.
[[nodiscard]] std::string help_text(Table table, const Command& command);

/// The table as Markdown: the generated part of docs/settings.md.
[[nodiscard]] std::string reference_tables(Table table);

}  // namespace chirpd::config
