#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/stream/header.hpp"
#include "io/stream/timestamp.hpp"

// What GNU Radio's ZMQ sinks put before the samples when `pass_tags` is on. In little-endian order:
// u16 0x5FF0, u8 1, u64 offset of the first item, u64 count of tags. A tag is a u64 offset and then
// three PMTs: key, value and source.
namespace chirpd::io {

inline constexpr std::uint64_t kMaxGnuRadioTags = std::uint64_t{1} << 20;

/// What the tags on one item say.
struct RadioTags {
  std::int64_t offset = 0;
  std::optional<Timestamp> time{};         ///< `rx_time`.
  std::optional<double> sample_rate_hz{};  ///< `rx_rate`.
  std::optional<double> center_freq_hz{};  ///< `rx_freq`.
  friend bool operator==(const RadioTags&, const RadioTags&) = default;
};

/// Offsets count the flowgraph's items, which need not be samples. None is above 2^62.
struct GnuRadioHeader {
  std::size_t bytes = 0;  ///< The samples start here.
  std::int64_t offset = 0;
  std::vector<RadioTags> tags{};  ///< By rising offset, from `offset` on. Other keys are left out.
  std::string_view problem{};     ///< Why one of the three tags was passed over, if one was.
};

/// Whether a message starts as a header does, which samples would hardly ever do by chance.
[[nodiscard]] bool has_gnuradio_header(std::span<const std::byte> message);

/// Throws BadMessage.
[[nodiscard]] GnuRadioHeader parse_gnuradio_header(std::span<const std::byte> message);

}  // namespace chirpd::io
