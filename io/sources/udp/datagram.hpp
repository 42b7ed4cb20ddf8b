#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace chirpd::io {

/// Who sent a datagram: the bytes of a socket address, with its port.
struct Peer {
  alignas(4) std::array<char, 28> address{};
  friend auto operator<=>(const Peer&, const Peer&) = default;
};

/// Where the next datagrams' samples are expected, and the place that they should go to, one after
/// another.
struct Landing {
  std::size_t first = 0;  ///< Within a datagram.
  std::size_t bytes = 0;
  std::span<std::byte> room{};
};

struct Datagram {
  Peer from;
  std::span<char> whole;         ///< Until gather(), it lacks what has landed.
  std::uint32_t overflowed = 0;  ///< Datagrams that the kernel dropped just before it.
  std::span<const std::byte> landed{};
  std::size_t landed_from = 0;  ///< Its place in `whole`.

  [[nodiscard]] std::string_view bytes() const { return {whole.data(), whole.size()}; }

  void gather() const {
    if (!landed.empty()) std::memcpy(&whole[landed_from], landed.data(), landed.size());
  }
};

}  // namespace chirpd::io
