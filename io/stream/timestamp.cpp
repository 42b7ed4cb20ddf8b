#include "io/stream/timestamp.hpp"

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

#include "dsp/core/search.hpp"

namespace chirpd::io {
namespace {

constexpr double kDayS = 86400;
constexpr double kMjdOf1970 = 40587;

using Wide = __int128_t;

constexpr std::int32_t kBillion = 1'000'000'000;
constexpr std::int64_t kDay = 86'400;
constexpr std::int64_t kFirstSecond = -62'167'219'200;  // 0000-01-01T00:00:00Z
constexpr std::int64_t kLastSecond = 253'402'300'799;   // 9999-12-31T23:59:59Z

std::optional<Timestamp> within_years(Wide seconds, std::int32_t nanoseconds) {
  if (seconds < kFirstSecond || seconds > kLastSecond) return std::nullopt;
  return Timestamp{static_cast<std::int64_t>(seconds), nanoseconds};
}

/// A tick is 10^-24 s, so that Wide holds every span of Timestamp's years.
constexpr int kTickDecimals = 24;
constexpr Wide kTicksPerNanosecond = 1'000'000'000'000'000;

/// The shortest decimal that reads back as `seconds`, which is from 0 to 10^12.
Wide ticks(double seconds) {
  std::array<char, 32> text{};  // As in 1.84e-04.
  const char* end =
      std::to_chars(text.begin(), text.end(), seconds, std::chars_format::scientific).ptr;
  Wide value = 0;
  int shift = kTickDecimals + 1;
  const char* at = text.data();
  for (; *at != 'e'; ++at) {
    if (*at == '.') continue;
    value = value * 10 + (*at - '0');
    --shift;
  }
  int exponent = 0;
  std::from_chars(at + 2, end, exponent);
  for (shift += at[1] == '-' ? -exponent : exponent; shift > 0; --shift) value *= 10;
  for (; shift < 0 && value != 0; ++shift) value /= 10;
  return value;
}

Wide floor_divide(Wide value, Wide divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// Takes fields off the front of a text, and remembers whether any was wrong.
class Fields {
 public:
  explicit Fields(std::string_view text) : text_(text) {}

  [[nodiscard]] bool at_digit() const {
    return !text_.empty() && text_.front() >= '0' && text_.front() <= '9';
  }

  int number(int digits, int max) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits) {
      value = value * 10 + (text_.front() - '0');
      text_.remove_prefix(1);
    }
    good_ = good_ && digits == 0 && value <= max;
    return value;
  }

  bool accept(std::string_view any_of) {
    if (text_.empty() || any_of.find(text_.front()) == std::string_view::npos) return false;
    text_.remove_prefix(1);
    return true;
  }

  bool accept_word(std::string_view word) {
    if (!text_.starts_with(word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view any_of) { good_ = accept(any_of) && good_; }

  [[nodiscard]] bool complete() const { return good_ && text_.empty(); }

 private:
  std::string_view text_;
  bool good_ = true;
};

std::int32_t read_nanoseconds(Fields& fields) {
  if (!fields.accept(".,")) return 0;
  std::int32_t weight = kBillion / 10;
  std::int32_t nanoseconds = fields.number(1, 9) * weight;
  while (fields.at_digit()) {
    weight /= 10;
    nanoseconds += fields.number(1, 9) * weight;
  }
  return nanoseconds;
}

int read_offset_s(Fields& fields) {
  fields.accept(" ");
  if (fields.accept("Zz") || fields.accept_word("UTC") || fields.accept_word("GMT")) return 0;
  const bool west = fields.accept("-");
  if (!west) fields.expect("+");
  int offset_s = fields.number(2, 23) * 3600;
  if (fields.accept(":") || fields.at_digit()) offset_s += fields.number(2, 59) * 60;
  if (offset_s == 0) fields.accept("Z");  // Scripts add one to a time that has its offset.
  return west ? -offset_s : offset_s;
}

}  // namespace

Timestamp wall_clock_now() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(now);
  const std::chrono::nanoseconds rest = now - seconds;
  return {seconds.count(), static_cast<std::int32_t>(rest.count())};
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  Fields fields(text);
  const std::chrono::year year(fields.number(4, 9999));
  const bool extended = fields.accept("-");
  const std::chrono::month month(static_cast<unsigned>(fields.number(2, 12)));
  if (extended) fields.expect("-");
  const std::chrono::day day(static_cast<unsigned>(fields.number(2, 31)));
  fields.expect("Tt ");
  int second = fields.number(2, 23) * 3600;
  if (extended) fields.expect(":");
  second += fields.number(2, 59) * 60;
  if (extended) fields.expect(":");
  second += fields.number(2, 60);  // A leap second reads as the one after it.
  const std::int32_t nanoseconds = read_nanoseconds(fields);
  second -= read_offset_s(fields);

