#include "dsp/core/settings/bounds.hpp"

#include <fmt/core.h>

#include <cmath>

#include "dsp/core/settings/text.hpp"

namespace chirpd::dsp {

void Bounds::check(double value) const {
  if (std::isnan(value)) throw BadValue("is not a number");
  const bool whole = unit == Unit::count || unit == Unit::bytes;
  if (whole && value != std::floor(value)) throw BadValue("is not a whole number");
  const bool open_min = ends == Ends::not_min || ends == Ends::neither;
  const bool open_max = ends == Ends::not_max || ends == Ends::neither;
  if (value < min || (open_min && value == min)) throw BadValue("is too low");
  if (value > max || (open_max && value == max)) throw BadValue("is too high");
}

double Bounds::parse(std::string_view text) const {
  const double value = parse_quantity(text, unit);
  check(value);
  return value;
}

std::string Bounds::describe() const {
  const std::string low = format_quantity(min, unit);
  const std::string high = format_quantity(max, unit);
  const std::string_view what = unit == Unit::count ? "a whole number" : "a value";
  switch (ends) {
    case Ends::both:
      break;
    case Ends::not_min:
      return fmt::format("{} above {}, up to {}", what, low, high);
    case Ends::not_max:
      return fmt::format("{} from {} to below {}", what, low, high);
    case Ends::neither:
      return fmt::format("{} above {} and below {}", what, low, high);
  }
  return fmt::format("{} from {} to {}", what, low, high);
}

double parse_part(std::string_view part, const Bounds& bounds) {
  try {
    return bounds.parse(part);
  } catch (const BadValue& problem) {
    throw BadValue(fmt::format("holds {}, which {}", quote(part), problem.what()));
  }
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "on" || word == "yes" || word == "true" || word == "1") return true;
  if (word == "off" || word == "no" || word == "false" || word == "0") return false;
  return std::nullopt;
}

}  // namespace chirpd::dsp
