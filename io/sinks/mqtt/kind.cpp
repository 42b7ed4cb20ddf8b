#include "io/sinks/mqtt/kind.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "dsp/core/errors.hpp"
#include "io/sinks/broker/outbox.hpp"
#include "io/sinks/mqtt/client.hpp"
#include "io/sinks/node.hpp"

namespace chirpd::io {
namespace {

struct MqttSettings : BrokerSettings {};

constexpr BrokerProtocol kMqtt{
    {"mqtt", 1883},
    {"mqtts", 8883},
    "publish-mqtt",
    "mqtt-credentials",
    "mqtt-ca",
    "mqtt-cert",
    "mqtt-key",
    "An MQTT broker that also gets the events. Several are tried in turn.",
    "A file with one line for the MQTT broker: USER:PASSWORD, or only USER."};

void check_mqtt(const dsp::Values& values) {
  const auto& given = values.get<MqttSettings>();
  kMqtt.check(given);
  if (read_login(given.credentials).kind == Login::Kind::jwt) {
    throw dsp::SettingError(std::string(kMqtt.credentials_setting),
                            "is a NATS user's. It takes one line, USER:PASSWORD.");
  }
}

class MqttCourier {
 public:
  MqttCourier(BrokerSettings settings, std::string node)
      : settings_(std::move(settings)), node_(std::move(node)) {}

  void operator()(Outbox& outbox) {
    const std::vector<BrokerServer> servers = servers_of(settings_);
    const std::string status = fmt::format("chirpd/{}/status", node_);
    MqttClient client(servers[turn_++ % servers.size()], settings_, kMqtt.uses_tls(settings_),
                      "chirpd-" + node_, {status, "offline"});
    client.publish(status, "online", true);
    client.wait_for(1);
    for (auto due = outbox.wait({}); due; due = outbox.wait(std::chrono::seconds(1))) {
      client.keep_alive();
      for (const std::string& stream : *due) send_batch(outbox, client, stream);
      outbox.note_success();
    }
    client.publish(status, "offline", true);
    client.wait_for(client.published());
    client.disconnect();
  }

 private:
  static constexpr std::size_t kBatchBytes = std::size_t{64} << 10;
  static constexpr int kMostFailures = 3;

  /// In MQTT 3.1.1 a broker can refuse a message, such as one too large, only by hanging up. So
  /// after a failure an event goes alone, and is given up if it keeps ending sound connections.
  void send_batch(Outbox& outbox, MqttClient& client, const std::string& stream) {
    int& failures = failures_[stream];
    const std::vector<Letter> letters =
        outbox.front(stream, failures > 0 ? 1 : MqttClient::kWindow, kBatchBytes);
    if (failures++ > kMostFailures) {
      outbox.give_up(stream, letters.at(0).seq, "the broker hangs up each time that it is sent");
    } else {
      const std::uint64_t before = client.published();
      for (const Letter& letter : letters)
        client.publish(fmt::format("chirpd/{}/{}/{}", node_, stream, letter.type), letter.json);
      for (std::size_t i = 0; i < letters.size(); ++i) {
        client.wait_for(before + i + 1);
        outbox.confirm(stream, letters[i].seq);
      }
    }
    failures = 0;
  }

  BrokerSettings settings_;
  std::string node_;
  std::size_t turn_ = 0;
  std::map<std::string, int> failures_;  ///< Batches in a row that did not get through.
};

Sink open_mqtt(const SinkOptions& options) {
  // A broker cannot say what it has, and what listens to one acts on each event as if it were new.
  SinkOptions live = options;
  live.journal = nullptr;
  return with_courier(live,
                      MqttCourier(options.values.get<MqttSettings>(), node_name(options.values)));
}

}  // namespace

SinkKind mqtt_sink_kind() {
  return {.label = "MQTT",
          .settings = kMqtt.settings<MqttSettings>(),
          .open = open_mqtt,
          .check = check_mqtt,
          .queue = SinkKind::Queue::own};
}

}  // namespace chirpd::io
