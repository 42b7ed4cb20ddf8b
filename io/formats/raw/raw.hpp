#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

/// Bare samples, as their name or SigMF metadata beside them describes them. Throws RecordingError
/// for a container that no format reads.
[[nodiscard]] std::unique_ptr<Recording> open_raw(Candidate& candidate);

}  // namespace chirpd::io
