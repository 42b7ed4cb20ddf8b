#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dsp/core/cadence.hpp"

namespace chirpd::io {

/// A UTC instant in the years 0000 to 9999, counted from 1970 with no leap seconds.
struct Timestamp {
  std::int64_t seconds = 0;
  std::int32_t nanoseconds = 0;  ///< 0 to 999,999,999, also before 1970.
  friend auto operator<=>(const Timestamp&, const Timestamp&) = default;
};

[[nodiscard]] Timestamp wall_clock_now();

/// Reads RFC 3339, and ISO 8601's other spellings of a date and a time to the second. It must have
/// a zone: `Z`, `UTC`, `GMT` or an offset. Decimals past the ninth are cut off.
[[nodiscard]] std::optional<Timestamp> parse_timestamp(std::string_view text);

/// From a Modified Julian Date. Empty outside Timestamp's years.
[[nodiscard]] std::optional<Timestamp> from_mjd(double day, double seconds = 0);
/// To about a microsecond.
[[nodiscard]] double to_mjd(Timestamp time);

/// RFC 3339 with nine decimals and a `Z`.
[[nodiscard]] std::string to_string(Timestamp time);

inline constexpr std::size_t kTimestampBytes = 30;

/// The same with no allocation.
[[nodiscard]] std::array<char, kTimestampBytes> to_chars(Timestamp time);

/// To the second, for a file's name: `20260301T123015Z`.
[[nodiscard]] std::string to_name(Timestamp time);

/// The instant `samples` after `anchor` (before it, if negative), exact to the nearest nanosecond
/// however far away. Empty outside Timestamp's years, or for a rate outside dsp's limits.
[[nodiscard]] std::optional<Timestamp> advance(Timestamp anchor, std::int64_t samples,
                                               double sample_rate_hz);

/// The time of a radar's sample `to`, if its sample `from` is at `anchor`. Both count from a
/// frame's start. The periods are taken as the decimals that they print as, so no error adds up.
[[nodiscard]] std::optional<Timestamp> advance(Timestamp anchor, std::int64_t from, std::int64_t to,
                                               double sample_rate_hz, const dsp::Cadence& cadence);

/// `to` minus `from`.
[[nodiscard]] double seconds_between(Timestamp from, Timestamp to);

}  // namespace chirpd::io
