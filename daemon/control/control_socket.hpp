#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <zmq.hpp>

#include "dsp/core/settings/setting.hpp"
#include "io/keys/curve.hpp"
#include "io/zmq/binding.hpp"

namespace chirpd::daemon {

struct ControlSettings {
  std::string endpoint = "tcp://127.0.0.1:5557";
};

[[nodiscard]] dsp::SettingList control_settings();

/// Answers REQ and DEALER sockets, in any order, for a loop that must never wait on it.
class ControlSocket {
 public:
  /// Throws io::EndpointError.
  explicit ControlSocket(const std::string& endpoint, std::shared_ptr<const io::Keyring> keys = {},
                         io::Warn warn = {});

  /// Stays ZeroMQ's. It signals only a change, so wait on it only after take_one() gives false, and
  /// call that again after reply().
  [[nodiscard]] int fd() const { return socket_.get(zmq::sockopt::fd); }

  /// The way back to whoever asked.
  using Envelope = std::vector<std::string>;

  /// Hands over one request, to be replied to now or later; false if there was none.
  bool take_one(const std::function<void(const Envelope&, std::string_view)>& take);
  void reply(const Envelope& envelope, std::string_view text);

 private:
  zmq::context_t context_{1};
  io::ZapHandler zap_;
  zmq::socket_t socket_{context_, zmq::socket_type::router};
  std::optional<io::ZmqBinding> binding_;
};

}  // namespace chirpd::daemon
