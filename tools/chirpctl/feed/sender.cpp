#include "tools/chirpctl/feed/sender.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <random>
#include <thread>

#include "tools/chirpctl/client/client_socket.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

// ZeroMQ's linger does not save the tail of a stream whose receiver is holding it back: a closing
// sender drops the batch that the kernel has not yet taken, and an ipc receiver that sees the
// hang-up drops what it has not yet read. So the connection's own descriptor is watched, and is
// kept open until the kernel's queue is empty.
namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kQueuedMessages = 8;
constexpr auto kPollInterval = 20ms;
constexpr auto kGraceAfterInterrupt = 5s;

/// A second descriptor for ZeroMQ's connection.
class Wire {
 public:
  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { watch(-1); }

  void watch(int descriptor) {
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = descriptor < 0 ? -1 : ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  }

  [[nodiscard]] bool hung_up() const {
    pollfd request{descriptor_, POLLRDHUP, 0};
    return ::poll(&request, 1, 0) > 0;
  }

  /// Whether the peer has read (ipc) or acknowledged (tcp) all that the kernel was given.
  [[nodiscard]] bool empty() const {
    int bytes = 0;
    return ::ioctl(descriptor_, SIOCOUTQ, &bytes) != 0 || bytes == 0;
  }

 private:
  int descriptor_ = -1;
};

}  // namespace

class Sender::Connection {
 public:
  Connection(const std::string& endpoint, double timeout_s, const Credentials& credentials)
      : endpoint_(endpoint) {
    socket_.set(zmq::sockopt::sndhwm, kQueuedMessages);
    Approach approach(context_, socket_, endpoint, credentials);
    await_handshake(approach, timeout_s);
  }

  void send(const io::Header& header, zmq::message_t samples) {
    do {
      check_daemon();
    } while (!ready(socket_, ZMQ_POLLOUT, kPollInterval));
    // With room for the first frame there is room for the message, so neither call waits.
    socket_.send(zmq::message_t(io::write_header(header)), zmq::send_flags::sndmore);
    socket_.send(std::move(samples), zmq::send_flags::none);
  }

  void finish(const std::string& name) {
    // ZeroMQ releases the last frame when it has encoded it, or when it gives up on the peer.
    const auto release = [](void* /*data*/, void* self) {
      static_cast<Connection*>(self)->released_ = true;
    };
    send({.end = true, .sender = name}, zmq::message_t(this, 0, release, this));
    wait_until([&] { return released_ && wire_.empty() && !wire_.hung_up(); });
    socket_.set(zmq::sockopt::linger, 1000);
    socket_.close();
    context_.close();
    wait_until([&] { return wire_.empty(); });
  }

 private:
  void await_handshake(Approach& approach, double timeout_s) {
    const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_s);
    while (Clock::now() < deadline && !interrupted()) {
      if (!ready(approach.links().monitor(), ZMQ_POLLIN, kPollInterval)) continue;
      approach.check();
      if (approach.links().established()) return wire_.watch(approach.links().latest());
    }
    const std::string doubt = approach.doubt();
    throw std::runtime_error(
        doubt.empty() && !approach.links().any_open()
            ? fmt::format("nothing listens on {}. Is chirpd running?", endpoint_)
            : fmt::format("what listens on {} is not a PULL socket that lets us in. {}", endpoint_,
                          doubt));
  }

  void check_daemon() {
    if (wire_.hung_up()) {
      throw std::runtime_error(fmt::format(
          "{} closed the connection before it had every sample. The daemon has stopped, or a "
          "message was larger than its max-message.",
          endpoint_));
    }
    if (interrupted() && !give_up_) give_up_ = Clock::now() + kGraceAfterInterrupt;
    if (give_up_ && Clock::now() > *give_up_) {
      throw std::runtime_error(fmt::format("interrupted before {} took every sample.", endpoint_));
    }
  }

  template <typename Done>
  void wait_until(Done done) {
    while (!done()) {
      check_daemon();
      std::this_thread::sleep_for(2ms);
    }
  }

  std::string endpoint_;
  std::optional<Clock::time_point> give_up_;
  Wire wire_;
  std::atomic<bool> released_ = false;  ///< Outlives the context, whose thread sets it.
  zmq::context_t context_;
  zmq::socket_t socket_ = client_socket(context_, zmq::socket_type::push);
};

Sender::Sender(const std::string& endpoint, double timeout_s, const Credentials& credentials)
    : connection_(std::make_unique<Connection>(endpoint, timeout_s, credentials)),
      name_(fmt::format("chirpctl-{:08x}", std::random_device()())) {}

Sender::~Sender() = default;

void Sender::send(io::Header header, std::span<const std::byte> samples) {
  header.sender = name_;
  ++messages_;
  connection_->send(header, zmq::message_t(samples.data(), samples.size()));
}

void Sender::finish() {
  ++messages_;
  connection_->finish(name_);
}

}  // namespace chirpd::chirpctl
