#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

[[nodiscard]] bool is_guppi(Candidate& candidate);

/// Opens one coarse channel of a GUPPI raw file, which may be a pipe. Its polarisations and
/// antennas are the channels. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_guppi(Candidate& candidate);

}  // namespace chirpd::io
