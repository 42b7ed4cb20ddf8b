#pragma once

#include <string>

#include "io/formats/input_file.hpp"

namespace chirpd::io {

/// For a file that no reader has claimed. Throws RecordingError, naming the container, if its
/// extension or its first bytes show that it is not raw samples. It only peeks.
void refuse_other_containers(InputFile& file, const std::string& extension);

}  // namespace chirpd::io
