#include "io/zmq/publisher.hpp"

#include <zmq.hpp>

#include <optional>

#include "io/keys/curve.hpp"
#include "io/zmq/binding.hpp"
#include "io/zmq/subscribers.hpp"

namespace chirpd::io {

struct Publisher::Parts {
  Parts(const std::shared_ptr<const Keyring>& keyring, const Warn& warn)
      : keys(keyring && keyring->guards() ? keyring : nullptr),
        zap(context, keys, warn),
        socket(context, keys ? zmq::socket_type::xpub : zmq::socket_type::pub) {}

  std::shared_ptr<const Keyring> keys;  ///< Null unless they guard.
  zmq::context_t context{1};
  ZapHandler zap;
  zmq::socket_t socket;
  std::optional<Subscribers> subscribers;
  std::optional<ZmqBinding> binding;
};

Publisher::Publisher(const std::string& endpoint, std::size_t backlog,
                     const std::shared_ptr<const Keyring>& keys, const Warn& warn)
    : parts_(std::make_unique<Parts>(keys, warn)) {
  constexpr int kLingerMs = 1000;
  constexpr std::int64_t kMaxSubscriptionBytes = 4096;
  zmq::socket_t& socket = parts_->socket;
  socket.set(zmq::sockopt::linger, kLingerMs);
  socket.set(zmq::sockopt::sndhwm, static_cast<int>(backlog));
  socket.set(zmq::sockopt::maxmsgsize, kMaxSubscriptionBytes);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  parts_->zap.guard(socket);
  if (parts_->keys) parts_->subscribers.emplace(parts_->context, socket, *parts_->keys, warn);
  parts_->binding.emplace(socket, endpoint);
}

Publisher::~Publisher() = default;

void Publisher::send(std::string_view topic, std::string_view body) {
  if (parts_->subscribers) parts_->subscribers->cut_withdrawn();
  if (!topic.empty()) parts_->socket.send(zmq::buffer(topic), zmq::send_flags::sndmore);
  parts_->socket.send(zmq::buffer(body), zmq::send_flags::none);
}

}  // namespace chirpd::io
