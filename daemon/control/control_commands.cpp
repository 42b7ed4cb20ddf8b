#include "daemon/control/control_commands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "config/command_line.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/events/event_json.hpp"
#include "io/stream/header.hpp"

namespace chirpd::daemon {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json text_or_null(const std::optional<std::string>& text) { return text ? Json(*text) : Json(); }

Request events_request(const Json& parsed) {
  Request request{"events"};
  if (const auto stream = parsed.find("stream"); stream != parsed.end()) {
    if (!stream->is_string()) return {.error = "stream must be a stream's name"};
    request.stream = *stream;
  }
  if (const auto after = parsed.find("after"); after != parsed.end()) {
    if (!after->is_number_unsigned())
      return {.error = "after must be a seq: a whole number from 0"};
    request.after = *after;
  }
  if (const auto limit = parsed.find("limit"); limit != parsed.end()) {
    if (!limit->is_number_unsigned()) return {.error = "limit must be a whole number from 0"};
    request.limit = *limit;
  }
  return request;
}

}  // namespace

std::string status_reply(const Status& status) {
  Json reply{{"ok", true},
             {"version", config::version()},
             {"node", status.node},
             {"run", status.run},
             {"uptime_s", status.uptime_s},
             {"backend", dsp::to_string(status.backend.kind)},
             {"hardware", status.backend.hardware},
             {"journal_error", text_or_null(status.journal_error)},
             {"reload_error", text_or_null(status.reload_error)}};
  Json& sinks = reply["sinks"] = Json::object();
  for (const auto& [name, sink] : status.sinks) {
    sinks[name] = {{"delivered", sink.delivered},
                   {"waiting", sink.waiting},
                   {"lost", sink.lost},
                   {"error", text_or_null(sink.error)}};
  }
  Json& streams = reply["streams"] = Json::object();
  for (const auto& [name, stream] : status.streams) {
    Json& entry = streams[name];
    entry["state"] = stream.state;
    entry["error"] = text_or_null(stream.error);
    entry["device"] = stream.device ? Json(*stream.device) : Json();
    entry["segment"] = stream.segment;
    entry["seq"] = stream.seq;
    io::add_counters(entry, stream.counters);
    Json& senders = entry["senders"] = Json::object();
    for (const io::Receipt& receipt : stream.counters.receipts) {
      senders[receipt.sender] = {{"taken", receipt.taken},
                                 {"rejected", receipt.rejected},
                                 {"reason", receipt.rejected > 0 ? Json(receipt.reason) : Json()}};
    }
  }
  return dump(reply);
}

std::string reload_reply(const Changes& changes) {
  return dump({{"ok", true},
               {"added", changes.added},
               {"removed", changes.removed},
               {"changed", changes.changed}});
}

// The events are JSON already, and go out byte for byte as they were published.
std::string events_reply(const io::Replay& replay, std::uint64_t newest) {
  std::string missing;
  for (const io::Replay::Range& range : replay.missing) {
    missing += fmt::format(R"({}{{"first":{},"last":{}}})", missing.empty() ? "" : ",", range.first,
                           range.last);
  }
  return fmt::format(
      R"({{"ok":true,"oldest":{},"newest":{},"more":{},"missing":[{}],"events":[{}]}})",
      replay.oldest ? fmt::to_string(*replay.oldest) : "null", newest, replay.more, missing,
      fmt::join(replay.events, ","));
}

Request parse_request(std::string_view request) {
  if (request.size() > kMaxRequestBytes) {
    return {.error = fmt::format("the request has {} bytes, and the limit is {}", request.size(),
                                 kMaxRequestBytes)};
  }
  // Copying a value recurses, so what is nested too deep is left out as it is parsed.
  bool too_deep = false;
  const auto keep = [&too_deep](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > io::kMaxHeaderDepth;
    return !too_deep;
  };
  const Json parsed = Json::parse(request.begin(), request.end(), keep, false);
  if (too_deep) {
    return {.error = fmt::format("the request is nested more than {} deep", io::kMaxHeaderDepth)};
  }
  const auto command = parsed.find("command");
  if (command == parsed.end() || !command->is_string()) {
    return {.error = R"(a request is a JSON object, such as {"command": "status"})"};
  }
  const auto& name = command->get_ref<const std::string&>();
  if (name == "status" || name == "reload") return {name};
  if (name == "events") return events_request(parsed);
  return {.error = fmt::format("there is no command {}; there are: status, reload, events",
                               dsp::quote(name))};
}

std::string refusal_reply(std::string_view error) {
  return dump({{"ok", false}, {"error", error}});
}

}  // namespace chirpd::daemon
