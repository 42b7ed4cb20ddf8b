#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "daemon/web/request.hpp"
#include "daemon/web/response.hpp"
#include "io/system/warn.hpp"

namespace boost::asio {
class io_context;
}

namespace chirpd::daemon::web {

inline constexpr std::size_t kMaxConnections = 128;
/// From a connection's opening to the end of its request.
inline constexpr std::chrono::seconds kRequestTime(5);
/// How long an answer may make no progress, whether its reader or a disk is the cause.
inline constexpr std::chrono::seconds kIdleTime(30);

/// Hands work to the loop from any thread. Once the listener is gone, it does nothing.
using Post = std::function<void(std::function<void()>)>;

/// The sockets of the HTTP server. A connection carries one request, and is then closed.
class Listener {
 public:
  using Handle = std::function<void(const Request&, Respond)>;

  virtual ~Listener() = default;

  [[nodiscard]] virtual bool on_loopback() const = 0;

  [[nodiscard]] virtual Post poster() const = 0;

  /// Replaces the call that is waiting, if there is one.
  virtual void after(std::chrono::milliseconds delay, std::function<void()> then) = 0;
};

/// Binds `HOST:PORT`. Throws io::EndpointError.
[[nodiscard]] std::shared_ptr<Listener> open_listener(boost::asio::io_context& context,
                                                      const std::string& address,
                                                      Listener::Handle handle, io::Warn warn);

}  // namespace chirpd::daemon::web
