#pragma once

#include <memory>

#include "io/sources/source.hpp"
#include "io/sources/udp/udp_socket.hpp"

namespace chirpd::io {

/// Throws EndpointError, or as Ring does.
[[nodiscard]] std::unique_ptr<Source> open_udp_source(const UdpAddress& address,
                                                      const SourceOptions& options,
                                                      const Warn& warn);

}  // namespace chirpd::io
