#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace chirpd::daemon {

/// A REP socket for a loop that must never wait on it.
class ControlSocket {
 public:
  /// Throws io::EndpointError.
  explicit ControlSocket(const std::string& endpoint);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  /// Stays ZeroMQ's. It signals only a change, so wait on it only after serve_one() gives false.
  [[nodiscard]] int fd() const;

  /// Answers one request; false if there was none.
  bool serve_one(const std::function<std::string(std::string_view)>& answer);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chirpd::daemon
