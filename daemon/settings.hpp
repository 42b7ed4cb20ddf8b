#pragma once

#include <vector>

#include "config/settings.hpp"

namespace chirpd::daemon {

/// The settings of every detector, source and sink, and the daemon's own.
[[nodiscard]] config::Table settings_table();

/// As config::read_settings. It also settles the sources, and checks them and the sockets against
/// each other. Throws config::Error.
[[nodiscard]] config::Settings load_settings(const config::CommandLine& line,
                                             const config::WaveformReader& read = {});

/// The first stream at each endpoint.
[[nodiscard]] std::vector<const config::StreamSettings*> sources_of(
    const config::Settings& settings);

}  // namespace chirpd::daemon
