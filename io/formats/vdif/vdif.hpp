#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

[[nodiscard]] bool is_vdif(Candidate& candidate);

/// Opens one coarse channel of a VDIF file, which may be a pipe. The signals that share its tuning
/// are the channels. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_vdif(Candidate& candidate);

}  // namespace chirpd::io
