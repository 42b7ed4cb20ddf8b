#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "io/sources/source.hpp"

namespace chirpd::io {

/// A message this far past the limit is still read, so that it can be counted and named. Past
/// that, libzmq cuts the connection rather than allocate for it.
inline constexpr std::size_t kOversizeAllowance = std::size_t{64} << 20;

/// Binds or connects a socket, which receives one sender at a time. Throws EndpointError, or as
/// Ring does.
[[nodiscard]] std::unique_ptr<Source> open_zmq_source(const SourceOptions& options,
                                                      const Warn& warn);

}  // namespace chirpd::io
