#include "config/radio.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "config/quantity.hpp"
#include "config/text.hpp"

namespace chirpd::config {
namespace {

constexpr dsp::SampleFormat kCu8{dsp::SampleFormat::Kind::unsigned_integer, 8};

/// An RTL2832's converter runs at this rate, so higher frequencies only alias.
constexpr double kMaxDirectSamplingHz = 28.8e6;

void require(bool holds, const StreamSettings& stream, std::string_view setting,
             std::string_view problem) {
  if (!holds)
    throw stream.origins.locate(setting, std::string(setting).append(" ").append(problem));
}

bool is_u32(double value) {
  return value >= 1 && value <= std::numeric_limits<std::uint32_t>::max();
}

/// The server says nothing of a rate that the dongle refuses, and goes on at the last one.
void check_dongle_rate(const StreamSettings& stream) {
  const double rate_hz = std::round(*stream.source.samples.sample_rate_hz);
  std::string_view advice;
  if (rate_hz < 225'001) advice = "The nearest is 225001";
  if (rate_hz > 300'000 && rate_hz < 900'001) advice = "The nearest are 300000 and 900001";
  if (rate_hz > 3'200'000) advice = "The nearest is 3200000";
  require(
      advice.empty(), stream, "sample-rate",
      fmt::format("{:.0f} is not one that an RTL-SDR has.\n  {}; it takes 225001 to 300000, and "
                  "900001 to 3200000.",
                  rate_hz, advice));
}

void settle_rtl_tcp(StreamSettings& stream) {
  SampleFacts& facts = stream.source.samples;
  const Tuning& tuning = stream.source.tuning;
  facts.format = facts.format.value_or(kCu8);
  require(facts.format == kCu8, stream, "format", "must be cu8 for rtl_tcp. Leave it out.");
  require(facts.channels.value_or(1) == 1, stream, "channels", "must be 1 for rtl_tcp.");
  check_dongle_rate(stream);
  require(is_u32(facts.center_freq_hz.value_or(1)), stream, "center-freq",
          "must be from 1 Hz to 4.294967295 GHz for rtl_tcp.");
  require(tuning.ppm == std::round(tuning.ppm), stream, "ppm", "must be whole for rtl_tcp.");
}

void settle_soapy(StreamSettings& stream) {
  const dsp::SampleFormat format = stream.source.samples.format.value_or(dsp::SampleFormat{});
  stream.source.samples.format = format;
  require(format.complex && !format.big_endian, stream, "format",
          "must be complex and little-endian for SoapySDR, such as cf32, ci16 or ci8.");
}

bool is_soapy(const StreamSettings& stream) {
  return stream.source.endpoint.starts_with(kSoapyPrefix);
}

}  // namespace

bool is_radio(const SourceSettings& source) {
  return source.endpoint.starts_with(kRtlTcpPrefix) || source.endpoint.starts_with(kSoapyPrefix);
}

std::vector<std::pair<std::string, std::string>> parse_driver_settings(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> settings;
  if (lower(trim(text)) == "none") return settings;
  if (printable(text) != text) throw BadValue("holds a control character");
  for (const std::string_view pair : split(text, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw BadValue(fmt::format("holds {}, which is not KEY=VALUE", quote(pair)));
    }
    const std::string_view key = trim(pair.substr(0, equals));
    if (std::ranges::any_of(settings, [key](const auto& given) { return given.first == key; })) {
      throw BadValue(fmt::format("sets {} twice", quote(key)));
    }
    settings.emplace_back(key, trim(pair.substr(equals + 1)));
  }
  return settings;
}

void settle_radios(std::vector<StreamSettings>& streams) {
  // A setting above the sections may be meant for only some of them.
  const bool any_radio = std::ranges::any_of(streams, is_radio, &StreamSettings::source);
  const bool any_soapy = std::ranges::any_of(streams, is_soapy);
  constexpr std::string_view kNoRadio =
      "is for an input of rtl_tcp:// or soapy:. A ZeroMQ sender tunes its own radio.";
  constexpr std::string_view kNoSoapy = "is for an input of soapy:.";
  for (StreamSettings& stream : streams) {
    const Tuning& tuning = stream.source.tuning;
    require(any_radio || !tuning.gain_db, stream, "gain", kNoRadio);
    require(any_radio || tuning.ppm == 0, stream, "ppm", kNoRadio);
    require(any_radio || tuning.direct_sampling == 0, stream, "direct-sampling", kNoRadio);
    require(any_radio || !tuning.bias_tee, stream, "bias-tee", kNoRadio);
    require(any_soapy || tuning.antenna.empty(), stream, "antenna", kNoSoapy);
    require(any_soapy || tuning.driver_settings.empty(), stream, "driver-settings", kNoSoapy);
    if (!is_radio(stream.source)) continue;
    require(stream.source.samples.sample_rate_hz.has_value(), stream, "input",
            "is a radio, which must be told a rate. Set sample-rate.");
    const std::optional<double> center_hz = stream.source.samples.center_freq_hz;
    require(tuning.direct_sampling == 0 || (center_hz && *center_hz <= kMaxDirectSamplingHz),
            stream, "direct-sampling", "needs a center-freq of 28.8 MHz at most.");
    if (is_soapy(stream)) {
      settle_soapy(stream);
    } else {
      settle_rtl_tcp(stream);
    }
  }
}

}  // namespace chirpd::config
