#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dsp/core/settings/quantity.hpp"

namespace chirpd::dsp {

/// The numbers that a setting takes.
struct Bounds {
  enum class Ends : std::uint8_t { both, not_min, not_max, neither };  ///< Which are allowed.

  Unit unit = Unit::ratio;
  double min = 0;
  double max = 0;
  Ends ends = Ends::both;

  /// Counts and bytes must also be whole. Both throw BadValue.
  void check(double value) const;
  [[nodiscard]] double parse(std::string_view text) const;

  /// Such as `a whole number from 16 to 4096`.
  [[nodiscard]] std::string describe() const;
};

/// Reads one of a value's several numbers, and names it in a refusal. Throws BadValue.
[[nodiscard]] double parse_part(std::string_view part, const Bounds& bounds);

/// `on`, `yes`, `true` or `1`, or their opposites, in any case; empty for anything else.
[[nodiscard]] std::optional<bool> parse_switch(std::string_view text);

}  // namespace chirpd::dsp
