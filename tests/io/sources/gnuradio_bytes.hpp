#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Builds what GNU Radio sends, with none of the product's code.
namespace chirpd::io::gnuradio {

inline std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

inline std::string little(std::uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

inline std::string big(std::uint64_t value, int size) {
  const std::string bytes = little(value, size);
  return {bytes.rbegin(), bytes.rend()};
}

inline std::string symbol(const std::string& text) { return '\x02' + big(text.size(), 2) + text; }
inline std::string real(double x) { return '\x04' + big(std::bit_cast<std::uint64_t>(x), 8); }

inline std::string stamp(std::uint64_t seconds, double fraction) {
  return '\x0c' + big(2, 4) + '\x0b' + big(seconds, 8) + real(fraction);
}

inline std::string tag(std::uint64_t offset, const std::string& key, const std::string& value) {
  return little(offset, 8) + symbol(key) + value + '\x01';
}

inline std::string message(std::uint64_t offset, const std::vector<std::string>& tags,
                           std::size_t payload_bytes) {
  std::string bytes = "\xF0\x5F\x01" + little(offset, 8) + little(tags.size(), 8);
  for (const std::string& one : tags) bytes += one;
  return bytes.append(payload_bytes, 'x');
}

}  // namespace chirpd::io::gnuradio
