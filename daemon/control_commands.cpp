#include "daemon/control_commands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/command_line.hpp"
#include "config/text.hpp"
#include "io/event_json.hpp"
#include "io/header.hpp"

namespace chirpd::daemon {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string status_reply(const Status& status) {
  Json reply;
  reply["ok"] = true;
  reply["version"] = config::version();
  reply["run"] = status.run;
  reply["uptime_s"] = status.uptime_s;
  reply["backend"] = dsp::to_string(status.backend.kind);
  reply["hardware"] = status.backend.hardware;
  Json& streams = reply["streams"] = Json::object();
  for (const auto& [name, stream] : status.streams) {
    Json& entry = streams[name];
    entry["state"] = stream.state;
    entry["error"] = stream.error ? Json(*stream.error) : Json();
    entry["segment"] = stream.segment;
    entry["seq"] = stream.seq;
    io::add_counters(entry, stream.counters);
  }
  return dump(reply);
}

}  // namespace

std::string answer(std::string_view request, const std::function<Status()>& status) {
  if (request.size() > kMaxRequestBytes) {
    return refusal_reply(fmt::format("the request has {} bytes, and the limit is {}",
                                     request.size(), kMaxRequestBytes));
  }
  // Copying a value recurses, so what is nested too deep is left out as it is parsed.
  bool too_deep = false;
  const auto keep = [&too_deep](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > io::kMaxHeaderDepth;
    return !too_deep;
  };
  const Json parsed = Json::parse(request.begin(), request.end(), keep, false);
  if (too_deep) {
    return refusal_reply(
        fmt::format("the request is nested more than {} deep", io::kMaxHeaderDepth));
  }
  const auto command = parsed.find("command");
  if (command == parsed.end() || !command->is_string()) {
    return refusal_reply(R"(a request is a JSON object, such as {"command": "status"})");
  }
  const auto& name = command->get_ref<const std::string&>();
  if (name == "status") return status_reply(status());
  return refusal_reply(
      fmt::format("there is no command {}; there is: status", config::quote(name)));
}

std::string refusal_reply(std::string_view error) {
  Json reply;
  reply["ok"] = false;
  reply["error"] = error;
  return dump(reply);
}

}  // namespace chirpd::daemon
