#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/settings/setting.hpp"

// How a sink reaches a server of messages, and proves who it is.
namespace chirpd::io {

inline constexpr std::size_t kMaxServers = 16;

struct BrokerSettings {
  std::string address{};  ///< One URL or a comma list, each with its port. Empty for none.
  // Paths, or empty.
  std::string credentials{};
  std::string ca{};
  std::string cert{};
  std::string key{};
};

/// A protocol's words. The settings' names are `publish-NAME`, `NAME-credentials` and so on.
struct BrokerProtocol {
  struct Scheme {
    std::string_view name;
    std::uint16_t port = 0;  ///< If the URL has none.
  };
  Scheme plain;
  Scheme tls;
  std::string_view address_setting, credentials_setting, ca_setting, cert_setting, key_setting;
  std::string_view address_help, credentials_help;

  /// `Own` derives from BrokerSettings, and is where the values are kept.
  template <class Own>
  [[nodiscard]] dsp::SettingList settings() const {
    return rows([](std::string BrokerSettings::*member, const dsp::Codec<std::string>& codec) {
      return dsp::stored_at<Own>(member, codec);
    });
  }

  /// Reads the files that are named. Throws dsp::SettingError, which holds no secret.
  void check(const BrokerSettings& given) const;

  /// Whether a URL or a certificate asks for it. It then holds for every server.
  [[nodiscard]] bool uses_tls(const BrokerSettings& given) const;

 private:
  using Bind = dsp::Binding (*)(std::string BrokerSettings::*, const dsp::Codec<std::string>&);
  [[nodiscard]] dsp::SettingList rows(Bind bind) const;
};

struct BrokerServer {
  std::string host;  ///< Without an IPv6 address's brackets.
  int port = 0;
};

[[nodiscard]] std::vector<BrokerServer> servers_of(const BrokerSettings& settings);

/// What a file of credentials holds.
struct Login {
  enum class Kind : std::uint8_t { none, word, password, jwt };
  Kind kind = Kind::none;
  std::string name{};  ///< The user, or the one word.
  std::string password{};
};

/// One line, `USER:PASSWORD` or a single word, or else a NATS user's JWT and seed. No path gives
/// none. Throws std::runtime_error, which starts with the path and holds no secret.
[[nodiscard]] Login read_login(const std::string& path);

}  // namespace chirpd::io
