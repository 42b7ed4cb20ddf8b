#include "io/sources/rtl_tcp/kind.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "dsp/core/settings/quantity.hpp"
#include "io/sources/radio/radio_source.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/rtl_tcp/rtl_tcp_radio.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::io {
namespace {

bool is_u32(double value) {
  return value >= 1 && value <= std::numeric_limits<std::uint32_t>::max();
}

/// The server says nothing of a rate that the dongle refuses, and goes on at the last one.
void check_dongle_rate(double asked_hz) {
  const double rate_hz = std::round(asked_hz);
  std::string_view advice;
  if (rate_hz < 225'001) advice = "The nearest is 225001";
  if (rate_hz > 300'000 && rate_hz < 900'001) advice = "The nearest are 300000 and 900001";
  if (rate_hz > 3'200'000) advice = "The nearest is 3200000";
  require_of_radio(
      advice.empty(), "sample-rate",
      fmt::format("{:.0f} is not one that an RTL-SDR has.\n  {}; it takes 225001 to 300000, and "
                  "900001 to 3200000.",
                  rate_hz, advice));
}

void settle_rtl_tcp(dsp::Values& values) {
  constexpr dsp::SampleFormat kCu8{dsp::SampleFormat::Kind::unsigned_integer, 8};
  check_radio(values);
  auto& facts = values.edit<dsp::SampleFacts>();
  const double ppm = values.get<RadioSettings>().ppm;
  facts.format = facts.format.value_or(kCu8);
  require_of_radio(facts.format == kCu8, "format", "must be cu8 for rtl_tcp. Leave it out.");
  require_of_radio(facts.channels.value_or(1) == 1, "channels", "must be 1 for rtl_tcp.");
  check_dongle_rate(*facts.sample_rate_hz);
  require_of_radio(is_u32(facts.center_freq_hz.value_or(1)), "center-freq",
                   "must be from 1 Hz to 4.294967295 GHz for rtl_tcp.");
  require_of_radio(ppm == std::round(ppm), "ppm", "must be whole for rtl_tcp.");
}

std::string parse_rtl_tcp(std::string_view endpoint) {
  const std::size_t mark = endpoint.find("://");
  if (mark == std::string_view::npos) throw dsp::BadValue("names no transport");
  return "rtl_tcp://" + parse_tcp_address(endpoint.substr(mark + 3), false);
}

std::unique_ptr<Source> open_rtl_tcp_source(const SourceOptions& options, const Warn& warn) {
  if (!options.samples().center_freq_hz) {
    warn("center-freq is not set, so the radio stays as it is tuned, and freq_hz is an offset");
  }
  return open_radio_source(options, warn, open_rtl_tcp, /*must_be_there=*/false);
}

}  // namespace

SourceKind rtl_tcp_source_kind() {
  return {.forms = {"rtl_tcp://HOST:PORT"},
          .what = "an rtl_tcp server",
          .settings = radio_settings(),
          .parse = parse_rtl_tcp,
          .is_lossy = [](const dsp::Values& /*values*/) { return true; },
          .describe = describe_radio,
          .open = open_rtl_tcp_source,
          .settle = settle_rtl_tcp,
          .exclusive = true};
}

}  // namespace chirpd::io
