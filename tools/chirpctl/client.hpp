#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "tools/chirpctl/json_object.hpp"

namespace chirpd::chirpctl {

/// Receives every event that a daemon publishes, and reconnects if the daemon restarts.
class Subscriber {
 public:
  explicit Subscriber(const std::string& endpoint);
  ~Subscriber();

  /// An event's JSON; empty if none came within `limit`, or if a signal came first.
  [[nodiscard]] std::optional<std::string> next(std::chrono::milliseconds limit);

 private:
  struct Socket;
  std::unique_ptr<Socket> socket_;
};

struct Answer {
  std::string json;
  JsonObject object;
};

/// Sends `{"command": command}`. Throws std::runtime_error if the daemon refuses it, or does not
/// answer within `timeout_s`.
[[nodiscard]] Answer ask(const std::string& endpoint, std::string_view command, double timeout_s);

/// The back end in an answer to `status`, such as `cpu (AVX2, 8 threads)`.
[[nodiscard]] std::string backend_text(const JsonObject& status);

}  // namespace chirpd::chirpctl
