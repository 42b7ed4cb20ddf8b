#pragma once

#include <string>

#include "io/keys/keyring.hpp"

namespace chirpd::config {
struct CommandLine;
struct Settings;
}  // namespace chirpd::config

namespace chirpd::chirpctl {

/// What a client needs for a daemon that has keys. All empty for one that has none.
struct Credentials {
  io::KeyPair own{};
  std::string server_key{};

  [[nodiscard]] bool given() const { return !server_key.empty(); }
};

/// From `secret-key` and `server-key`. In a daemon's own file these are the daemon's key and its
/// senders', so there the first stands for both. Throws config::Error.
[[nodiscard]] Credentials read_credentials(const config::CommandLine& line,
                                           const config::Settings& settings);

}  // namespace chirpd::chirpctl
