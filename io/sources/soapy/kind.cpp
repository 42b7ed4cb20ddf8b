#include "io/sources/soapy/kind.hpp"

#include <fmt/core.h>

#include "dsp/core/settings/codecs.hpp"
#include "io/sources/radio/radio_source.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/soapy/driver/soapy_radio.hpp"

namespace chirpd::io {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

constexpr std::string_view kSoapyPrefix = "soapy:";
constexpr std::size_t kMaxSoapyArgsBytes = 1024;

Pairs parse_driver_settings(std::string_view text) {
  Pairs settings;
  if (dsp::lower(dsp::trim(text)) == "none") return settings;
  if (dsp::printable(text) != text) throw dsp::BadValue("holds a control character");
  for (const std::string_view pair : dsp::split(text, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw dsp::BadValue(fmt::format("holds {}, which is not KEY=VALUE", dsp::quote(pair)));
    }
    const std::string_view key = dsp::trim(pair.substr(0, equals));
    if (std::ranges::any_of(settings, [key](const auto& given) { return given.first == key; })) {
      throw dsp::BadValue(fmt::format("sets {} twice", dsp::quote(key)));
    }
    settings.emplace_back(key, dsp::trim(pair.substr(equals + 1)));
  }
  return settings;
}

std::string write_pairs(const Pairs& pairs) {
  std::string text;
  for (const auto& [key, value] : pairs)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", key, value);
  return text.empty() ? "none" : text;
}

dsp::SettingList soapy_settings() {
  const dsp::Codec<Pairs> pairs{"a comma list of KEY=VALUE, or none", parse_driver_settings,
                                write_pairs};
  return under(dsp::Topic::source, dsp::Scope::source,
               {
                   {.name = "antenna",
                    .value_name = "NAME",
                    .help = "Which of a SoapySDR radio's inputs to use.",
                    .value = stored_in(&SoapySettings::antenna, dsp::codecs::text_up_to(255)),
                    .unset = "the driver's"},
                   {"driver-settings", "PAIRS",
                    "Settings of a SoapySDR driver's own, such as digital_agc=true. SoapySDRUtil "
                    "--probe lists them.",
                    stored_in(&SoapySettings::driver_settings, pairs)},
               });
}

std::string parse_soapy(std::string_view text) {
  if (text.size() < kSoapyPrefix.size()) throw dsp::BadValue("names no transport");
  const std::string_view args = dsp::trim(text.substr(kSoapyPrefix.size()));
  if (args.size() > kMaxSoapyArgsBytes) {
    throw dsp::BadValue(fmt::format("has more than {} bytes of ARGS", kMaxSoapyArgsBytes));
  }
  if (dsp::printable(args) != args) throw dsp::BadValue("holds a control character");
  if (args.starts_with("//") || (!args.empty() && args.find('=') == std::string_view::npos)) {
    throw dsp::BadValue("needs KEY=VALUE pairs for ARGS, as in soapy:driver=hackrf");
  }
  return std::string(kSoapyPrefix).append(args);
}

void settle_soapy(dsp::Values& values) {
  check_radio(values);
  std::optional<dsp::SampleFormat>& format = values.edit<dsp::SampleFacts>().format;
  if (!format) format.emplace();
  require_of_radio(format->complex && !format->big_endian, "format",
                   "must be complex and little-endian for SoapySDR, such as cf32, ci16 or ci8.");
  require_of_radio(has_soapy(), "input",
                   "names a SoapySDR radio, and this chirpd was built without SoapySDR.\n  Install "
                   "libsoapysdr-dev and build it again.");
}

}  // namespace

std::string soapy_arguments(const dsp::Values& values) {
  return values.get<SourceAddress>().endpoint.substr(kSoapyPrefix.size());
}

SourceKind soapy_source_kind() {
  return {.forms = {"soapy:ARGS"},
          .what = "a radio that SoapySDR drives, as in soapy:driver=hackrf",
          .settings = dsp::joined({radio_settings(), soapy_settings()}),
          .parse = parse_soapy,
          .is_lossy = [](const dsp::Values& /*values*/) { return true; },
          .describe = describe_radio,
          .open =
              [](const SourceOptions& options, const Warn& warn) {
                return open_radio_source(options, warn, open_soapy, /*must_be_there=*/true);
              },
          .settle = settle_soapy,
          .exclusive = true};
}

}  // namespace chirpd::io
