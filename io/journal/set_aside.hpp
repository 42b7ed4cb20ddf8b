#pragma once

#include <string>

namespace chirpd::io {

/// Renames a damaged file to `PATH.damaged-TIME`, along with SQLite's log if it has one, and gives
/// the new name. It replaces nothing. Throws JournalRefused.
[[nodiscard]] std::string set_aside(const std::string& path);

}  // namespace chirpd::io
