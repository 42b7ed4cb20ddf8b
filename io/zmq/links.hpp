#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>
#include <zmq.hpp>

namespace chirpd::io {

/// Follows a socket's connections, each known by its file descriptor, through its monitor.
class ZmqLinks {
 public:
  /// Before the socket is bound or connected.
  ZmqLinks(zmq::context_t& context, zmq::socket_t& socket);
  ZmqLinks(const ZmqLinks&) = delete;
  ZmqLinks& operator=(const ZmqLinks&) = delete;
  ~ZmqLinks();

  /// Readable when update() has something to read.
  [[nodiscard]] zmq::socket_t& monitor() { return monitor_; }

  /// Reads the monitor, and gives the connections that have closed since the last call.
  [[nodiscard]] std::vector<int> update();

  [[nodiscard]] bool is_open(int fd) const { return open_.contains(fd); }
  [[nodiscard]] bool any_open() const { return !open_.empty(); }

  /// When a connection last opened or closed, or else when this was made.
  [[nodiscard]] std::chrono::steady_clock::time_point changed() const { return changed_; }

  /// Whether the latest connection closed in its handshake, as one to the wrong kind of socket
  /// does.
  [[nodiscard]] bool refused() const { return refused_; }

  /// Whether any has done so since the last call.
  [[nodiscard]] bool take_refusal() { return std::exchange(new_refusal_, false); }

  /// Why the latest refusal came, as far as libzmq says.
  enum class Refusal : std::uint8_t {
    unexplained,  ///< The peer hung up, or is the wrong kind of socket.
    mechanism,    ///< One end uses CURVE, and the other does not.
    server_key,   ///< Seen by a server: the client has the wrong key for it.
    client_key,   ///< The server does not allow the client's key.
  };
  [[nodiscard]] Refusal refusal() const { return refusal_; }

  /// Whether the latest connection has finished its handshake, and is open.
  [[nodiscard]] bool established() const { return shaken_ && is_open(latest_); }

  /// The latest connection's descriptor.
  [[nodiscard]] int latest() const { return latest_; }

  /// A lost connection that libzmq has made no move to replace. After a protocol error, such as an
  /// oversized message, a connecting socket never tries again by itself.
  struct Loss {
    std::chrono::steady_clock::time_point when;
    bool after_handshake = false;
  };
  [[nodiscard]] const std::optional<Loss>& loss() const { return loss_; }
  void forget_loss() { loss_.reset(); }

 private:
  zmq::socket_t& socket_;
  zmq::socket_t monitor_;
  std::set<int> open_;
  bool connecting_ = false;
  int latest_ = -1;
  bool shaken_ = false;  ///< Of `latest_`.
  bool refused_ = false;
  bool new_refusal_ = false;
  Refusal failure_ = Refusal::unexplained;  ///< Of the connection that closes next.
  Refusal refusal_ = Refusal::unexplained;
  std::chrono::steady_clock::time_point changed_ = std::chrono::steady_clock::now();
  std::optional<Loss> loss_;
};

}  // namespace chirpd::io