  const std::chrono::year_month_day date(year, month, day);
  if (!fields.complete() || !date.ok()) return std::nullopt;
  return within_years(std::chrono::sys_days(date).time_since_epoch().count() * kDay + second,
                      nanoseconds);
}

std::array<char, kTimestampBytes> to_chars(Timestamp time) {
  const std::chrono::sys_seconds instant{std::chrono::seconds(time.seconds)};
  const auto midnight = std::chrono::floor<std::chrono::days>(instant);
  const std::chrono::year_month_day date(midnight);
  const std::int64_t second = (instant - midnight).count();
  std::array<char, kTimestampBytes> text{};
  char* at = text.data();
  const auto put = [&at](auto number, int digits, char after) {
    auto value = static_cast<std::uint32_t>(number);
    for (int i = digits - 1; i >= 0; --i, value /= 10) at[i] = static_cast<char>('0' + value % 10);
    at[digits] = after;
    at += digits + 1;
  };
  put(static_cast<int>(date.year()), 4, '-');
  put(static_cast<unsigned>(date.month()), 2, '-');
  put(static_cast<unsigned>(date.day()), 2, 'T');
  put(second / 3600, 2, ':');
  put(second / 60 % 60, 2, ':');
  put(second % 60, 2, '.');
  put(time.nanoseconds, 9, 'Z');
  return text;
}

std::string to_string(Timestamp time) {
  const auto text = to_chars(time);
  return {text.begin(), text.end()};
}

std::string to_name(Timestamp time) {
  std::string second = to_string(time).substr(0, 19);
  std::erase_if(second, [](char c) { return c == '-' || c == ':'; });
  return second + 'Z';
}

std::optional<Timestamp> advance(Timestamp anchor, std::int64_t samples, double sample_rate_hz) {
  if (std::isnan(sample_rate_hz) || sample_rate_hz < dsp::kMinSampleRateHz ||
      sample_rate_hz > dsp::kMaxSampleRateHz) {
    return std::nullopt;
  }
  // The rate is exactly mantissa / 2^shift. Its limits keep the shift from 13 to 62, so that
  // samples * 2^shift fits in 128 bits.
  constexpr int kDigits = std::numeric_limits<double>::digits;
  int exponent = 0;
  const double fraction = std::frexp(sample_rate_hz, &exponent);
  const Wide mantissa = static_cast<std::int64_t>(std::ldexp(fraction, kDigits));
  const Wide scaled = Wide{samples} * (Wide{1} << (kDigits - exponent));

  Wide seconds = scaled / mantissa;
  Wide rest = scaled % mantissa;
  if (rest < 0) {
    rest += mantissa;
    --seconds;
  }
  const auto nanoseconds =
      static_cast<std::int32_t>((rest * kBillion + mantissa / 2) / mantissa) + anchor.nanoseconds;
  return within_years(seconds + anchor.seconds + nanoseconds / kBillion, nanoseconds % kBillion);
}

std::optional<Timestamp> advance(Timestamp anchor, std::int64_t from, std::int64_t to,
                                 double sample_rate_hz, const dsp::Cadence& cadence) {
  if (!(sample_rate_hz >= dsp::kMinSampleRateHz)) return std::nullopt;
  const dsp::Cadence::Place start = cadence.place(from);
  const dsp::Cadence::Place end = cadence.place(to);
  Wide sum = kTicksPerNanosecond / 2;
  for (const auto& [count, period_s] : {std::pair{end.frame - start.frame, cadence.frame_period_s},
                                        {end.pulse - start.pulse, cadence.pulse_period_s},
                                        {end.sample - start.sample, 1 / sample_rate_hz}}) {
    if (count == 0) continue;
    const double span_s = std::abs(static_cast<double>(count)) * period_s;
    if (!(span_s > 0 && span_s <= kLastSecond - kFirstSecond)) return std::nullopt;
    sum += count * ticks(period_s);
  }
  const Wide nanoseconds = floor_divide(sum, kTicksPerNanosecond) + anchor.nanoseconds;
  const Wide seconds = floor_divide(nanoseconds, kBillion);
  return within_years(seconds + anchor.seconds,
                      static_cast<std::int32_t>(nanoseconds - seconds * kBillion));
}

double to_mjd(Timestamp time) {
  return kMjdOf1970 + (static_cast<double>(time.seconds) + time.nanoseconds * 1e-9) / kDayS;
}

std::optional<Timestamp> from_mjd(double day, double seconds) {
  const double within_s = (day - std::floor(day)) * kDayS + seconds;
  const double whole_s = (std::floor(day) - kMjdOf1970) * kDayS + std::floor(within_s);
  if (!(std::abs(whole_s) < 1e12) || !(std::abs(within_s) < 1e12)) return std::nullopt;
  const auto epoch = advance({}, static_cast<std::int64_t>(whole_s), 1.0);
  if (!epoch) return std::nullopt;
  return advance(*epoch, std::llround((within_s - std::floor(within_s)) * 1e9), 1e9);
}

double seconds_between(Timestamp from, Timestamp to) {
  const Wide nanoseconds =
      Wide{to.seconds - from.seconds} * kBillion + (to.nanoseconds - from.nanoseconds);
  return static_cast<double>(nanoseconds) / kBillion;
}

}  // namespace chirpd::io
