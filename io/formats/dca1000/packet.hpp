#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "io/formats/input_file.hpp"

namespace chirpd::io {

/// A packet may come this many places late.
inline constexpr std::size_t kReorderPackets = 256;

/// A data packet of a DCA1000: a little-endian u32 sequence from 1, a u48 of earlier bytes, and
/// then the samples.
struct Dca1000Packet {
  static constexpr std::size_t kHeaderBytes = 10;
  static constexpr std::size_t kLeastPayload = 16;  ///< Of any packet but the last.
  static constexpr std::size_t kMostPayload = 1470;

  std::uint64_t sequence = 0;
  std::uint64_t offset = 0;  ///< Of its first byte in the capture.
  std::uint64_t length = 0;

  /// Empty if the datagram is shorter than a header.
  [[nodiscard]] static std::optional<Dca1000Packet> in(std::string_view datagram) {
    if (datagram.size() < kHeaderBytes) return std::nullopt;
    return Dca1000Packet{little_endian(datagram, 0, 4), little_endian(datagram, 4, 6),
                         datagram.size() - kHeaderBytes};
  }

  /// All of a capture's packets but the last have one length. The sequence wraps within days.
  [[nodiscard]] bool is_in_step() const {
    return length >= kLeastPayload && length <= kMostPayload && offset % length == 0 &&
           static_cast<std::uint32_t>(offset / length + 1) == sequence;
  }
};

}  // namespace chirpd::io
