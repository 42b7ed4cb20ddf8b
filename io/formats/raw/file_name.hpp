#pragma once

#include <string>

#include "io/formats/recording.hpp"

namespace chirpd::io {

struct NameFacts {
  RecordingInfo info;
  std::string caution;  ///< For the user, if the name says something that is not used.
};

/// What a file's name says, if it follows a recorder's pattern. Folders do not count. Only a `raw`
/// file takes its format and rate from there.
[[nodiscard]] NameFacts read_file_name(const std::string& path, bool raw);

/// Takes from there what the recording does not say itself.
void complete_from_name(Recording& recording, const std::string& path, bool raw);

}  // namespace chirpd::io
