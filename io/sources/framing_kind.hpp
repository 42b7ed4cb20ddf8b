#pragma once

#include <cstdint>

namespace chirpd::io {

/// What a message or a packet holds.
enum class Framing : std::uint8_t { automatic, bare, gnuradio, dca1000, vita49 };

}  // namespace chirpd::io
