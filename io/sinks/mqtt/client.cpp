#include "io/sinks/mqtt/client.hpp"

#include <fmt/core.h>
#include <mosquitto.h>

#include <chrono>
#include <stdexcept>

namespace chirpd::io {
namespace {

constexpr int kKeepAliveS = 20;
constexpr std::chrono::seconds kBrokerPatience(kKeepAliveS);

mosquitto* new_mosquitto(const std::string& id, void* owner) {
  [[maybe_unused]] static const int once = mosquitto_lib_init();
  mosquitto* const made = mosquitto_new(id.c_str(), true, owner);
  if (made == nullptr) throw std::runtime_error("libmosquitto cannot make a client");
  return made;
}

}  // namespace

MqttClient::MqttClient(const BrokerServer& server, const BrokerSettings& settings, bool tls,
                       const std::string& id, const Will& will)
    : handle_(new_mosquitto(id, this), mosquitto_destroy) {
  mosquitto* const handle = handle_.get();
  mosquitto_connect_callback_set(handle, [](mosquitto*, void* self, int verdict) {
    static_cast<MqttClient*>(self)->verdict_ = verdict;
  });
  // A broker acknowledges in the order of arrival.
  mosquitto_publish_callback_set(
      handle, [](mosquitto*, void* self, int) { ++static_cast<MqttClient*>(self)->acknowledged_; });
  mosquitto_log_callback_set(handle, [](mosquitto*, void* self, int level, const char* line) {
    std::string& complaint = static_cast<MqttClient*>(self)->complaint_;
    if (level == MOSQ_LOG_ERR && complaint.empty()) complaint = line;
  });
  require(mosquitto_int_option(handle, MOSQ_OPT_TCP_NODELAY, 1), "libmosquitto");
  require(mosquitto_will_set(handle, will.topic.c_str(), static_cast<int>(will.text.size()),
                             will.text.data(), 1, true),
          "libmosquitto");
  set_access(settings, tls);
  require(mosquitto_connect(handle, server.host.c_str(), server.port, kKeepAliveS),
          "cannot connect");
  run_until([this] { return verdict_ == 0; }, "cannot connect");
}

void MqttClient::set_access(const BrokerSettings& settings, bool tls) {
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  const Login login = read_login(settings.credentials);
  require(mosquitto_username_pw_set(handle_.get(), or_null(login.name), or_null(login.password)),
          "mqtt-credentials");
  if (!tls) return;
  require(mosquitto_tls_set(handle_.get(), or_null(settings.ca),
                            settings.ca.empty() ? "/etc/ssl/certs" : nullptr,
                            or_null(settings.cert), or_null(settings.key), nullptr),
          "the certificates cannot be read");
}

void MqttClient::require(int result, std::string_view what) const {
  if (result == MOSQ_ERR_SUCCESS) return;
  std::string_view why = verdict_.value_or(0) != 0 ? mosquitto_connack_string(*verdict_)
                         : complaint_.empty()      ? mosquitto_strerror(result)
                                                   : complaint_.c_str();
  if (why.ends_with('.')) why.remove_suffix(1);
  throw std::runtime_error(fmt::format("{}: {}", what, why));
}

void MqttClient::run_until(const std::function<bool()>& done, std::string_view what) {
  const auto deadline = std::chrono::steady_clock::now() + kBrokerPatience;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error(fmt::format("{}: no answer in time", what));
    require(mosquitto_loop(handle_.get(), 1000, 1), what);
  }
}

void MqttClient::publish(const std::string& topic, std::string_view text, bool retain) {
  require(mosquitto_publish(handle_.get(), nullptr, topic.c_str(), static_cast<int>(text.size()),
                            text.data(), 1, retain),
          "sending");
  ++published_;
}

void MqttClient::wait_for(std::uint64_t count) {
  run_until([&] { return acknowledged_ >= count; }, "sending");
}

void MqttClient::keep_alive() { require(mosquitto_loop(handle_.get(), 0, 1), "waiting"); }

void MqttClient::disconnect() { require(mosquitto_disconnect(handle_.get()), "leaving"); }

}  // namespace chirpd::io
