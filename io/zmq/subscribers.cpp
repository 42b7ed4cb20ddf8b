#include "io/zmq/subscribers.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>
#include <zmq.hpp>

namespace chirpd::io {

Subscribers::Subscribers(zmq::context_t& context, zmq::socket_t& socket, const Keyring& keys,
                         Warn warn)
    : socket_(socket), keyring_(keys), warn_(std::move(warn)), links_(context, socket) {
  socket.set(zmq::sockopt::xpub_verbose, true);
}

void Subscribers::cut_withdrawn() {
  const std::uint64_t edition = keyring_.edition();
  bool changed = std::exchange(edition_, edition) != edition;
  for (zmq::message_t subscription; socket_.recv(subscription, zmq::recv_flags::dontwait);) {
    changed = true;
    const char* const key = zmq_msg_gets(subscription.handle(), "User-Id");
    if (key == nullptr) continue;  // libzmq's own, for a subscriber that has gone.
    forget_closed();
    const int fd = zmq_msg_get(subscription.handle(), ZMQ_SRCFD);
    if (links_.is_open(fd)) keys_[fd] = key;
  }
  forget_closed();
  if (!changed) return;
  for (const auto& [fd, key] : std::map(keys_)) {
    if (keyring_.allows(key)) continue;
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

void Subscribers::forget_closed() {
  for (const int fd : links_.update()) keys_.erase(fd);
}

}  // namespace chirpd::io
