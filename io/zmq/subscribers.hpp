#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/keys/keyring.hpp"
#include "io/system/warn.hpp"
#include "io/zmq/links.hpp"

namespace chirpd::io {

/// Knows the key of each subscriber to a guarded XPUB socket, from its subscriptions. libzmq checks
/// a key only in the handshake and cannot close one connection, so this shuts its descriptor down.
class Subscribers {
 public:
  /// Before the socket is bound. Keeps the references; `warn` may be empty.
  Subscribers(zmq::context_t& context, zmq::socket_t& socket, const Keyring& keys, Warn warn);

  /// Call it before each send.
  void cut_withdrawn();

 private:
  void forget_closed();

  zmq::socket_t& socket_;
  const Keyring& keyring_;
  Warn warn_;
  ZmqLinks links_;
  std::map<int, std::string> keys_;  ///< By descriptor.
  std::uint64_t edition_ = 0;
};

}  // namespace chirpd::io
