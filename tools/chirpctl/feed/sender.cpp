#include "tools/chirpctl/feed/sender.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <random>
#include <thread>
#include <utility>

#include "tools/chirpctl/process/interrupt.hpp"

// ZeroMQ's linger does not save the tail of a stream whose receiver is holding it back: a closing
// sender drops the batch that the kernel has not yet taken, and an ipc receiver that sees the
// hang-up drops what it has not yet read. So the connection's own descriptor is watched, and is
// kept open until the kernel's queue is empty.
namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kPollInterval = 20ms;
constexpr auto kGraceAfterInterrupt = 5s;

bool hung_up(const io::Descriptor& wire) {
  pollfd request{wire.get(), POLLRDHUP, 0};
  return ::poll(&request, 1, 0) > 0;
}

/// Whether the peer has read (ipc) or acknowledged (tcp) all that the kernel was given.
bool drained(const io::Descriptor& wire) {
  int bytes = 0;
  return ::ioctl(wire.get(), SIOCOUTQ, &bytes) != 0 || bytes == 0;
}

}  // namespace

Sender::Sender(const std::string& endpoint, double timeout_s, const Credentials& credentials)
    : endpoint_(endpoint), name_(fmt::format("chirpctl-{:08x}", std::random_device()())) {
  Connection& connection = connection_.emplace(zmq::socket_type::push, endpoint, credentials);
  const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_s);
  while (Clock::now() < deadline && !interrupted()) {
    if (!ready(connection.links().monitor(), ZMQ_POLLIN, kPollInterval)) continue;
    connection.check();
    if (!connection.links().established()) continue;
    const int copy = ::fcntl(connection.links().latest(), F_DUPFD_CLOEXEC, 0);
    if (copy < 0) continue;  // It has closed again already.
    wire_.emplace(copy, "fcntl");
    return;
  }
  const std::string doubt = connection.doubt();
  throw std::runtime_error(
      doubt.empty() && !connection.links().any_open()
          ? fmt::format("nothing listens on {}. Is chirpd running?", endpoint_)
          : fmt::format("what listens on {} is not a PULL socket that lets us in. {}", endpoint_,
                        doubt));
}

void Sender::send(io::Header header, std::span<const std::byte> samples) {
  send_frames(std::move(header), zmq::message_t(samples.data(), samples.size()));
}

void Sender::send_frames(io::Header header, zmq::message_t samples) {
  header.sender = name_;
  ++messages_;
  do {
    check_daemon();
  } while (!ready(connection_->socket(), ZMQ_POLLOUT, kPollInterval));
  // With room for the first frame there is room for the message, so neither call waits.
  connection_->socket().send(zmq::message_t(io::write_header(header)), zmq::send_flags::sndmore);
  connection_->socket().send(std::move(samples), zmq::send_flags::none);
}

void Sender::finish() {
  const auto wait_until = [this](const auto& done) {
    for (; !done(); std::this_thread::sleep_for(2ms)) check_daemon();
  };
  // ZeroMQ releases the last frame when it has encoded it, or when it gives up on the peer.
  const auto release = [](void* /*data*/, void* self) {
    static_cast<Sender*>(self)->released_ = true;
  };
  send_frames({.end = true}, zmq::message_t(this, 0, release, this));
  wait_until([&] { return released_ && drained(*wire_) && !hung_up(*wire_); });
  connection_->socket().set(zmq::sockopt::linger, 1000);
  connection_.reset();
  wait_until([&] { return drained(*wire_); });
}

void Sender::check_daemon() {
  if (hung_up(*wire_)) {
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

}  // namespace chirpd::chirpctl
