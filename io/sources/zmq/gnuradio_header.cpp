#include "io/sources/zmq/gnuradio_header.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "dsp/core/search.hpp"
#include "io/zmq/pmt.hpp"

namespace chirpd::io {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::array kMagic{std::byte{0xF0}, std::byte{0x5F}, std::byte{1}};
constexpr std::size_t kCountAt = 11;
constexpr std::size_t kFixedBytes = 19;
constexpr auto kMaxOffset = static_cast<std::uint64_t>(dsp::kMaxSampleIndex);

std::uint64_t take_u64(Bytes& rest) {
  std::uint64_t value = 0;
  if (rest.size() < sizeof(value)) throw BadMessage("it ends inside GNU Radio's tags");
  std::memcpy(&value, rest.data(), sizeof(value));
  rest = rest.subspan(sizeof(value));
  return value;
}

Bytes take_pmt(Bytes& rest) {
  const Bytes pmt = rest.first(pmt_size(rest));
  rest = rest.subspan(pmt.size());
  return pmt;
}

std::optional<double> number_within(Bytes pmt, double low, double high) {
  const std::optional<double> value = pmt_number(pmt);
  return value && *value >= low && *value <= high ? value : std::nullopt;
}

void add_tag(GnuRadioHeader& header, std::uint64_t offset, std::string_view key, Bytes value) {
  RadioTags tag{.offset = static_cast<std::int64_t>(offset)};
  std::string_view problem;
  if (key == "rx_time") {
    tag.time = pmt_time(value);
    if (!tag.time) problem = "rx_time is no tuple of seconds since 1970 and a fraction";
  } else if (key == "rx_rate") {
    tag.sample_rate_hz = number_within(value, dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz);
    if (!tag.sample_rate_hz) problem = "rx_rate is no number from 0.001 to 1e12";
  } else if (key == "rx_freq") {
    tag.center_freq_hz = number_within(value, -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz);
    if (!tag.center_freq_hz) problem = "rx_freq is no number from -1e15 to 1e15";
  } else {
    return;
  }
  if (offset > kMaxOffset || tag.offset < header.offset) problem = "it lies outside its message";
  if (problem.empty()) {
    header.tags.push_back(tag);
  } else {
    header.problem = problem;
  }
}

/// Of two tags with one key on one item, the later holds.
std::vector<RadioTags> merged(std::vector<RadioTags> tags) {
  std::ranges::stable_sort(tags, {}, &RadioTags::offset);
  std::vector<RadioTags> items;
  for (const RadioTags& tag : tags) {
    if (items.empty() || items.back().offset != tag.offset) items.push_back(tag);
    if (tag.time) items.back().time = tag.time;
    if (tag.sample_rate_hz) items.back().sample_rate_hz = tag.sample_rate_hz;
    if (tag.center_freq_hz) items.back().center_freq_hz = tag.center_freq_hz;
  }
  return items;
}

}  // namespace

bool has_gnuradio_header(Bytes message) {
  if (message.size() < kFixedBytes || !std::ranges::equal(message.first(kMagic.size()), kMagic)) {
    return false;
  }
  Bytes count = message.subspan(kCountAt);
  return take_u64(count) >> 32 == 0;
}

GnuRadioHeader parse_gnuradio_header(Bytes message) {
  if (!has_gnuradio_header(message)) {
    throw BadMessage(
        "it does not start with GNU Radio's tags; turn the sink's pass_tags on, or start chirpd "
        "with framing set to bare");
  }
  Bytes rest = message.subspan(kMagic.size());
  const std::uint64_t first = take_u64(rest);
  if (first > kMaxOffset) throw BadMessage("GNU Radio's offset is above 2^62");
  const std::uint64_t count = take_u64(rest);
  if (count > kMaxGnuRadioTags) {
    throw BadMessage("it has more than " + std::to_string(kMaxGnuRadioTags) + " tags");
  }

  GnuRadioHeader header{.offset = static_cast<std::int64_t>(first)};
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t offset = take_u64(rest);
    const Bytes key = take_pmt(rest);
    const Bytes value = take_pmt(rest);
    take_pmt(rest);
    add_tag(header, offset, pmt_symbol(key).value_or(""), value);
  }
  header.tags = merged(std::move(header.tags));
  header.bytes = message.size() - rest.size();
  return header;
}

}  // namespace chirpd::io
