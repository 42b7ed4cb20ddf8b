#include "tools/chirpctl/client/client_socket.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "config/error.hpp"
#include "io/keys/curve.hpp"

namespace chirpd::chirpctl {

zmq::socket_t client_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  return socket;
}

void connect(zmq::socket_t& socket, const std::string& endpoint) {
  constexpr std::string_view kEverywhere = "tcp://*:";
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
  try {
    socket.connect(endpoint.starts_with(kEverywhere)
                       ? fmt::format("tcp://127.0.0.1:{}", endpoint.substr(kEverywhere.size()))
                       : endpoint);
  } catch (const zmq::error_t& error) {
    throw config::Error(fmt::format("cannot connect to {}: {}.", endpoint, error.what()));
  }
}

bool ready(zmq::socket_t& socket, short event, std::chrono::milliseconds limit) {
  zmq_pollitem_t item{socket.handle(), 0, event, 0};
  const int count = zmq_poll(&item, 1, limit.count());
  if (count < 0 && errno != EINTR) throw zmq::error_t();
  return count > 0;
}

std::vector<std::string> receive(zmq::socket_t& socket, std::chrono::milliseconds limit) {
  std::vector<std::string> frames;
  for (bool more = ready(socket, ZMQ_POLLIN, limit); more;) {
    zmq::message_t frame;
    while (zmq_msg_recv(frame.handle(), socket.handle(), 0) < 0) {
      if (errno != EINTR) throw zmq::error_t();
    }
    frames.push_back(frame.to_string());
    more = frame.more();
  }
  return frames;
}

Connection::Connection(zmq::socket_type type, std::string endpoint, Credentials credentials)
    : endpoint_(std::move(endpoint)),
      credentials_(std::move(credentials)),
      socket_(client_socket(context_, type)) {
  constexpr int kQueuedEvents = 100'000;  // Ten seconds at the default max-events.
  constexpr int kQueuedMessages = 8;
  socket_.set(zmq::sockopt::rcvhwm, kQueuedEvents);
  if (type == zmq::socket_type::push) socket_.set(zmq::sockopt::sndhwm, kQueuedMessages);
  if (type == zmq::socket_type::sub) socket_.set(zmq::sockopt::subscribe, "");
  if (credentials_.given()) io::present_keys(socket_, credentials_.own, credentials_.server_key);
  connect(socket_, endpoint_);
}

std::optional<std::string> Connection::next(std::chrono::milliseconds limit) {
  std::vector<std::string> frames = receive(socket_, limit);
  if (!frames.empty()) return std::move(frames.back());
  check();
  return std::nullopt;
}

void Connection::check() {
  const bool closed = !links_.update().empty();
  if (links_.established()) hung_up_ = false;
  if (!links_.take_refusal()) {
    dropped_ = dropped_ || closed;
    return;
  }
  if (links_.refusal() == io::ZmqLinks::Refusal::client_key) {
    throw std::runtime_error(
        fmt::format("{} does not allow the key \"{}\". Put its certificate among the daemon's "
                    "allowed-keys, and reload.",
                    endpoint_, credentials_.own.public_key));
  }
  if (links_.refusal() == io::ZmqLinks::Refusal::mechanism) {
    throw std::runtime_error(
        endpoint_ + (credentials_.given() ? " takes no keys. Leave out secret-key and server-key."
                                          : " needs keys. Give --secret-key and --server-key."));
  }
  hung_up_ = !links_.established();
}

std::string Connection::doubt() const {
  if (!hung_up_) return "";
  return credentials_.given() ? "It hangs up in the handshake: server-key is not its key, it takes "
                                "no keys, or it is another kind of socket."
                              : "It hangs up in the handshake: it needs keys (--secret-key and "
                                "--server-key), or it is another kind of socket.";
}

}  // namespace chirpd::chirpctl
