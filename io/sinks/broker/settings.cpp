#include "io/sinks/broker/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/keys/certificate.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kMaxPemBytes = std::size_t{4} << 20;

std::string parse_server_url(const BrokerProtocol& protocol, std::string_view url) {
  const std::size_t mark = url.find("://");
  const std::string name = dsp::lower(url.substr(0, mark));
  if (mark == std::string_view::npos || (name != protocol.plain.name && name != protocol.tls.name))
    throw dsp::BadValue("has no scheme that is known here");
  if (url.ends_with('/')) url.remove_suffix(1);
  std::string address(url.substr(std::min(mark + 3, url.size())));
  if (address.ends_with(']') || address.find(':') == std::string::npos) {
    address += fmt::format(":{}", (name == protocol.tls.name ? protocol.tls : protocol.plain).port);
  }
  std::ignore = parse_tcp_address(address, false);  // The host stays as its certificate names it.
  return fmt::format("{}://{}", name, address);
}

dsp::Codec<std::string> server_urls(const BrokerProtocol& protocol) {
  return {fmt::format("off, or a comma list of up to {} of {}://HOST:PORT or {}://HOST:PORT",
                      kMaxServers, protocol.tls.name, protocol.plain.name),
          [&protocol](std::string_view text) {
            std::string urls;
            if (const std::string word = dsp::lower(dsp::trim(text));
                word == "off" || word == "none")
              return urls;
            if (text.find('@') != std::string_view::npos) {
              throw dsp::BadValue(fmt::format("holds a secret, which belongs in the file {}",
                                              protocol.credentials_setting));
            }
            const std::vector<std::string_view> each = dsp::split(text, ',');
            if (each.size() > kMaxServers) throw dsp::BadValue("names too many servers");
            for (const std::string_view url : each)
              urls.append(urls.empty() ? "" : ",").append(parse_server_url(protocol, url));
            return urls;
          },
          [](const std::string& urls) { return urls.empty() ? "off" : urls; }};
}

void check_pem(const std::string& path, std::string_view label) {
  if (path.empty()) return;
  const std::string text = read_file_up_to(path, kMaxPemBytes);
  if (text.find(fmt::format("{}-----", label)) == std::string::npos)
    throw std::runtime_error(fmt::format("{} holds no {} in PEM", path, dsp::lower(label)));
  // OpenSSL would ask for its password on the terminal.
  if (text.find("ENCRYPTED") != std::string::npos)
    throw std::runtime_error(path + " holds a key that is encrypted");
}

}  // namespace

dsp::SettingList BrokerProtocol::rows(Bind bind) const {
  const auto file = [bind](std::string_view name, std::string_view help, auto member) {
    return dsp::Setting{name, "FILE", std::string(help), bind(member, dsp::codecs::path_or_off())};
  };
  return {
      {address_setting, "URL", std::string(address_help),
       bind(&BrokerSettings::address, server_urls(*this))},
      file(credentials_setting, credentials_help, &BrokerSettings::credentials),
      file(ca_setting,
           "The authority that signed the server's certificate, in PEM, if the system does not "
           "know it. It turns TLS on.",
           &BrokerSettings::ca),
      file(cert_setting,
           "This program's own certificate, in PEM, for a server that asks for one. It turns TLS "
           "on.",
           &BrokerSettings::cert),
      file(key_setting, "That certificate's private key, in PEM.", &BrokerSettings::key),
  };
}

void BrokerProtocol::check(const BrokerSettings& given) const {
  if (given.cert.empty() != given.key.empty()) {
    throw dsp::SettingError(
        std::string(given.key.empty() ? cert_setting : key_setting),
        fmt::format("needs {} too.", given.key.empty() ? key_setting : cert_setting));
  }
  const auto reading = [](std::string_view setting, const auto& work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      throw dsp::SettingError(std::string(setting), dsp::printable(error.what()) + '.');
    }
  };
  reading(credentials_setting, [&] { std::ignore = read_login(given.credentials); });
  reading(ca_setting, [&] { check_pem(given.ca, "CERTIFICATE"); });
  reading(cert_setting, [&] { check_pem(given.cert, "CERTIFICATE"); });
  reading(key_setting, [&] { check_pem(given.key, "PRIVATE KEY"); });
}

bool BrokerProtocol::uses_tls(const BrokerSettings& given) const {
  return !given.ca.empty() || !given.cert.empty() ||
         given.address.find(fmt::format("{}://", tls.name)) != std::string::npos;
}

std::vector<BrokerServer> servers_of(const BrokerSettings& settings) {
  std::vector<BrokerServer> servers;
  for (std::string_view url : dsp::split(settings.address, ',')) {
    url.remove_prefix(url.find("://") + 3);
    const std::size_t colon = url.rfind(':');
    const std::size_t bracket = url.starts_with('[') ? 1 : 0;
    servers.push_back({std::string(url.substr(bracket, colon - 2 * bracket)),
                       std::stoi(std::string(url.substr(colon + 1)))});
  }
  return servers;
}

Login read_login(const std::string& path) {
  if (path.empty()) return {};
  std::string text = read_key_file(path);
  if (text.find("BEGIN NATS USER JWT") != std::string::npos) return {Login::Kind::jwt};
  std::erase(text, '\r');
  std::string_view line = text;
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  std::vector<std::string_view> lines = dsp::split(line, '\n');
  std::erase(lines, "");
  if (lines.size() != 1 || dsp::printable(lines.front()) != lines.front())
    throw std::runtime_error(path + " must hold one line of UTF-8, such as USER:PASSWORD");
  line = lines.front();
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return {Login::Kind::word, std::string(line)};
  return {Login::Kind::password, std::string(line.substr(0, colon)),
          std::string(line.substr(colon + 1))};
}

}  // namespace chirpd::io
