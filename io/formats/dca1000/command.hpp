#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "io/formats/input_file.hpp"

// A command to a DCA1000 and its reply are little-endian u16: a head, a code, the length of the
// command's data or else the reply's status, any data, and a tail.
namespace chirpd::io {

inline constexpr std::uint16_t kCardHead = 0xA55A;
inline constexpr std::uint16_t kCardTail = 0xEEAA;

[[nodiscard]] inline std::string card_words(std::initializer_list<std::size_t> words) {
  std::string bytes;
  for (const std::size_t word : words)
    bytes += {static_cast<char>(word), static_cast<char>(word >> 8U)};
  return bytes;
}

[[nodiscard]] inline std::string card_request(std::uint16_t code, const std::string& data) {
  return card_words({kCardHead, code, data.size()}) + data + card_words({kCardTail});
}

/// Empty unless the datagram is a reply to `code`. The card also reports of its own accord, under
/// another code.
[[nodiscard]] inline std::optional<std::uint64_t> card_status(std::string_view datagram,
                                                              std::uint16_t code) {
  if (datagram.size() != 8 || !datagram.starts_with(card_words({kCardHead, code})) ||
      !datagram.ends_with(card_words({kCardTail})))
    return std::nullopt;
  return little_endian(datagram, 4, 2);
}

}  // namespace chirpd::io
