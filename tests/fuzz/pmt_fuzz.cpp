// One PMT, and GNU Radio's header of tags.
#include <cmath>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "io/sources/zmq/gnuradio_header.hpp"
#include "io/zmq/pmt.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

using Bytes = std::span<const std::byte>;

/// Empty for a refusal. The parser gets a copy, so that a read past `bytes` meets the sanitizer.
template <typename Result>
std::optional<Result> parsed(Result (*parse)(Bytes), Bytes bytes) {
  try {
    return parse(std::vector(bytes.begin(), bytes.end()));
  } catch (const io::BadMessage& refusal) {
    require_readable(refusal.what());
    return std::nullopt;
  }
}

void check(io::Timestamp time) {
  require(io::parse_timestamp(io::to_string(time)) == time, "a time can be written and read");
}

bool try_pmt(Bytes bytes) {
  const auto symbol = io::pmt_symbol(bytes);
  const auto number = io::pmt_number(bytes);
  const auto time = io::pmt_time(bytes);
  const auto size = parsed(io::pmt_size, bytes);
  const int kinds = int{symbol.has_value()} + int{number.has_value()} + int{time.has_value()};
  require(kinds <= (size ? 1 : 0), "only a whole PMT has a value, and of one kind");
  if (!size) return false;
  require(*size > 0 && *size <= bytes.size(), "a PMT lies within its bytes");
  require(parsed(io::pmt_size, bytes.first(*size)) == size, "what follows a PMT does not matter");
  require(!parsed(io::pmt_size, bytes.first(*size - 1)), "a PMT that is cut short is refused");
  if (symbol) require(symbol->size() + 3 == *size, "a symbol fills its PMT");
  if (time) check(*time);
  return true;
}

bool try_header(Bytes message) {
  const auto header = parsed(io::parse_gnuradio_header, message);
  if (!header) return false;
  require(io::has_gnuradio_header(message), "a header is recognised");
  require(header->bytes <= message.size(), "the samples start within the message");
  require(header->offset >= 0 && header->offset <= dsp::kMaxSampleIndex, "the offset is in range");
  std::int64_t earliest = header->offset;
  for (const io::RadioTags& tags : header->tags) {
    require(tags.offset >= earliest && tags.offset <= dsp::kMaxSampleIndex, "tags are in order");
    earliest = tags.offset + 1;
    const double rate_hz = tags.sample_rate_hz.value_or(1);
    require(rate_hz >= dsp::kMinSampleRateHz && rate_hz <= dsp::kMaxSampleRateHz,
            "a rate is in range");
    require(std::abs(tags.center_freq_hz.value_or(0)) <= dsp::kMaxFrequencyHz,
            "a frequency is in range");
    if (tags.time) check(*tags.time);
  }
  const auto alone = parsed(io::parse_gnuradio_header, message.first(header->bytes));
  require(alone && alone->tags == header->tags, "the samples do not change the header");
  require(!parsed(io::parse_gnuradio_header, message.first(header->bytes - 1)),
          "a header that is cut short is refused");
  return true;
}

}  // namespace

bool try_input(std::string_view input) {
  const Bytes bytes = std::as_bytes(std::span(input));
  const bool is_pmt = try_pmt(bytes);
  return try_header(bytes) || is_pmt;
}

}  // namespace chirpd::fuzz
