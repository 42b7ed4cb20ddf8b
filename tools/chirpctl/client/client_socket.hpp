#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "io/zmq/links.hpp"
#include "tools/chirpctl/client/credentials.hpp"

// ZeroMQ calls for a client that must neither hang on exit nor fail on a signal.
namespace chirpd::chirpctl {

[[nodiscard]] zmq::socket_t client_socket(zmq::context_t& context, zmq::socket_type type);

/// Takes an endpoint as the daemon binds it: every interface is reached through loopback.
void connect(zmq::socket_t& socket, const std::string& endpoint);

/// Whether `event` (ZMQ_POLLIN or ZMQ_POLLOUT) came within `limit` and before any signal.
[[nodiscard]] bool ready(zmq::socket_t& socket, short event, std::chrono::milliseconds limit);

/// One message's frames; none if ready() is false.
[[nodiscard]] std::vector<std::string> receive(zmq::socket_t& socket,
                                               std::chrono::milliseconds limit);

/// A socket that is connected to a daemon, and can say why it was turned away. It connects again if
/// the daemon restarts, and a SUB socket receives every event.
class Connection {
 public:
  Connection(zmq::socket_type type, std::string endpoint, Credentials credentials = {});

  /// A message's last frame. Empty, after check(), if none came within `limit` or a signal came
  /// first.
  [[nodiscard]] std::optional<std::string> next(std::chrono::milliseconds limit);

  /// Catches up with the connection. Throws std::runtime_error if the keys, or their lack, were
  /// refused.
  void check();

  /// As of check(): sentences on a peer that hung up in the handshake, or else nothing.
  [[nodiscard]] std::string doubt() const;

  /// As of check(): whether a connection has closed after its handshake.
  [[nodiscard]] bool dropped() const { return dropped_; }

  [[nodiscard]] zmq::socket_t& socket() { return socket_; }
  [[nodiscard]] io::ZmqLinks& links() { return links_; }

 private:
  std::string endpoint_;
  Credentials credentials_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  io::ZmqLinks links_{context_, socket_};
  bool hung_up_ = false;
  bool dropped_ = false;
};

}  // namespace chirpd::chirpctl
