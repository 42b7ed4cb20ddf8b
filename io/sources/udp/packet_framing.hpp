#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "io/formats/dca1000/packet.hpp"
#include "io/sources/framing_kind.hpp"
#include "io/sources/udp/packet.hpp"
#include "io/sources/udp/vita49.hpp"

// Each framing follows one sender. It is a small value, so a reading can be tried on a copy.
namespace chirpd::io {

/// Samples alone. An empty datagram ends them.
class BareFraming {
 public:
  [[nodiscard]] Packet read(std::string_view datagram, const Circumstances& known);

 private:
  std::int64_t next_ = 0;
  std::size_t length_ = 0;
  bool uneven_ = false;
};

/// The same behind either header of GNU Radio's UDP sink: a little-endian u64 that counts packets,
/// and perhaps a u16 of the datagram's size, padded to 8 bytes.
struct NumberedFraming {
  std::size_t header_bytes = 0;
  std::size_t datagram_bytes = 0;
  std::uint64_t first_number = 1;

  [[nodiscard]] Packet read(std::string_view datagram, const Circumstances& known) const;
};

class Dca1000Framing {
 public:
  [[nodiscard]] Packet read(std::string_view datagram, const Circumstances& known);

 private:
  std::optional<Dca1000Packet> latest_;
  std::uint64_t full_length_ = 0;
};

using PacketFraming = std::variant<BareFraming, NumberedFraming, Dca1000Framing, Vita49Framing>;

[[nodiscard]] Packet read_packet(PacketFraming& framing, std::string_view datagram,
                                 const Circumstances& known);

/// The framing for a sender whose first datagrams these are: the one that is asked for, or else
/// the one that they show.
[[nodiscard]] PacketFraming framing_for(std::span<const std::string> datagrams, Framing asked,
                                        std::optional<std::uint32_t> vita_stream);

}  // namespace chirpd::io
