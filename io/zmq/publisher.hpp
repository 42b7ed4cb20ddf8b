#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "io/keys/curve.hpp"
#include "io/keys/keyring.hpp"
#include "io/system/warn.hpp"
#include "io/zmq/binding.hpp"
#include "io/zmq/links.hpp"

namespace chirpd::io {

/// A bound PUB socket. It never waits, except for up to a second in its destructor while the last
/// messages leave.
class Publisher {
 public:
  /// `backlog` messages are kept for each subscriber that is not reading. With `keys` that guard,
  /// only allowed subscribers are let in and kept, and `warn` names the others. Throws
  /// EndpointError.
  Publisher(const std::string& endpoint, std::size_t backlog,
            const std::shared_ptr<const Keyring>& keys, const Warn& warn);

  /// A topic is a frame before the body, unless it is empty.
  void send(std::string_view topic, std::string_view body);

 private:
  void cut_withdrawn();
  void forget_closed();

  std::shared_ptr<const Keyring> keyring_;  ///< Null unless it guards.
  Warn warn_;
  zmq::context_t context_{1};
  ZapHandler zap_;
  zmq::socket_t socket_;
  std::optional<ZmqLinks> links_;    ///< Only with a keyring.
  std::map<int, std::string> keys_;  ///< The subscribers', by descriptor.
  std::uint64_t edition_ = 0;
  std::optional<ZmqBinding> binding_;
};

}  // namespace chirpd::io
