#include "daemon/web/request.hpp"

#include <charconv>
#include <utility>

#include <boost/beast/core/detail/base64.hpp>

#include "dsp/core/settings/text.hpp"

namespace chirpd::daemon::web {
namespace {

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      if (i + 2 >= text.size()) return std::nullopt;
      const char* const digits = text.data() + i + 1;
      if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::string host_without_port(std::string_view field) {
  if (field.starts_with('[')) return dsp::lower(field.substr(1, field.find(']') - 1));
  return dsp::lower(field.substr(0, field.find(':')));
}

std::optional<std::string> offered_key(std::string_view authorization) {
  const std::size_t space = authorization.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const std::string scheme = dsp::lower(authorization.substr(0, space));
  const std::string_view value = dsp::trim(authorization.substr(space));
  if (scheme == "bearer") return std::string(value);
  if (scheme != "basic") return std::nullopt;
  std::string pair(value.size(), '\0');
  pair.resize(boost::beast::detail::base64::decode(pair.data(), value.data(), value.size()).first);
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return pair.substr(colon + 1);
}

}  // namespace

std::optional<Request> decode_request(std::string_view target, std::optional<std::string_view> host,
                                      std::string_view authorization) {
  const std::size_t mark = target.find('?');
  std::optional<std::string> path = percent_decoded(target.substr(0, mark));
  if (!path || !path->starts_with('/')) return std::nullopt;
  Request request{.path = std::move(*path), .key = offered_key(authorization)};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  if (host) request.host = host_without_port(*host);
  return request;
}

}  // namespace chirpd::daemon::web
