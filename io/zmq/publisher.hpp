#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "io/keys/keyring.hpp"
#include "io/system/warn.hpp"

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
  ~Publisher();

  /// A topic is a frame before the body, unless it is empty.
  void send(std::string_view topic, std::string_view body);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chirpd::io
