#include "io/formats/wav/auxi.hpp"

#include <fmt/core.h>

#include <charconv>

#include "dsp/core/search.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kFrequencyAt = 32;
constexpr double kYear9999S = 253'402'300'799;

/// Eight u16 (year, month, weekday, day, hour, minute, second, millisecond) for the start, eight
/// for the end, then the frequency as a u32. What is unknown is zero.
Capture read_binary(std::string_view body) {
  Capture capture;
  if (body.size() < kFrequencyAt + 4) return capture;
  const auto part = [&](std::size_t i) { return little_endian(body, 2 * i, 2); };
  if (part(0) >= 1970 && part(7) < 1000) {
    capture.time =
        parse_timestamp(fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", part(0), part(1),
                                    part(3), part(4), part(5), part(6), part(7)));
  }
  if (const std::uint64_t hz = little_endian(body, kFrequencyAt, 4); hz > 0) {
    capture.center_freq_hz = static_cast<double>(hz);
  }
  return capture;
}

/// The first attribute of this name, if it is a positive number up to `most`.
std::optional<double> attribute(std::string_view xml, std::string_view name, double most) {
  constexpr std::string_view kBlanks = " \t\r\n";
  for (std::size_t at = xml.find(name, 1); at != xml.npos; at = xml.find(name, at + 1)) {
    const std::size_t equals = xml.find_first_not_of(kBlanks, at + name.size());
    if (kBlanks.find(xml[at - 1]) == xml.npos || equals == xml.npos || xml[equals] != '=') continue;
    const std::size_t quote = xml.find_first_not_of(kBlanks, equals + 1);
    if (quote == xml.npos) break;
    const char* const end = xml.data() + xml.size();
    double value = 0;
    const char* const stop = std::from_chars(xml.data() + quote + 1, end, value).ptr;
    if (stop != end && *stop == xml[quote] && value > 0 && value <= most) return value;
    break;
  }
  return std::nullopt;
}

Capture read_xml(std::string_view xml) {
  Capture capture{.center_freq_hz = attribute(xml, "RadioCenterFreq", dsp::kMaxFrequencyHz)};
  if (const auto seconds = attribute(xml, "UTCSeconds", kYear9999S)) {
    capture.time = Timestamp{static_cast<std::int64_t>(*seconds), 0};
  }
  return capture;
}

}  // namespace

RecordingInfo read_auxi(std::string_view body) {
  // Only ASCII matters, so UTF-16 needs no more than its zeros and byte order mark dropped.
  std::string text(body);
  std::erase_if(text, [](char c) { return c == 0 || static_cast<unsigned char>(c) > 0x7f; });
  const bool xml = text.starts_with("<?xml") || text.starts_with("<SDR");
  return {.captures = {xml ? read_xml(text) : read_binary(body)},
          .from = {.center_freq = "the auxi chunk",
                   .time = xml ? "the auxi chunk" : "the auxi chunk, taken as UTC"}};
}

}  // namespace chirpd::io
