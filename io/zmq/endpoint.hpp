#pragma once

#include <string>
#include <string_view>

#include "dsp/core/settings/setting.hpp"

namespace chirpd::io {

inline constexpr std::string_view kEndpointHelp = "tcp://HOST:PORT or ipc://PATH";

/// Checks `HOST:PORT` and gives its one spelling. `localhost`, which ZeroMQ cannot bind, becomes
/// `127.0.0.1`. Only an address to `bind` may have `*` for its host. Throws dsp::BadValue.
[[nodiscard]] std::string parse_tcp_address(std::string_view address, bool bind);

/// Likewise for a ZeroMQ endpoint.
[[nodiscard]] std::string parse_endpoint(std::string_view text, bool bind);

/// An endpoint that the daemon binds.
[[nodiscard]] dsp::Codec<std::string> bound_endpoint();

}  // namespace chirpd::io
