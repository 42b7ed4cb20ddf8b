#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

#include "io/sources/radio/radio.hpp"
#include "io/sources/source.hpp"

namespace chirpd::io {

/// For each of: a connection to one address, the server's greeting, and its first samples.
/// rtl_tcp greets nobody for up to 5 s after a client has left.
inline constexpr std::chrono::seconds kRtlTcpPatience(10);

/// The server streams from its greeting on, as it was last tuned, and never says when a command has
/// taken hold. So this much of each connection is left out: a time for the commands, and a block
/// that it may have filled at a higher rate.
inline constexpr double kRtlTcpSettleS = 1;
inline constexpr std::size_t kRtlTcpBlockSamples = std::size_t{1} << 17;

/// An OpenRadio, which also lets the server settle. The rate must be a dongle's, and the frequency
/// must fit 32 bits.
[[nodiscard]] std::unique_ptr<Radio> open_rtl_tcp(const dsp::Values& values, const Warn& warn,
                                                  const std::function<bool()>& go_on);

}  // namespace chirpd::io
