#pragma once

#include <stdexcept>
#include <string>

#include "tools/chirpctl/client/client_socket.hpp"
#include "tools/chirpctl/client/credentials.hpp"
#include "tools/chirpctl/client/json_object.hpp"

namespace chirpd::chirpctl {

class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The way to a daemon's control socket.
struct Control {
  std::string endpoint;
  double timeout_s = 0;
  Credentials credentials{};

  /// Sends `{"command": command}`, with `arguments` as further members. Throws NoAnswer if the
  /// daemon goes away or takes more than `timeout_s`, and std::runtime_error if it refuses.
  [[nodiscard]] JsonObject ask(std::string_view command, std::string_view arguments = {}) const;
};

/// As a command's settings and its `--timeout` give it. Throws config::Error.
[[nodiscard]] Control read_control(const config::CommandLine& line, double default_timeout_s);

/// The back end in an answer to `status`, such as `cpu (AVX2, 8 threads)`.
[[nodiscard]] std::string backend_text(const JsonObject& status);

}  // namespace chirpd::chirpctl
