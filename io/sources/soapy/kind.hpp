#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/sources/source.hpp"

namespace chirpd::io {

struct SoapySettings {
  std::string antenna{};  ///< Empty leaves it to the driver.
  std::vector<std::pair<std::string, std::string>> driver_settings{};  ///< Keys and values.
};

/// The ARGS of the endpoint.
[[nodiscard]] std::string soapy_arguments(const dsp::Values& values);

[[nodiscard]] SourceKind soapy_source_kind();

}  // namespace chirpd::io
