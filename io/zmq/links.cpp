#include "io/zmq/links.hpp"

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>

namespace chirpd::io {
namespace {

constexpr int kEvents = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED |
                        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED |
                        ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;

ZmqLinks::Refusal refusal_for(int protocol_error) {
  switch (protocol_error) {
    case ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH:
      return ZmqLinks::Refusal::mechanism;
    case ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC:
      return ZmqLinks::Refusal::server_key;
    default:
      return ZmqLinks::Refusal::unexplained;
  }
}

}  // namespace

ZmqLinks::ZmqLinks(zmq::context_t& context, zmq::socket_t& socket)
    : socket_(socket), monitor_(context, zmq::socket_type::pair) {
  static std::atomic<std::uint64_t> monitors = 0;
  const std::string endpoint = "inproc://links-" + std::to_string(monitors++);
  if (zmq_socket_monitor(socket.handle(), endpoint.c_str(), kEvents) != 0) throw zmq::error_t();
  monitor_.set(zmq::sockopt::linger, 0);
  monitor_.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block the I/O thread.
  monitor_.connect(endpoint);
}

// The I/O thread would wait for ever to send an event to a monitor that is closed.
ZmqLinks::~ZmqLinks() { zmq_socket_monitor(socket_.handle(), nullptr, 0); }

std::vector<int> ZmqLinks::update() {
  std::vector<int> closed;
  zmq::message_t frame;
  while (monitor_.recv(frame, zmq::recv_flags::dontwait)) {
    // An event is a u16 kind and a u32 value, then a last frame with the endpoint.
    if (!frame.more()) continue;
    std::uint16_t kind = 0;
    std::int32_t fd = 0;
    std::memcpy(&kind, frame.data(), sizeof(kind));
    std::memcpy(&fd, frame.data<char>() + sizeof(kind), sizeof(fd));
    if (kind == ZMQ_EVENT_ACCEPTED || kind == ZMQ_EVENT_CONNECTED) {
      open_.insert(fd);
      connecting_ = kind == ZMQ_EVENT_CONNECTED;
      latest_ = fd;
      shaken_ = refused_ = false;
      changed_ = std::chrono::steady_clock::now();
      loss_.reset();
    } else if (kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      shaken_ = true;
    } else if (kind == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL) {
      failure_ = refusal_for(fd);  // Here the value is an error's code.
    } else if (kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
      failure_ = Refusal::client_key;
    } else if (kind == ZMQ_EVENT_CONNECT_RETRIED) {
      loss_.reset();
    } else if (kind == ZMQ_EVENT_DISCONNECTED) {
      open_.erase(fd);
      closed.push_back(fd);
      changed_ = std::chrono::steady_clock::now();
      if (fd == latest_ && !shaken_) {
        refused_ = new_refusal_ = true;
        refusal_ = failure_;
      }
      failure_ = Refusal::unexplained;
      if (connecting_) loss_ = {changed_, shaken_};
    }
  }
  return closed;
}

}  // namespace chirpd::io
