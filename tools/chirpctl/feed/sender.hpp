#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "io/stream/header.hpp"
#include "io/system/descriptor.hpp"
#include "tools/chirpctl/client/client_socket.hpp"

namespace chirpd::chirpctl {

/// Pushes samples to a daemon, and loses none without saying so. Each call throws
/// std::runtime_error if the daemon goes away, or takes nothing for a while after an interrupt.
class Sender {
 public:
  /// Waits up to `timeout_s` for a daemon to accept the connection.
  Sender(const std::string& endpoint, double timeout_s, const Credentials& credentials = {});

  /// Waits while the daemon holds it back.
  void send(io::Header header, std::span<const std::byte> samples);

  /// Sends `end`, and waits until the daemon's side of the connection has taken every byte.
  void finish();

  /// As every header gives it, for `status`.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t messages() const { return messages_; }

 private:
  void send_frames(io::Header header, zmq::message_t samples);
  void check_daemon();

  std::string endpoint_;
  std::string name_;
  std::int64_t messages_ = 0;
  std::optional<std::chrono::steady_clock::time_point> give_up_;
  std::optional<io::Descriptor> wire_;  ///< A second descriptor for ZeroMQ's connection.
  std::atomic<bool> released_ = false;  ///< Outlives the connection, whose thread sets it.
  std::optional<Connection> connection_;
};

}  // namespace chirpd::chirpctl
