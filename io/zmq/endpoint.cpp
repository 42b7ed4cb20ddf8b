#include "io/zmq/endpoint.hpp"

#include <fmt/core.h>
#include <sys/un.h>

#include <charconv>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::io {

std::string parse_tcp_address(std::string_view address, bool bind) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos) throw dsp::BadValue("has no port");
  const std::string_view digits = address.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (error != std::errc{} || end != digits.data() + digits.size() || port == 0) {
    throw dsp::BadValue("needs a port from 1 to 65535");
  }
  std::string_view host = address.substr(0, colon);
  if (host.empty()) throw dsp::BadValue("has no host");
  if (host.size() > 255 || dsp::printable(host) != host ||
      host.find_first_of(" /\"'") != std::string_view::npos) {
    throw dsp::BadValue("has a host that is no name or address");
  }
  if (host == "*" && !bind) throw dsp::BadValue("has * for its host, which cannot be connected to");
  if (dsp::lower(host) == "localhost") host = "127.0.0.1";
  return fmt::format("{}:{}", host, port);
}

std::string parse_endpoint(std::string_view text, bool bind) {
  text = dsp::trim(text);
  const std::size_t mark = text.find("://");
  if (mark == std::string_view::npos) throw dsp::BadValue("names no transport");
  const std::string transport = dsp::lower(text.substr(0, mark));
  const std::string_view address = text.substr(mark + 3);
  if (transport == "tcp") return "tcp://" + parse_tcp_address(address, bind);
  if (transport != "ipc") throw dsp::BadValue("names a transport that is not supported");
  if (address.empty() || address == "*") throw dsp::BadValue("has no path");
  if (address.size() >= sizeof(sockaddr_un::sun_path)) {
    throw dsp::BadValue(fmt::format("has a path of {} bytes, and a socket's may have {}",
                                    address.size(), sizeof(sockaddr_un::sun_path) - 1));
  }
  return fmt::format("ipc://{}", address);
}

dsp::Codec<std::string> bound_endpoint() {
  return {std::string(kEndpointHelp),
          [](std::string_view text) { return parse_endpoint(text, true); }, std::identity{}};
}

}  // namespace chirpd::io
