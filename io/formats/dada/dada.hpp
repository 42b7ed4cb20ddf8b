#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

[[nodiscard]] bool is_dada(Candidate& candidate);

/// Opens one coarse channel of a DADA file of voltages, which may be a pipe. Its polarisations are
/// the channels. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_dada(Candidate& candidate);

}  // namespace chirpd::io
