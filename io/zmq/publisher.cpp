#include "io/zmq/publisher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

namespace chirpd::io {

Publisher::Publisher(const std::string& endpoint, std::size_t backlog,
                     const std::shared_ptr<const Keyring>& keys, const Warn& warn)
    : keyring_(keys && keys->guards() ? keys : nullptr),
      warn_(warn),
      zap_(context_, keyring_, warn),
      socket_(context_, keyring_ ? zmq::socket_type::xpub : zmq::socket_type::pub) {
  constexpr int kLingerMs = 1000;
  constexpr std::int64_t kMaxSubscriptionBytes = 4096;
  socket_.set(zmq::sockopt::linger, kLingerMs);
  socket_.set(zmq::sockopt::sndhwm, static_cast<int>(backlog));
  socket_.set(zmq::sockopt::maxmsgsize, kMaxSubscriptionBytes);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  zap_.guard(socket_);
  if (keyring_) {
    links_.emplace(context_, socket_);
    socket_.set(zmq::sockopt::xpub_verbose, true);
  }
  binding_.emplace(socket_, endpoint);
}

void Publisher::send(std::string_view topic, std::string_view body) {
  if (keyring_) cut_withdrawn();
  if (!topic.empty()) socket_.send(zmq::buffer(topic), zmq::send_flags::sndmore);
  socket_.send(zmq::buffer(body), zmq::send_flags::none);
}

/// Each subscriber's key is known from its subscriptions. libzmq checks a key only in the handshake
/// and cannot close one connection, so this shuts its descriptor down.
void Publisher::cut_withdrawn() {
  const std::uint64_t edition = keyring_->edition();
  bool changed = std::exchange(edition_, edition) != edition;
  for (zmq::message_t subscription; socket_.recv(subscription, zmq::recv_flags::dontwait);) {
    changed = true;
    const char* const key = zmq_msg_gets(subscription.handle(), "User-Id");
    if (key == nullptr) continue;  // libzmq's own, for a subscriber that has gone.
    forget_closed();
    const int fd = zmq_msg_get(subscription.handle(), ZMQ_SRCFD);
    if (links_->is_open(fd)) keys_[fd] = key;
  }
  forget_closed();
  if (!changed) return;
  for (const auto& [fd, key] : std::map(keys_)) {
    if (keyring_->allows(key)) continue;
    // libzmq reports a closing before it frees the number, so a copy made before that is the same.
    const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
    forget_closed();
    if (keys_.erase(fd) > 0) {
      ::shutdown(copy >= 0 ? copy : fd, SHUT_RDWR);
      if (warn_) warn_(fmt::format("cut off a subscriber: its key, \"{}\", is withdrawn", key));
    }
    if (copy >= 0) ::close(copy);
  }
}

void Publisher::forget_closed() {
  for (const int fd : links_->update()) keys_.erase(fd);
}

}  // namespace chirpd::io
