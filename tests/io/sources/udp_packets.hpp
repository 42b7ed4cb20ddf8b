#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/io/recorded_stream.hpp"

// Datagrams as their senders write them.
namespace chirpd::io::packets {

inline std::string little(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

inline std::string big(std::uint64_t value, int bytes) {
  const std::string text = little(value, bytes);
  return {text.rbegin(), text.rend()};
}

/// The `k`th `size` bytes of pattern().
inline std::string payload(std::size_t k, std::size_t size) {
  const std::vector<std::byte> bytes = pattern(size, k * size);
  return {reinterpret_cast<const char*>(bytes.data()), size};
}

inline std::string card(std::size_t k, std::size_t size) {
  return little(k + 1, 4) + little(k * size, 6) + payload(k, size);
}

inline std::string numbered(std::size_t k, std::size_t size) {
  return little(k + 1, 8) + payload(k, size);
}

inline std::string sized(std::size_t k, std::size_t size) {
  return little(k + 1, 8) + little(size + 16, 2) + "unused" + payload(k, size);
}

inline constexpr std::int64_t kEpochS = 1'800'000'000;

/// With a class, and a time in UTC and picoseconds.
inline std::string difi(unsigned type, std::size_t count, std::int64_t after_us,
                        const std::string& body, std::uint32_t stream = 7) {
  return big(type << 28U | 0x0860'0000U | count % 16 << 16U | (7 + body.size() / 4), 4) +
         big(stream, 4) + big(0x6a621e, 4) + big(type == 4 ? 1 : 0, 4) +
         big(kEpochS + after_us / 1'000'000, 4) + big(after_us % 1'000'000 * 1'000'000, 8) + body;
}

/// Of 32-bit samples at 1 MS/s.
inline std::string difi_data(std::size_t k, std::size_t size) {
  return difi(1, k, static_cast<std::int64_t>(k * size / 4), payload(k, size));
}

inline std::string difi_context(std::int64_t after_us, std::uint64_t rate_hz,
                                std::uint64_t frequency_hz, unsigned bits = 16) {
  const std::string zeros(8, '\0');
  return difi(4, 0, after_us,
              big(0xfbb98000, 4) + big(100, 4) + big(rate_hz << 19U, 8) + zeros +
                  big(frequency_hz << 20U, 8) + zeros + zeros + big(rate_hz << 20U, 8) + zeros +
                  zeros + big(0xa0000000U | (bits - 1) << 6U | (bits - 1), 4) + big(0, 4));
}

}  // namespace chirpd::io::packets
