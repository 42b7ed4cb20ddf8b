#include "io/sources/zmq/zmq_valve.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>
#include <zmq.hpp>

namespace chirpd::io {
namespace {

class Latch {
 public:
  /// False if it was so already.
  bool set(bool closed) {
    const std::lock_guard lock(mutex_);
    if (closed == closed_) return false;
    closed_ = closed;
    owner_ = std::this_thread::get_id();
    opened_.notify_all();
    return true;
  }

  /// A zmq_free_fn. A token that could not be sent is freed by the owner, who must not wait.
  static void pass(void* /*data*/, void* self) {
    auto& latch = *static_cast<Latch*>(self);
    std::unique_lock lock(latch.mutex_);
    if (latch.owner_ == std::this_thread::get_id()) return;
    latch.opened_.wait(lock, [&latch] { return !latch.closed_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool closed_ = false;
  std::thread::id owner_;
};

constexpr int kConnectTimeoutMs = 10'000;
constexpr std::int64_t kHandshakeBytes = 256;

}  // namespace

struct ZmqValve::Parts {
  Latch latch;  // Outlives the context, whose threads may free a last token.
  char token = 0;
  zmq::context_t context{1};
  zmq::socket_t inlet{context, zmq::socket_type::push};
  zmq::socket_t outlet{context, zmq::socket_type::pull};
};

ZmqValve::ZmqValve() : parts_(std::make_unique<Parts>()) {
  // inproc would bypass the I/O thread. An abstract name leaves no file behind.
  std::random_device random;
  const std::string endpoint = fmt::format("ipc://@chirpd-valve-{:08x}{:08x}", random(), random());
  parts_->inlet.set(zmq::sockopt::linger, 0);
  parts_->inlet.set(zmq::sockopt::sndhwm, 0);
  parts_->outlet.set(zmq::sockopt::linger, 0);
  parts_->outlet.set(zmq::sockopt::maxmsgsize, kHandshakeBytes);
  parts_->outlet.set(zmq::sockopt::rcvtimeo, kConnectTimeoutMs);
  parts_->outlet.bind(endpoint);
  parts_->inlet.connect(endpoint);
  zmq::message_t echo;
  if (!parts_->inlet.send(zmq::message_t(), zmq::send_flags::none) || !parts_->outlet.recv(echo)) {
    throw std::runtime_error("ZeroMQ cannot connect to itself over a Unix socket");
  }
}

ZmqValve::~ZmqValve() { parts_->latch.set(false); }

zmq::context_t& ZmqValve::context() { return parts_->context; }

void ZmqValve::close() {
  if (!parts_->latch.set(true)) return;
  zmq::message_t token(&parts_->token, 1, &Latch::pass, &parts_->latch);
  if (!parts_->inlet.send(token, zmq::send_flags::dontwait)) parts_->latch.set(false);
}

void ZmqValve::open() {
  if (!parts_->latch.set(false)) return;
  // Each closing sends one token, so taking up to two keeps the outlet empty.
  zmq::message_t spent;
  for (int taken = 0; taken < 2; ++taken) {
    if (!parts_->outlet.recv(spent, zmq::recv_flags::dontwait)) break;
  }
}

}  // namespace chirpd::io
