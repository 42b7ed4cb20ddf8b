#include "daemon/access.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "config/text_file.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/settings.hpp"
#include "daemon/web/server.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/keys/certificate.hpp"
#include "io/sinks/registry.hpp"
#include "io/sources/registry.hpp"
#include "io/sources/zmq/kind.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::size_t kSoundHttpKeyBytes = 16;

bool is_loopback_address(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, address, sizeof(v4));
    return ntohl(v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
  }
  sockaddr_in6 v6{};
  std::memcpy(&v6, address, sizeof(v6));
  return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr) ||
         (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) && v6.sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
}

/// Even `lo` can be given an address that others reach, so each of its addresses is looked at.
bool is_loopback_interface(const std::string& name) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  bool found = false;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* const address = entry->ifa_addr;
    if (name != entry->ifa_name || address == nullptr) continue;
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) continue;
    if (!is_loopback_address(address)) return false;
    found = true;
  }
  return found;
}

void warn_if_readable(Access& access, std::string_view setting, const std::string& path) {
  if (struct stat found{}; ::stat(path.c_str(), &found) != 0 || (found.st_mode & S_IROTH) == 0) {
    return;
  }
  access.warnings.push_back(
      fmt::format("{} {} can be read by every user of this machine; chmod o-r it", setting,
                  dsp::printable(path)));
}

void read_server_keys(const config::Settings& settings, Access& access) {
  bool named = false;
  for (const config::StreamSettings& stream : settings.streams) {
    const auto& source = stream.get<io::SourceAddress>();
    const std::string& path = stream.get<io::ZmqSettings>().server_key;
    if (path.empty()) continue;
    named = true;
    if (settings.get<AccessSettings>().secret_key.empty()) {
      throw stream.origins.locate(
          "server-key",
          "server-key needs secret-key, to connect with.\n  chirpctl keygen makes one.");
    }
    // Above the first section it reaches every stream, whether that connects or not.
    if (source.bind || &io::source_kind(stream.values) != &io::source_kinds().front()) continue;
    access.server_keys[source.endpoint] =
        read_for_setting(stream.origins, "server-key", path, io::read_public_key);
  }
  if (named && access.server_keys.empty()) {
    access.warnings.emplace_back("server-key is not used, since no input is a ZeroMQ endpoint");
  }
}

void read_keyring(const config::Settings& settings, Access& access) {
  const auto& paths = settings.get<AccessSettings>();
  const config::Origins& origins = settings.origins;
  if (paths.secret_key.empty()) {
    if (paths.allowed_keys.empty()) return;
    throw origins.locate(
        "allowed-keys",
        "allowed-keys needs secret-key, the daemon's own.\n  chirpctl keygen makes one.");
  }
  io::KeyPair own = read_for_setting(origins, "secret-key", paths.secret_key, io::read_key_pair);
  warn_if_readable(access, "secret-key", paths.secret_key);
  if (paths.allowed_keys.empty()) {
    if (access.server_keys.empty()) {
      throw origins.locate("secret-key",
                           "secret-key alone protects nothing.\n  Add allowed-keys to say who may "
                           "connect, or server-key to connect to an input.");
    }
    access.keys = std::make_shared<io::Keyring>(std::move(own));
    return;
  }
  io::KeySet allowed =
      read_for_setting(origins, "allowed-keys", paths.allowed_keys, io::read_public_keys);
  if (allowed.empty()) {
    access.warnings.push_back(
        fmt::format("allowed-keys {} holds no NAME.key, so only the daemon's own key is let in",
                    dsp::printable(paths.allowed_keys)));
  }
  // Whoever holds it could pose as the daemon anyway, and chirpctl --config can then use it.
  allowed.insert(own.public_key);
  access.keys = std::make_shared<io::Keyring>(std::move(own), std::move(allowed));
}

