#include "tools/chirpctl/client/client.hpp"

#include <fmt/core.h>

#include "tools/chirpctl/client/client_socket.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {

struct Subscriber::Socket {
  zmq::context_t context;
  zmq::socket_t sub = client_socket(context, zmq::socket_type::sub);
  std::optional<Approach> approach;
};

Subscriber::Subscriber(const std::string& endpoint, const Credentials& credentials)
    : socket_(std::make_unique<Socket>()) {
  constexpr int kQueuedEvents = 100'000;  // Ten seconds at the default max-events.
  socket_->sub.set(zmq::sockopt::rcvhwm, kQueuedEvents);
  socket_->sub.set(zmq::sockopt::subscribe, "");
  socket_->approach.emplace(socket_->context, socket_->sub, endpoint, credentials);
}

Subscriber::~Subscriber() = default;

std::optional<std::string> Subscriber::next(std::chrono::milliseconds limit) {
  std::vector<std::string> frames = receive(socket_->sub, limit);
  if (!frames.empty()) return std::move(frames.back());
  socket_->approach->check();
  return std::nullopt;
}

std::string Subscriber::doubt() const { return socket_->approach->doubt(); }

Answer ask(const std::string& endpoint, std::string_view command, double timeout_s,
           const Credentials& credentials, std::string_view arguments) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kCheckInterval(20);
  zmq::context_t context;
  zmq::socket_t socket = client_socket(context, zmq::socket_type::req);
  Approach approach(context, socket, endpoint, credentials);
  const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_s);
  socket.send(zmq::message_t(fmt::format(R"({{"command":"{}"{}{}}})", command,
                                         arguments.empty() ? "" : ",", arguments)),
              zmq::send_flags::dontwait);
  std::vector<std::string> frames;
  while ((frames = receive(socket, kCheckInterval)).empty()) {
    if (approach.dropped()) {
      throw NoAnswer(fmt::format("{} closed the connection before it answered.", endpoint));
    }
    approach.check();
    if (Clock::now() < deadline && !interrupted()) continue;
    const std::string doubt = approach.doubt();
    throw NoAnswer(fmt::format(
        "no answer from {} in {:g} s. {}", endpoint, timeout_s,
        doubt.empty() ? "Is chirpd running, with that as its control endpoint?" : doubt));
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
