#pragma once

#include <map>
#include <memory>
#include <string>
#include <thread>
#include <zmq.hpp>

#include "io/keys/keyring.hpp"
#include "io/system/descriptor.hpp"
#include "io/system/reminder.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Decides, on a thread of its own, which clients one context's sockets let in: a ZAP handler
/// (ZeroMQ RFC 27). With no keyring, or one that does not guard, it lets everything be.
///
/// Without a handler libzmq admits anyone who knows the server's public key, so this must outlive
/// the sockets that it guards: declare it between their context and them.
class ZapHandler {
 public:
  /// `warn` may be empty. It is told of each refused key, from that thread.
  ZapHandler(zmq::context_t& context, std::shared_ptr<const Keyring> keys, Warn warn);
  ZapHandler(const ZapHandler&) = delete;
  ZapHandler& operator=(const ZapHandler&) = delete;
  ~ZapHandler();

  /// Makes a socket a CURVE server. Call it before the socket is bound.
  void guard(zmq::socket_t& socket);

  /// For a frame from a guarded socket: false if its sender's key has been withdrawn since it
  /// connected.
  [[nodiscard]] bool still_allows(const zmq::message_t& frame) const;

 private:
  void serve();
  void answer(std::vector<std::string> request);
  void name_refusal(std::string_view key, std::string_view address);

  std::shared_ptr<const Keyring> keys_;
  Warn warn_;
  std::map<std::string, Reminder> named_;
  std::optional<Descriptor> stop_;  ///< Empty unless the keys guard.
  zmq::socket_t socket_;            ///< Stays bound if the thread gives up, so that nobody gets in.
  std::jthread thread_;
};

/// Makes a socket a CURVE client of the server that has this Z85 key. Call it before connecting.
void present_keys(zmq::socket_t& socket, const KeyPair& own, const std::string& server_key);

}  // namespace chirpd::io
