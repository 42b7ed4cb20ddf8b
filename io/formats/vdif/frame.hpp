#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "io/formats/input_file.hpp"

namespace chirpd::io {

/// A VDIF frame starts with four little-endian words, and unless it is a legacy one, four more.
///
///   0  invalid (1 bit), legacy (1), seconds from the epoch (30)
///   1  unused (2), epoch in half years from 2000 (6), frame within the second (24)
///   2  version (3), log2 of channels (5), length in units of 8 bytes (24)
///   3  complex (1), bits - 1 (5), thread (10), station (16)
///   4  extended data version (8); in versions 1, 3 and 4, MHz or else kHz (1), bandwidth (23)
///
/// Its samples follow as [time][channel][I, Q], in offset binary, from a byte's lowest bits up.
class VdifFrame {
 public:
  static constexpr std::size_t kPeekBytes = 24;

  /// Empty if there are fewer than kPeekBytes from `at` on.
  [[nodiscard]] static std::optional<VdifFrame> in(std::string_view bytes, std::size_t at = 0) {
    if (bytes.size() < at + kPeekBytes) return std::nullopt;
    VdifFrame frame;
    for (std::size_t i = 0; i < frame.words_.size(); ++i) {
      frame.words_.at(i) = static_cast<std::uint32_t>(little_endian(bytes, at + 4 * i, 4));
    }
    return frame;
  }

  [[nodiscard]] bool invalid() const { return field(0, 31, 1) != 0; }
  [[nodiscard]] std::size_t header_bytes() const { return field(0, 30, 1) != 0 ? 16 : 32; }
  [[nodiscard]] std::int64_t second() const { return field(0, 0, 30); }
  [[nodiscard]] unsigned epoch() const { return field(1, 24, 6); }
  [[nodiscard]] std::int64_t number() const { return field(1, 0, 24); }
  [[nodiscard]] std::size_t channels() const { return std::size_t{1} << field(2, 24, 5); }
  [[nodiscard]] std::size_t bytes() const { return std::size_t{8} * field(2, 0, 24); }
  [[nodiscard]] std::size_t parts() const { return 1 + field(3, 31, 1); }
  [[nodiscard]] unsigned bits() const { return 1 + field(3, 26, 5); }
  [[nodiscard]] unsigned thread() const { return field(3, 16, 10); }

  [[nodiscard]] std::size_t samples() const {
    return 8 * (bytes() - header_bytes()) / (channels() * parts() * bits());
  }

  [[nodiscard]] std::optional<double> sample_rate_hz() const {
    const std::uint32_t version = header_bytes() == 32 ? field(4, 24, 8) : 0;
    if ((version != 1 && version != 3 && version != 4) || field(4, 0, 23) == 0) return std::nullopt;
    return field(4, 0, 23) * (field(4, 23, 1) != 0 ? 1e6 : 1e3) * (parts() == 1 ? 2 : 1);
  }

  /// Whether the two agree in all that stays the same through a stream.
  [[nodiscard]] bool is_like(const VdifFrame& other) const { return fixed() == other.fixed(); }

 private:
  [[nodiscard]] std::uint32_t field(std::size_t word, unsigned shift, unsigned bits) const {
    return words_.at(word) >> shift & ((1U << bits) - 1);
  }
  [[nodiscard]] std::array<std::uint32_t, 4> fixed() const {
    return {field(0, 30, 1), field(1, 24, 8), words_[2], words_[3] & 0xfc00ffffU};
  }

  std::array<std::uint32_t, 5> words_{};
};

}  // namespace chirpd::io
