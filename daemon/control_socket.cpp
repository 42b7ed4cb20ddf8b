#include "daemon/control_socket.hpp"

#include <optional>
#include <zmq.hpp>

#include "daemon/control_commands.hpp"
#include "io/zmq_binding.hpp"

namespace chirpd::daemon {
namespace {

/// A request past the limit and within this gets an answer that says so; past this, none.
constexpr std::int64_t kCutOffBytes = 16 * kMaxRequestBytes;
constexpr int kRequestsQueued = 16;

}  // namespace

struct ControlSocket::Parts {
  zmq::context_t context{1};
  zmq::socket_t socket{context, zmq::socket_type::rep};
  std::optional<io::ZmqBinding> binding;
};

ControlSocket::ControlSocket(const std::string& endpoint) : parts_(std::make_unique<Parts>()) {
  parts_->socket.set(zmq::sockopt::linger, 0);
  parts_->socket.set(zmq::sockopt::maxmsgsize, kCutOffBytes);
  parts_->socket.set(zmq::sockopt::rcvhwm, kRequestsQueued);
  parts_->socket.set(zmq::sockopt::tcp_keepalive, 1);
  parts_->binding.emplace(parts_->socket, endpoint);
}

ControlSocket::~ControlSocket() = default;

int ControlSocket::fd() const { return parts_->socket.get(zmq::sockopt::fd); }

bool ControlSocket::serve_one(const std::function<std::string(std::string_view)>& answer) {
  zmq::socket_t& socket = parts_->socket;
  if ((socket.get(zmq::sockopt::events) & ZMQ_POLLIN) == 0) return false;
  zmq::message_t request;
  // libzmq discards a message with no envelope here, and another may be behind it.
  if (!socket.recv(request, zmq::recv_flags::dontwait)) return true;
  const bool one_frame = !request.more();
  while (request.more()) {
    if (!socket.recv(request, zmq::recv_flags::dontwait)) break;
  }
  const std::string reply =
      one_frame ? answer(request.to_string_view()) : refusal_reply("a request is one frame");
  socket.send(zmq::buffer(reply), zmq::send_flags::dontwait);
  return true;
}

}  // namespace chirpd::daemon
