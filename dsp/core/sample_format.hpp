#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace chirpd::dsp {

/// How one channel's value at one instant is stored: a SigMF data type.
/// Full scale is 1 for floats and 2^(bits-1) for integers. Unsigned zero is 2^(bits-1) - 0.5.
struct SampleFormat {
  enum class Kind : std::uint8_t { floating, signed_integer, unsigned_integer };

  Kind kind = Kind::floating;
  std::uint8_t bits = 32;  ///< Of one component.
  bool complex = true;
  bool big_endian = false;

  [[nodiscard]] constexpr std::size_t bytes() const { return bits / (complex ? 4U : 8U); }
  friend bool operator==(const SampleFormat&, const SampleFormat&) = default;
};

/// Reads a SigMF data type, with `_le` optional, or `fc32`, `sc16`, `cs16` or `cs8`, in any case.
[[nodiscard]] std::optional<SampleFormat> parse_sample_format(std::string_view name);

/// The SigMF spelling, such as `ci16_le` or `cu8`.
[[nodiscard]] std::string to_string(SampleFormat format);

/// What parse_sample_format accepts, as a phrase for error messages.
inline constexpr std::string_view kSampleFormatHelp =
    "c (complex) or r (real), then f32, f64, i32, i16, i8, u32, u16 or u8, then _le (the default) "
    "or _be; or fc32, sc16, cs16, cs8";

}  // namespace chirpd::dsp
