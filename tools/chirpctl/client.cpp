#include "tools/chirpctl/client.hpp"

#include <fmt/core.h>

#include "tools/chirpctl/client_socket.hpp"

namespace chirpd::chirpctl {

struct Subscriber::Socket {
  zmq::context_t context;
  zmq::socket_t sub = client_socket(context, zmq::socket_type::sub);
};

Subscriber::Subscriber(const std::string& endpoint) : socket_(std::make_unique<Socket>()) {
  constexpr int kQueuedEvents = 100'000;  // Ten seconds at the default max-events.
  socket_->sub.set(zmq::sockopt::rcvhwm, kQueuedEvents);
  socket_->sub.set(zmq::sockopt::subscribe, "");
  connect(socket_->sub, endpoint);
}

Subscriber::~Subscriber() = default;

std::optional<std::string> Subscriber::next(std::chrono::milliseconds limit) {
  std::vector<std::string> frames = receive(socket_->sub, limit);
  if (frames.empty()) return std::nullopt;
  return std::move(frames.back());
}

Answer ask(const std::string& endpoint, std::string_view command, double timeout_s) {
  zmq::context_t context;
  zmq::socket_t socket = client_socket(context, zmq::socket_type::req);
  connect(socket, endpoint);
  const auto limit =
      std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(timeout_s));
  socket.send(zmq::message_t(fmt::format(R"({{"command":"{}"}})", command)),
              zmq::send_flags::dontwait);
  const std::vector<std::string> frames = receive(socket, limit);
  if (frames.empty()) {
    throw std::runtime_error(fmt::format(
        "no answer from {} in {:g} s. Is chirpd running, with that as its control endpoint?",
        endpoint, timeout_s));
  }
  const auto object = JsonObject::parse(frames[0]);
  if (!object || !object->has("ok")) {
    throw std::runtime_error(fmt::format("what answers on {} is not chirpd.", endpoint));
  }
  if (!object->flag("ok")) {
    throw std::runtime_error(fmt::format("{} failed: {}", command, object->text("error")));
  }
  return {frames[0], *object};
}

std::string backend_text(const JsonObject& status) {
  return fmt::format("{} ({})", status.text("backend"), status.text("hardware"));
}

}  // namespace chirpd::chirpctl
