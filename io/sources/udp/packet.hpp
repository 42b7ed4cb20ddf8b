#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "dsp/core/input.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

/// What is known of a datagram beside its bytes.
struct Circumstances {
  const dsp::SampleFacts& settings;
  std::uint64_t overflowed = 0;  ///< Dropped by the kernel since the sender's last samples.
  bool crowded = false;          ///< Some of those may have been another sender's.
};

/// What a framing makes of a datagram.
struct Packet {
  enum class Kind : std::uint8_t {
    samples,
    notice,     ///< Rightly sent, with no samples.
    end,        ///< Of the sender's stream.
    cut_short,  ///< The last three have a `problem`.
    foreign,
    undescribed,
  };
  static constexpr std::int64_t kMaxOffset = std::int64_t{1} << 60;

  Kind kind = Kind::samples;
  std::string_view problem{};
  std::int64_t offset = 0;  ///< The bytes of samples that the sender has sent before these.
  std::size_t first = 0;    ///< Where the samples start in the datagram.
  std::size_t bytes = 0;    ///< Their length, once they are unpacked.
  int packed_bits = 0;      ///< If set, values of so many bits stand for those of `ci16_be`.
  bool partial = false;     ///< It has fewer samples than its place in the count has room for.
  bool after_loss = false;  ///< Of unknown length.
  bool recounted = false;   ///< Offsets start anew with it.
  dsp::SampleFacts facts{};
  std::optional<Timestamp> time{};

  [[nodiscard]] bool fits_framing() const {
    return kind != Kind::cut_short && kind != Kind::foreign;
  }
};

}  // namespace chirpd::io
