#pragma once

#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/zmq/binding.hpp"

namespace chirpd::daemon {

/// Puts the setting's name, file and line in front of an endpoint's failure.
template <class Open>
void open_endpoint(const config::Origins& origins, std::string_view setting, Open open) {
  try {
    open();
  } catch (const io::EndpointError& error) {
    const std::string problem = std::string(setting) + ' ' + dsp::printable(error.what());
    throw io::EndpointError(origins.locate(setting, problem).what());
  }
}

}  // namespace chirpd::daemon
