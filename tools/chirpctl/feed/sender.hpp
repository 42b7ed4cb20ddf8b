#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/stream/header.hpp"
#include "tools/chirpctl/client/credentials.hpp"

namespace chirpd::chirpctl {

/// Pushes samples to a daemon, and loses none without saying so. Each call throws
/// std::runtime_error if the daemon goes away, or takes nothing for a while after an interrupt.
class Sender {
 public:
  /// Waits up to `timeout_s` for a daemon to accept the connection.
  Sender(const std::string& endpoint, double timeout_s, const Credentials& credentials = {});
  ~Sender();

  /// Waits while the daemon holds it back.
  void send(io::Header header, std::span<const std::byte> samples);

  /// Sends `end`, and waits until the daemon's side of the connection has taken every byte.
  void finish();

  /// As every header gives it, for `status`.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t messages() const { return messages_; }

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
  std::string name_;
  std::int64_t messages_ = 0;
};

}  // namespace chirpd::chirpctl
