#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dsp/core/sample_format.hpp"

namespace chirpd::io {

/// Some of a block's values: `run` in a row out of every `stride`, `count` times.
struct Picks {
  std::size_t first = 0;
  std::size_t run = 1;
  std::size_t stride = 1;
  std::size_t count = 0;
};

/// How a file stores a value. One of 1, 2 or 4 bits is a code, which is unpacked to a byte.
struct Packing {
  unsigned bits = 8;
  std::array<std::int8_t, 16> levels{};  ///< Of each code.
  bool high_first = false;               ///< Whether a byte's first value is in its top bits.

  /// For voltages whose lowest code is the most negative. Those of 2 bits stand for ±1 and ±3.33,
  /// which lose the least of a Gaussian signal.
  [[nodiscard]] static Packing offset_binary(unsigned bits);

  /// For signed voltages of 4 bits.
  [[nodiscard]] static Packing twos_complement_nibbles(bool high_first);

  /// Of a value once it is unpacked.
  [[nodiscard]] std::size_t bytes() const { return (bits + 7) / 8; }

  /// Of unpacked voltages. `kind` is that of values that were whole bytes already.
  [[nodiscard]] dsp::SampleFormat format(dsp::SampleFormat::Kind kind, bool complex) const;

  /// Puts each run `to_stride` values after the one before.
  void unpack(std::span<const std::byte> from, const Picks& picks, std::byte* to,
              std::size_t to_stride) const;
};

}  // namespace chirpd::io
