#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "io/sources/source.hpp"

namespace chirpd::io {

struct UdpSettings {
  std::size_t socket_bytes = std::size_t{32} << 20;
  std::string multicast_interface{};           ///< Empty leaves it to the routing table.
  std::optional<std::uint32_t> vita_stream{};  ///< Empty takes the first that is heard.
};

[[nodiscard]] SourceKind udp_source_kind();

}  // namespace chirpd::io
