#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "io/formats/recording.hpp"

namespace chirpd::io {

inline constexpr std::size_t kMaxNpyHeaderBytes = std::size_t{64} << 10;

[[nodiscard]] bool starts_as_npy(std::string_view start);

/// Reads a NumPy array, which may be a pipe, up to its first sample. Its first axis is time, and
/// a second one is channels. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_npy(InputFile file);

}  // namespace chirpd::io
