#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <boost/beast/http/status.hpp>

namespace chirpd::daemon::web {

/// An empty piece ends the body.
using TakePiece = std::function<void(std::string piece)>;

/// A body that is made piece by piece, each only when the one before has been sent. It calls its
/// argument once, later, on the loop's thread.
using Flow = std::function<void(TakePiece)>;

using Code = boost::beast::http::status;

struct HeaderField {
  const char* name = nullptr;
  const char* value = nullptr;
};

struct Response {
  Code code = Code::ok;
  std::string body{};
  std::string_view type = "text/plain; charset=utf-8";
  std::optional<HeaderField> field{};         ///< Beside those that every response has.
  Flow flow{};                                ///< In place of `body`.
  std::optional<std::uint64_t> flow_bytes{};  ///< Empty for a flow that has no end.
};

/// Takes the answer to a request, at once or later, on the loop's thread.
using Respond = std::function<void(Response)>;

/// One line of plain text.
[[nodiscard]] inline Response text_response(Code code, std::string line,
                                            std::optional<HeaderField> field = {}) {
  line += '\n';
  return {.code = code, .body = std::move(line), .field = field};
}

}  // namespace chirpd::daemon::web
