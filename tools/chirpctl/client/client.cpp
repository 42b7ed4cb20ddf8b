#include "tools/chirpctl/client/client.hpp"

#include <fmt/core.h>

#include <utility>

#include "daemon/control/control_socket.hpp"
#include "daemon/settings.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {

JsonObject Control::ask(std::string_view command, std::string_view arguments) const {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kCheckInterval(20);
  Connection connection(zmq::socket_type::req, endpoint, credentials);
  const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_s);
  connection.socket().send(zmq::message_t(fmt::format(R"({{"command":"{}"{}{}}})", command,
                                                      arguments.empty() ? "" : ",", arguments)),
                           zmq::send_flags::dontwait);
  std::optional<std::string> answer;
  // An answer may come with the closing, so it is looked for once more after that.
  for (bool dropped = false; !(answer = connection.next(kCheckInterval));) {
    if (std::exchange(dropped, connection.dropped())) {
      throw NoAnswer(fmt::format("{} closed the connection before it answered.", endpoint));
    }
    if (Clock::now() < deadline && !interrupted()) continue;
    const std::string doubt = connection.doubt();
    throw NoAnswer(fmt::format(
        "no answer from {} in {:g} s. {}", endpoint, timeout_s,
        doubt.empty() ? "Is chirpd running, with that as its control endpoint?" : doubt));
  }
  const auto object = JsonObject::parse(*answer);
  if (!object || !object->has("ok")) {
    throw std::runtime_error(fmt::format("what answers on {} is not chirpd.", endpoint));
  }
  if (!object->flag("ok")) {
    throw std::runtime_error(fmt::format("{} failed: {}", command, object->text("error")));
  }
  return *object;
}

Control read_control(const config::CommandLine& line, double default_timeout_s) {
  const auto timeout_s = config::number_option(line, "timeout", {dsp::Unit::seconds, 1e-3, 1e6});
  const config::Settings settings = daemon::load_settings(line);
  return {settings.get<daemon::ControlSettings>().endpoint, timeout_s.value_or(default_timeout_s),
          read_credentials(line, settings)};
}

std::string backend_text(const JsonObject& status) {
  return fmt::format("{} ({})", status.text("backend"), status.text("hardware"));
}

}  // namespace chirpd::chirpctl
