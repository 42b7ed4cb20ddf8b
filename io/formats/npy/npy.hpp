#pragma once

#include <cstddef>
#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

inline constexpr std::size_t kMaxNpyHeaderBytes = std::size_t{64} << 10;

[[nodiscard]] bool is_npy(Candidate& candidate);

/// Reads a NumPy array, which may be a pipe, up to its first sample. Its first axis is time, and
/// a second one is channels. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_npy(Candidate& candidate);

}  // namespace chirpd::io
