// A message's JSON header, with its time and format.
#include <algorithm>
#include <cmath>
#include <string>

#include "dsp/core/search.hpp"
#include "io/stream/header.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

void check(const io::Header& header) {
  const std::string written = io::write_header(header);
  const std::int64_t sample = header.sample.value_or(0);
  const double rate_hz = header.sample_rate_hz.value_or(1);
  require(sample >= 0 && sample <= dsp::kMaxSampleIndex, "the index is in range", written);
  require(rate_hz >= dsp::kMinSampleRateHz && rate_hz <= dsp::kMaxSampleRateHz,
          "the rate is in range", written);
  require(std::abs(header.center_freq_hz.value_or(0)) <= dsp::kMaxFrequencyHz,
          "the frequency is in range", written);
  require(io::parse_header(written) == header, "a header reads back as itself", written);
  if (!header.time) return;
  if (const auto later = io::advance(*header.time, sample, rate_hz)) {
    require(*later >= *header.time, "time runs forwards", written);
    require(io::parse_timestamp(io::to_string(*later)) == later, "a time reads back", written);
  }
}

}  // namespace

bool try_input(std::string_view input) {
  io::Header header;
  try {
    header = io::parse_header(input);
  } catch (const io::BadMessage& refusal) {
    const std::string_view message = refusal.what();
    require_readable(message);
    require(std::ranges::all_of(message, [](unsigned char c) { return c < 0x80; }),
            "a refusal is ASCII", message);
    return false;
  }
  check(header);
  return true;
}

}  // namespace chirpd::fuzz
