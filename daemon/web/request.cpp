#include "daemon/web/request.hpp"

#include <fmt/core.h>

#include <charconv>
#include <utility>  // Boost 1.74's Asio needs it first.

#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "dsp/core/settings/text.hpp"

namespace chirpd::daemon::web {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

std::string_view standard_view(beast::string_view text) { return {text.data(), text.size()}; }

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
  pair.resize(beast::detail::base64::decode(pair.data(), value.data(), value.size()).first);
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return pair.substr(colon + 1);
}

}  // namespace

std::variant<Incomplete, Request, Response> parse_request(std::string_view received) {
  http::request_parser<http::empty_body> parser;
  parser.header_limit(kMaxRequestBytes);
  beast::error_code error;
  parser.put(
      boost::asio::const_buffer(received.data(), std::min(received.size(), kMaxRequestBytes)),
      error);
  const bool unfinished = error == http::error::need_more || (!error && !parser.is_header_done());
  if (error == http::error::header_limit || (unfinished && received.size() >= kMaxRequestBytes)) {
    return text_response(Code::fields_too_large,
                         fmt::format("A request may have {} bytes.", kMaxRequestBytes));
  }
  if (unfinished) return Incomplete{};
  if (error && error != http::error::body_limit) {
    return text_response(Code::bad_request, fmt::format("This is not HTTP: {}.", error.message()));
  }

  const auto& message = parser.get();
  const bool head = message.method() == http::verb::head;
  if (!head && message.method() != http::verb::get) {
    return text_response(Code::method_not_allowed, "Only GET and HEAD are served.",
                         "Allow: GET, HEAD\r\n");
  }
  if (error || !parser.is_done()) {
    return text_response(Code::content_too_large, "A request may have no body.");
  }
  const std::size_t hosts = message.count(http::field::host);
  if (hosts > 1 || (hosts == 0 && message.version() > 10)) {
    return text_response(Code::bad_request, "A request needs one Host field.");
  }
  const std::string_view target = standard_view(message.target());
  const std::size_t mark = target.find('?');
  std::optional<std::string> path = percent_decoded(target.substr(0, mark));
  if (!path || !path->starts_with('/')) {
    return text_response(Code::bad_request,
                         "A path starts with /, and has two hexadecimal digits after each %.");
  }

  Request request{.head = head, .path = std::move(*path)};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  if (hosts == 1) request.host = host_without_port(standard_view(message[http::field::host]));
  request.key = offered_key(standard_view(message[http::field::authorization]));
  return request;
}

}  // namespace chirpd::daemon::web
