#include "tools/chirpctl/client/credentials.hpp"

#include <unistd.h>

#include <algorithm>

#include "config/settings.hpp"
#include "daemon/access.hpp"
#include "daemon/settings.hpp"
#include "io/keys/certificate.hpp"
#include "io/sources/zmq/kind.hpp"

namespace chirpd::chirpctl {
namespace {

/// The certificate of the daemon that `--config` describes. One who may not read its secret
/// certificate may still read the public one beside it.
std::string daemon_certificate(config::CommandLine line) {
  std::erase_if(line.settings, [](const auto& given) { return given.name == "secret-key"; });
  std::string path = daemon::load_settings(line).get<daemon::AccessSettings>().secret_key;
  if (path.ends_with(".key_secret") && ::access(path.c_str(), R_OK) != 0) {
    path.resize(path.rfind('_'));
  }
  return path;
}

}  // namespace

Credentials read_credentials(const config::CommandLine& line, const config::Settings& settings) {
  const config::StreamSettings& stream = settings.streams.front();
  const std::string& secret = settings.get<daemon::AccessSettings>().secret_key;
  std::string server = stream.get<io::ZmqSettings>().server_key;
  if (!line.sets("server-key")) {
    const auto connects_with_keys = [](const config::StreamSettings& any) {
      return !any.get<io::SourceAddress>().bind && !any.get<io::ZmqSettings>().server_key.empty();
    };
    if (!settings.get<daemon::AccessSettings>().allowed_keys.empty()) {
      server = secret.empty() ? "" : daemon_certificate(line);
    } else if (std::ranges::any_of(settings.streams, connects_with_keys)) {
      if (!line.sets("secret-key")) return {};  // This daemon's own sockets are plain.
      server.clear();
    }
  }
  if (secret.empty() && server.empty()) return {};
  if (secret.empty()) {
    throw stream.origins.locate(
        "server-key", "server-key needs secret-key, your own.\n  chirpctl keygen makes one.");
  }
  if (server.empty()) {
    throw settings.origins.locate("secret-key",
                                  "secret-key needs server-key, the daemon's public certificate.");
  }
  return {daemon::read_for_setting(settings.origins, "secret-key", secret, io::read_key_pair),
          daemon::read_for_setting(stream.origins, "server-key", server, io::read_public_key)};
}

}  // namespace chirpd::chirpctl
