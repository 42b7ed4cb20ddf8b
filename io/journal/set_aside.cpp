#include "io/journal/set_aside.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "io/journal/journal.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

std::string set_aside(const std::string& path) {
  namespace fs = std::filesystem;
  try {
    const std::string from = fs::canonical(path);  // The log lies where a link leads.
    const std::string stem = from + ".damaged-" + to_name(wall_clock_now());
    std::string to = stem;
    for (int count = 2; fs::exists(to); ++count) to = fmt::format("{}-{}", stem, count);
    // The log goes first, since SQLite deletes one that it finds beside a new file.
    if (fs::exists(from + "-wal")) fs::rename(from + "-wal", to + "-wal");
    if (fs::exists(from + "-shm")) fs::rename(from + "-shm", to + "-shm");
    fs::rename(from, to);
    return to;
  } catch (const fs::filesystem_error& error) {
    throw JournalRefused(
        fmt::format("{} is damaged, and cannot be renamed: {}.", path, error.code().message()));
  }
}

}  // namespace chirpd::io
