#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace chirpd::dsp {

/// What is wrong with a value, as the words that follow it: `is not a number`.
class BadValue : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

enum class Unit : std::uint8_t {
  count,        ///< Also takes the binary prefixes: `4Ki`.
  ratio,        ///< Also takes `%`.
  hertz,        ///< `Hz`.
  sample_rate,  ///< `Hz`, `S/s`, `Sa/s` or `sps`.
  chirp_rate,   ///< `Hz/s`, `Hz/ms` or `Hz/us`.
  seconds,      ///< `s`, `min`, `h` or `d`.
  per_second,   ///< `/s`, `/min`, `/h` or `/d`.
  bytes,        ///< `B`, with a decimal or binary prefix.
  decibels,     ///< `dB`.
  dispersion,   ///< `pc/cm3`.
  metres,       ///< `m`.
  velocity,     ///< `m/s`.
  degrees,      ///< `deg`.
  flag,         ///< 0 or 1, written as false or true, and never read.
};

/// Reads a number with an optional SI prefix and unit, and gives it in the base unit. A prefix
/// shifts the decimal exponent, so that `433.92M` is exactly `433920000`. Throws BadValue.
[[nodiscard]] double parse_quantity(std::string_view text, Unit unit);

/// Such as `Hz`; empty for a plain number.
[[nodiscard]] std::string symbol_of(Unit unit);

/// For people: rounded, with a prefix and the unit, such as `2.4 MHz` or `64 MiB`.
[[nodiscard]] std::string format_quantity(double value, Unit unit, int digits = 9);

}  // namespace chirpd::dsp