void read_http_keys(const config::Settings& settings, Access& access) {
  const std::string& path = settings.get<AccessSettings>().http_keys;
  if (path.empty()) return;
  const std::string text = read_for_setting(settings.origins, "http-keys", path, io::read_key_file);
  config::for_each_line(text, path, [&](std::string_view key, const config::Origin& origin) {
    if (key.starts_with('#')) return;
    if (key.size() > kMaxHttpKeyBytes ||
        !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
      throw config::error_at(
          origin, fmt::format("http-keys takes one password on each line: up to {} printable ASCII "
                              "characters, with no space.",
                              kMaxHttpKeyBytes));
    }
    access.http_keys.emplace_back(key);
  });
  if (access.http_keys.empty()) {
    throw settings.origins.locate(
        "http-keys", fmt::format("http-keys {} holds no password.", dsp::printable(path)));
  }
  if (std::ranges::any_of(access.http_keys,
                          [](const std::string& key) { return key.size() < kSoundHttpKeyBytes; })) {
    access.warnings.push_back(
        fmt::format("http-keys {} has a password of under {} characters, which could be guessed",
                    dsp::printable(path), kSoundHttpKeyBytes));
  }
  warn_if_readable(access, "http-keys", path);
}

void check_exposure(const config::Settings& settings, Access& access) {
  const auto exposure = [](std::string_view setting, const std::string& address,
                           std::string_view risk) {
    if (address.empty() || is_loopback(address)) return std::string();
    return fmt::format("{} {} is beyond loopback with no keys, so anyone who reaches it can {}",
                       setting, dsp::printable(address), risk);
  };
  const auto warn = [&](std::string line) {
    if (!line.empty()) access.warnings.push_back(std::move(line));
  };
  const auto refuse = [&](std::string_view setting, const std::string& address,
                          std::string_view risk, std::string_view keys) {
    std::string line = exposure(setting, address, risk);
    if (line.empty() || settings.get<AccessSettings>().insecure) return warn(std::move(line));
    throw settings.origins.locate(
        setting, fmt::format("{}.\n  Set {}, bind it to 127.0.0.1, or accept that with --insecure.",
                             line, keys));
  };
  if (!access.keys || !access.keys->guards()) {
    refuse("control", settings.get<ControlSettings>().endpoint, "command the daemon",
           "secret-key and allowed-keys");
    for (const io::SinkKind& sink : io::sink_kinds()) {
      if (sink.binds)
        warn(exposure(sink.setting(), sink.address(settings.values), "read the events"));
    }
    for (const config::StreamSettings* stream : sources_of(settings)) {
      const auto& source = stream->get<io::SourceAddress>();
      if (source.bind) warn(exposure("listen", source.endpoint, "send samples"));
    }
  }
  for (const config::StreamSettings* stream : sources_of(settings)) {
    if (io::source_kind(stream->values).binds)
      warn(exposure("input", stream->get<io::SourceAddress>().endpoint, "send samples"));
  }
  if (access.http_keys.empty()) {
    refuse("http", settings.get<web::HttpSettings>().address, "see the signals and snippets",
           "http-keys");
  }
}

}  // namespace

dsp::SettingList access_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::access, dsp::Scope::process,
      {
          {"secret-key", "FILE",
           "This program's own certificate, NAME.key_secret from chirpctl keygen. With "
           "allowed-keys, it puts CURVE on every socket that the daemon binds.",
           stored_in(&AccessSettings::secret_key, path_or_off())},
          {"allowed-keys", "PATH",
           "The clients that may connect: a folder of their NAME.key certificates, or one "
           "certificate.",
           stored_in(&AccessSettings::allowed_keys, path_or_off())},
          {"http-keys", "FILE",
           "Passwords for http, one on each line. A request gives one as a bearer token, or "
           "with any user name.",
           stored_in(&AccessSettings::http_keys, path_or_off())},
          {"insecure", "", "Let control and http bind beyond loopback with no keys.",
           stored_in(&AccessSettings::insecure, on_off())},
      });
}

Access plan_access(const config::Settings& settings) {
  Access access;
  read_server_keys(settings, access);
  read_keyring(settings, access);
  read_http_keys(settings, access);
  check_exposure(settings, access);
  return access;
}

bool is_loopback(std::string_view endpoint) {
  if (endpoint.starts_with("ipc://")) return true;
  if (endpoint.starts_with("tcp://") || endpoint.starts_with("udp://")) endpoint.remove_prefix(6);
  std::string host(endpoint.substr(0, endpoint.rfind(':')));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host == "*") return false;  // glibc's getaddrinfo takes it for loopback.
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return is_loopback_interface(host);
  const bool loopback = is_loopback_address(found->ai_addr);
  ::freeaddrinfo(found);
  return loopback;
}

}  // namespace chirpd::daemon
