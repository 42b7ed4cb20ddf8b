#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "io/stream/header.hpp"
#include "io/stream/timestamp.hpp"

// Reads GNU Radio's serialised polymorphic types. A PMT is a type byte and then big-endian data.
namespace chirpd::io {

/// The entries of a list or a dictionary are all one level down, however many there are.
inline constexpr int kMaxPmtDepth = 64;
inline constexpr std::size_t kMaxPmtBytes = std::size_t{16} << 20;

/// Each with what follows its byte.
enum class PmtType : std::uint8_t {
  yes = 0,
  no = 1,
  symbol = 2,   ///< A u16 length, and the text.
  int32 = 3,    ///< An i32.
  real = 4,     ///< An f64.
  complex = 5,  ///< Two f64.
  nil = 6,
  pair = 7,      ///< Two PMTs.
  vector = 8,    ///< A u32 count, and as many PMTs.
  dict = 9,      ///< A pair of key and value, then the rest of the dictionary, or nil.
  uniform = 10,  ///< A u8 item type, a u32 count, a u8 length of padding, that, and the items.
  uint64 = 11,   ///< A u64.
  tuple = 12,    ///< As a vector.
  int64 = 13,    ///< An i64.
};

/// The length of the PMT that `bytes` starts with, whatever its type. Throws BadMessage.
[[nodiscard]] std::size_t pmt_size(std::span<const std::byte> bytes);

// These are empty unless `bytes` starts with a whole PMT of their kind. They never throw.

/// A view into `bytes`.
[[nodiscard]] std::optional<std::string_view> pmt_symbol(std::span<const std::byte> bytes);

/// A real number or any kind of integer.
[[nodiscard]] std::optional<double> pmt_number(std::span<const std::byte> bytes);

/// A tuple or pair of whole seconds since 1970 and further seconds, within Timestamp's years.
[[nodiscard]] std::optional<Timestamp> pmt_time(std::span<const std::byte> bytes);

}  // namespace chirpd::io
