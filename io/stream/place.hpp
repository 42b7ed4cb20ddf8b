#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "io/stream/marks.hpp"

namespace chirpd::io {

/// Whether the index, and a radar's frames, begin anew here.
[[nodiscard]] inline bool is_origin(const Start& start) {
  return start.cause == Start::Cause::first || start.cause == Start::Cause::restart;
}

/// What a reader that joins a running stream must know, in place of the marks that it has missed.
struct Place {
  std::optional<Start> start;  ///< At its first whole sample. Empty before the stream's first.
  std::size_t skip_bytes = 0;  ///< Up to that sample.
  std::int64_t frame_start = 0;
  bool stalled = false;

  // The source's counts of samples before it.
  std::uint64_t received = 0;
  std::uint64_t dropped = 0;
  std::uint64_t missing = 0;
};

/// Follows a stream's marks, each with its position in bytes.
class PlaceKeeper {
 public:
  void follow(const Mark& mark, std::uint64_t position);

  /// For a position at or after the latest mark's.
  [[nodiscard]] Place at(std::uint64_t position) const;

 private:
  [[nodiscard]] std::uint64_t samples_begun(std::uint64_t position) const;

  Place place_;  ///< At `position_`, but for its anchor, which is the latest as it came.
  std::uint64_t position_ = 0;
  std::int64_t sample_ = 0;
};

}  // namespace chirpd::io
