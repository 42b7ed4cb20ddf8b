#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "tools/chirpctl/client/credentials.hpp"
#include "tools/chirpctl/client/json_object.hpp"

namespace chirpd::chirpctl {

/// Receives every event that a daemon publishes, and reconnects if the daemon restarts.
class Subscriber {
 public:
  explicit Subscriber(const std::string& endpoint, const Credentials& credentials = {});
  ~Subscriber();

  /// An event's JSON; empty if none came within `limit`, or if a signal came first. Throws
  /// std::runtime_error if the daemon refuses the keys.
  [[nodiscard]] std::optional<std::string> next(std::chrono::milliseconds limit);

  /// Sentences on why nothing comes, if anything is known.
  [[nodiscard]] std::string doubt() const;

 private:
  struct Socket;
  std::unique_ptr<Socket> socket_;
};

struct Answer {
  std::string json;
  JsonObject object;
};

class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sends `{"command": command}`, with `arguments` as further members. Throws NoAnswer if the daemon
/// goes away or takes more than `timeout_s`, and std::runtime_error if it refuses.
[[nodiscard]] Answer ask(const std::string& endpoint, std::string_view command, double timeout_s,
                         const Credentials& credentials = {}, std::string_view arguments = {});

/// The back end in an answer to `status`, such as `cpu (AVX2, 8 threads)`.
[[nodiscard]] std::string backend_text(const JsonObject& status);

}  // namespace chirpd::chirpctl
