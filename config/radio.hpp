#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/settings.hpp"

// The settings of a source that chirpd tunes itself.
namespace chirpd::config {

inline constexpr std::string_view kRtlTcpPrefix = "rtl_tcp://";
inline constexpr std::string_view kSoapyPrefix = "soapy:";

[[nodiscard]] bool is_radio(const SourceSettings& source);

/// Reads `KEY=VALUE` pairs between commas, or `none`. Throws BadValue.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> parse_driver_settings(
    std::string_view text);

/// Gives each radio the format that it implies, and refuses what it cannot be asked. Throws Error.
void settle_radios(std::vector<StreamSettings>& streams);

}  // namespace chirpd::config
