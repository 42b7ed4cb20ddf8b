#include "io/sources/zmq/zmq_valve.hpp"

#include <fmt/format.h>

#include <random>
#include <stdexcept>

namespace chirpd::io {
namespace {

constexpr int kConnectTimeoutMs = 10'000;
constexpr std::int64_t kHandshakeBytes = 256;

}  // namespace

ZmqValve::ZmqValve() {
  // inproc would bypass the I/O thread. An abstract name leaves no file behind.
  std::random_device random;
  const std::string endpoint = fmt::format("ipc://@chirpd-valve-{:08x}{:08x}", random(), random());
  inlet_.set(zmq::sockopt::linger, 0);
  inlet_.set(zmq::sockopt::sndhwm, 0);
  outlet_.set(zmq::sockopt::linger, 0);
  outlet_.set(zmq::sockopt::maxmsgsize, kHandshakeBytes);
  outlet_.set(zmq::sockopt::rcvtimeo, kConnectTimeoutMs);
  outlet_.bind(endpoint);
  inlet_.connect(endpoint);
  zmq::message_t echo;
  if (!inlet_.send(zmq::message_t(), zmq::send_flags::none) || !outlet_.recv(echo)) {
    throw std::runtime_error("ZeroMQ cannot connect to itself over a Unix socket");
  }
}

bool ZmqValve::set(bool closed) {
  const std::lock_guard lock(mutex_);
  if (closed == closed_) return false;
  closed_ = closed;
  owner_ = std::this_thread::get_id();
  opened_.notify_all();
  return true;
}

void ZmqValve::pass(void* /*data*/, void* self) {
  auto& valve = *static_cast<ZmqValve*>(self);
  std::unique_lock lock(valve.mutex_);
  if (valve.owner_ == std::this_thread::get_id()) return;
  valve.opened_.wait(lock, [&valve] { return !valve.closed_; });
}

void ZmqValve::close() {
  if (!set(true)) return;
  zmq::message_t token(&token_, 1, &pass, this);
  if (!inlet_.send(token, zmq::send_flags::dontwait)) set(false);
}

void ZmqValve::open() {
  if (!set(false)) return;
  // Each closing sends one token, so taking up to two keeps the outlet empty.
  zmq::message_t spent;
  for (int taken = 0; taken < 2; ++taken) {
    if (!outlet_.recv(spent, zmq::recv_flags::dontwait)) break;
  }
}

}  // namespace chirpd::io
