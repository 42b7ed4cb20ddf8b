#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

[[nodiscard]] bool is_filterbank(Candidate& candidate);

/// Reads a SIGPROC filterbank file, which may be a pipe, up to its first spectrum. It gives total
/// power in rising frequency, with at least a byte for each value. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_filterbank(Candidate& candidate);

}  // namespace chirpd::io
