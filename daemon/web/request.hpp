#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace chirpd::daemon::web {

/// The request line and the header fields together.
inline constexpr std::size_t kMaxRequestBytes = 32 << 10;

/// A GET or a HEAD.
struct Request {
  bool head = false;
  std::string path{};                 ///< With `%NN` decoded.
  std::string query{};                ///< As sent, without the `?`.
  std::optional<std::string> host{};  ///< In lower case, without its port or brackets.
  std::optional<std::string> key{};   ///< A bearer token, or a Basic password.
};

/// From the request line's target and two fields, as sent. Empty if the target is not a path.
[[nodiscard]] std::optional<Request> decode_request(std::string_view target,
                                                    std::optional<std::string_view> host,
                                                    std::string_view authorization);

}  // namespace chirpd::daemon::web
