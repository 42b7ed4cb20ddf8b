#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/sinks/broker/settings.hpp"

struct mosquitto;

namespace chirpd::io {

/// One connection that publishes at QoS 1 in MQTT 3.1.1, with no thread of its own. Every call
/// throws std::runtime_error, which holds no secret, and the client is then of no further use.
class MqttClient {
 public:
  /// Messages that may await their acknowledgement: what mosquitto allows by default.
  static constexpr std::size_t kWindow = 20;

  /// What the broker retains if the connection ends without disconnect().
  struct Will {
    std::string topic;
    std::string text;
  };

  MqttClient(const BrokerServer& server, const BrokerSettings& settings, bool tls,
             const std::string& id, const Will& will);
  MqttClient(const MqttClient&) = delete;
  MqttClient& operator=(const MqttClient&) = delete;
  ~MqttClient() = default;

  void publish(const std::string& topic, std::string_view text, bool retain = false);
  [[nodiscard]] std::uint64_t published() const { return published_; }

  /// Until the first `count` of all that were published have been acknowledged.
  void wait_for(std::uint64_t count);

  /// Call it every few seconds.
  void keep_alive();

  void disconnect();

 private:
  void set_access(const BrokerSettings& settings, bool tls);
  void require(int result, std::string_view what) const;
  void run_until(const std::function<bool()>& done, std::string_view what);

  std::optional<int> verdict_;  ///< The broker's answer to CONNECT.
  std::string complaint_;       ///< The library's first, which says more than its result does.
  std::uint64_t published_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> handle_;
};

}  // namespace chirpd::io
