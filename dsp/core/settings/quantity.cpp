#include "dsp/core/settings/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "dsp/core/settings/text.hpp"

namespace chirpd::dsp {
namespace {

/// A suffix means `10^exponent * times / per`.
struct Scale {
  int exponent = 0;
  double times = 1;
  double per = 1;
};

struct Symbol {
  Unit unit;
  std::string_view text;  ///< In lower case.
  Scale scale{};
};

constexpr auto kSymbols = std::to_array<Symbol>({
    {Unit::ratio, "%", {-2}},
    {Unit::hertz, "hz"},
    {Unit::sample_rate, "hz"},
    {Unit::sample_rate, "s/s"},
    {Unit::sample_rate, "sa/s"},
    {Unit::sample_rate, "sps"},
    {Unit::chirp_rate, "hz/s"},
    {Unit::chirp_rate, "hz/ms", {3}},
    {Unit::chirp_rate, "hz/us", {6}},
    {Unit::chirp_rate, "hz/\u00b5s", {6}},
    {Unit::chirp_rate, "hz/\u03bcs", {6}},
    {Unit::seconds, "s"},
    {Unit::seconds, "sec"},
    {Unit::seconds, "min", {0, 60}},
    {Unit::seconds, "h", {0, 3600}},
    {Unit::seconds, "d", {0, 86400}},
    {Unit::per_second, "/s"},
    {Unit::per_second, "/sec"},
    {Unit::per_second, "/min", {0, 1, 60}},
    {Unit::per_second, "/h", {0, 1, 3600}},
    {Unit::per_second, "/hour", {0, 1, 3600}},
    {Unit::per_second, "/d", {0, 1, 86400}},
    {Unit::per_second, "/day", {0, 1, 86400}},
    {Unit::bytes, "b"},
    {Unit::decibels, "db"},
    {Unit::metres, "m"},
    {Unit::velocity, "m/s"},
    {Unit::degrees, "deg"},
    {Unit::degrees, "\u00b0"},
    {Unit::dispersion, "pc/cm3"},
    {Unit::dispersion, "pc/cm^3"},
    {Unit::dispersion, "pc/cm\u00b3"},
});

struct Prefix {
  std::string_view text;
  int exponent;
};

constexpr auto kPrefixes = std::to_array<Prefix>({
    {"p", -12},
    {"n", -9},
    {"u", -6},
    {"\u00b5", -6},
    {"\u03bc", -6},
    {"m", -3},
    {"", 0},
    {"k", 3},
    {"K", 3},
    {"M", 6},
    {"G", 9},
    {"g", 9},
    {"T", 12},
    {"P", 15},
});

constexpr std::array<std::string_view, 5> kBinaryPrefixes{"", "Ki", "Mi", "Gi", "Ti"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_digits(std::string_view& text) {
  const auto count = std::ranges::find_if_not(text, is_digit) - text.begin();
  const std::string_view digits = text.substr(0, static_cast<std::size_t>(count));
  text.remove_prefix(digits.size());
  return digits;
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

/// True for a minus, be it a keyboard's or a word processor's.
bool take_sign(std::string_view& text) {
  return !take(text, "+") && (take(text, "-") || take(text, "\u2212"));
}

int take_exponent(std::string_view& text) {
  std::string_view rest = text;
  if (!take(rest, "e") && !take(rest, "E")) return 0;
  const bool negative = take_sign(rest);
  const std::string_view digits = take_digits(rest);
  if (digits.empty()) return 0;
  text = rest;
  int size = 0;
  for (const char digit : digits) size = std::min(size * 10 + (digit - '0'), 100'000);
  return negative ? -size : size;
}

/// One wrong letter case must not turn mega into milli, nor minutes into milliseconds.
void refuse_doubtful_prefix(std::string_view prefix, std::string_view symbol, Unit unit) {
  const bool frequency = unit == Unit::hertz || unit == Unit::sample_rate ||
                         (unit == Unit::chirp_rate && !symbol.empty());
  if (frequency && prefix == "m" && !symbol.starts_with("Hz")) {
    throw BadValue("could mean mega or milli: write M or mHz");
  }
  if (unit == Unit::seconds && (prefix == "M" || (prefix == "m" && symbol.empty()))) {
    throw BadValue("has an unclear unit: write ms or min");
  }
}

std::optional<Scale> prefixed(std::string_view prefix, std::string_view symbol, Scale scale,
                              Unit unit) {
  if (unit == Unit::decibels && !prefix.empty()) return std::nullopt;
  if (unit == Unit::count || unit == Unit::bytes) {
    for (std::size_t i = 1; i < kBinaryPrefixes.size(); ++i) {
      if (lower(prefix) == lower(kBinaryPrefixes[i])) return Scale{0, std::pow(1024.0, i)};
    }
    if (unit == Unit::bytes && prefix == "m") prefix = "M";
  }
  const auto* found = std::ranges::find(kPrefixes, prefix, &Prefix::text);
  if (found == kPrefixes.end()) return std::nullopt;
  refuse_doubtful_prefix(prefix, symbol, unit);
  scale.exponent += found->exponent;
  return scale;
}

Scale read_suffix(std::string_view written, Unit unit) {
  std::string suffix;
  for (const std::string_view word : split(written, ' ')) suffix += word;
  const std::string folded = lower(suffix);
  for (const Symbol& symbol : kSymbols) {
    if (symbol.unit != unit || !folded.ends_with(symbol.text)) continue;
    const std::size_t cut = suffix.size() - symbol.text.size();
    if (auto scale = prefixed(suffix.substr(0, cut), suffix.substr(cut), symbol.scale, unit)) {
      return *scale;
    }
  }
  if (auto scale = prefixed(suffix, "", {}, unit)) return *scale;
  if (suffix.starts_with(',')) {
    throw BadValue("has a comma: write a point for decimals, and nothing between thousands");
  }
  if (std::ranges::any_of(suffix, is_digit)) throw BadValue("is not one number");
  throw BadValue(fmt::format("has the unknown unit {}", quote(written)));
}

std::string with_prefix(double value, std::string_view symbol, int digits, int most = 15) {
  const Prefix* best = std::ranges::find(kPrefixes, 0, &Prefix::exponent);
  if (value != 0) {
    const double rounds_up_from = 1 - 0.5 * std::pow(10.0, -digits);
    best = kPrefixes.begin();
    for (const Prefix& prefix : kPrefixes) {
      const bool fits = std::abs(value) >= rounds_up_from * std::pow(10.0, prefix.exponent);
      if (fits && prefix.exponent > best->exponent && prefix.exponent <= most) best = &prefix;
    }
  }
  return fmt::format("{:.{}g} {}{}", value / std::pow(10.0, best->exponent), digits, best->text,
                     symbol);
}

}  // namespace

double parse_quantity(std::string_view text, Unit unit) {
  text = trim(text);
  const bool negative = take_sign(text);
  const std::string_view whole = take_digits(text);
  const std::string_view decimals = take(text, ".") ? take_digits(text) : "";
  if (whole.empty() && decimals.empty()) throw BadValue("is not a number");
  const int exponent = take_exponent(text);
  const Scale scale = read_suffix(trim(text), unit);

  const std::string plain = fmt::format("0{}.{}0e{}", whole, decimals, exponent + scale.exponent);
  double value = 0;
  const auto result = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  value = value * scale.times / scale.per;
  if (result.ec != std::errc{} || !std::isfinite(value)) throw BadValue("is out of range");
  return negative && value != 0 ? -value : value;
}

std::string symbol_of(Unit unit) {
  return std::string(trim(std::string_view(format_quantity(1, unit)).substr(1)));
}

std::string format_quantity(double value, Unit unit, int digits) {
  switch (unit) {
    case Unit::flag:
      return value != 0 ? "true" : "false";
    case Unit::count:
      return fmt::format("{:.0f}", value);
    case Unit::ratio:
      break;
    case Unit::hertz:
      return with_prefix(value, "Hz", digits);
    case Unit::sample_rate:
      return value < 1 ? with_prefix(value, "Hz", digits) : with_prefix(value, "S/s", digits);
    case Unit::chirp_rate:
      return with_prefix(value, "Hz/s", digits);
    case Unit::seconds:
      return with_prefix(value, "s", digits, 0);
    case Unit::per_second:
      return value > 0 && value < 1 ? fmt::format("{:.{}g}/h", value * 3600, digits)
                                    : fmt::format("{:.{}g}/s", value, digits);
    case Unit::bytes: {
      std::size_t i = 0;
      for (; value >= 1024 && i + 1 < kBinaryPrefixes.size(); ++i) value /= 1024;
      return fmt::format("{:.{}g} {}B", value, digits, kBinaryPrefixes[i]);
    }
    case Unit::decibels:
      return fmt::format("{:.{}g} dB", value, digits);
    case Unit::dispersion:
      return fmt::format("{:.{}g} pc/cm3", value, digits);
    case Unit::metres:
      return fmt::format("{:.{}g} m", value, digits);
    case Unit::velocity:
      return fmt::format("{:.{}g} m/s", value, digits);
    case Unit::degrees:
      return fmt::format("{:.{}g} deg", value, digits);
  }
  return fmt::format("{:.{}g}", value, digits);
}

}  // namespace chirpd::dsp
