#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "dsp/core/settings/setting.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/keys/certificate.hpp"
#include "io/keys/keyring.hpp"

namespace chirpd::daemon {

inline constexpr std::size_t kMaxHttpKeyBytes = 256;

/// Paths, each empty for none.
struct AccessSettings {
  std::string secret_key{};
  std::string allowed_keys{};
  std::string http_keys{};
  bool insecure = false;
};

[[nodiscard]] dsp::SettingList access_settings();

/// Who may reach the daemon, and with which keys it reaches others.
struct Access {
  /// Null without `secret-key`. Without `allowed-keys` it does not guard, and serves only to
  /// connect. One that guards always allows the daemon's own key.
  std::shared_ptr<io::Keyring> keys;
  std::vector<std::string> http_keys;
  std::map<std::string, std::string> server_keys;  ///< In Z85, by a source's endpoint.
  std::vector<std::string> warnings;
};

/// Reads the files that the settings name, and binds nothing. Throws config::Error.
[[nodiscard]] Access plan_access(const config::Settings& settings);

/// Whether only this machine can reach what is bound at a ZeroMQ endpoint, or at `HOST:PORT`. A
/// host's name could come to mean anything, so it never counts.
[[nodiscard]] bool is_loopback(std::string_view endpoint);

/// Gives what `read` makes of the path, with any problem traced to the setting.
template <class Read>
auto read_for_setting(const config::Origins& origins, std::string_view setting,
                      const std::string& path, const Read& read) {
  try {
    return read(path);
  } catch (const io::CertificateError& problem) {
    throw origins.locate(setting,
                         std::string(setting) + ' ' + dsp::printable(problem.what()) + '.');
  }
}

}  // namespace chirpd::daemon
