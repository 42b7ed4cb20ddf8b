#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "config/settings.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/sinks/nats/kind.hpp"
#include "io/sinks/node.hpp"
#include "io/sinks/zmq/kind.hpp"
#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/client/fleet_reader.hpp"
#include "tools/chirpctl/client/follower.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/output/event_table.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A daemon publishes `health` every second.
constexpr auto kSilence = 3s;

config::Command watch_command() {
  return {
      "chirpctl watch",
      "[options]",
      "Shows a daemon's events as they come, until it is interrupted. The table leaves out "
      "health and spectrum events, and marks with + a track that goes on. Events that are missed "
      "are fetched from the daemon's journal, through control. Lost events and a daemon that "
      "falls silent or restarts are noted on stderr. With the flag --publish-nats it shows a "
      "whole fleet's events, from the NATS server that stores them.\n\n"
      "  chirpctl watch --publish tcp://receiver:5556 --json > events.jsonl\n"
      "  chirpctl watch --publish-nats nats://hub:4222 --since 10min",
      with_output_options({{"stream", "NAME", "Show only this stream."},
                           {"node", "NAME", "Of a fleet, show only this daemon."},
                           {"since", "[STREAM:]SEQ,...",
                            "Start after this seq, from the journal. 0 is all that is kept. For a "
                            "fleet it is 0, a time with its zone, or how long ago, such as 10min."},
                           {"until-end", "", "Exit after the first end event shown."}}),
      {dsp::Topic::file},
      {"publish", "control", "secret-key", "server-key", "publish-nats", "nats-credentials",
       "nats-ca", "nats-cert", "nats-key"}};
}

/// As it is set, or else the default port beside a publisher on its own default port.
std::string control_beside_publisher(const config::Settings& settings) {
  if (settings.origins.by_name.contains("control"))
    return settings.get<daemon::ControlSettings>().endpoint;
  const std::string& publish = settings.get<io::PublishSettings>().endpoint;
  if (!publish.starts_with("tcp://") || !publish.ends_with(":5556")) return "";
  return publish.substr(0, publish.rfind(':')) + ":5557";
}

/// Tells the user of streams in --since that the daemon lacks.
class RollCall {
 public:
  explicit RollCall(const Since& since) {
    for (const auto& named : since.named) absent_.insert(named.first);
  }

  void see(const EventView& event) {
    absent_.erase(event.stream);
    if (absent_.empty() || event.type != "health") return;
    // Between two health events of one stream lies one of every other.
    if (event.stream == first_) {
      for (const std::string& name : std::exchange(absent_, {})) {
        warn(fmt::format("since names the stream {}, which the daemon does not have", name));
      }
    }
    if (first_.empty()) first_ = event.stream;
  }

 private:
  std::set<std::string> absent_;
  std::string first_;
};

/// Tells the user when events start and stop coming.
class SilenceWatch {
 public:
  explicit SilenceWatch(std::string what) : what_(std::move(what)) {}

  void heard() {
    if (hearing_ != true) note(fmt::format("watching {}", what_));
    hearing_ = true;
    last_ = Clock::now();
  }

  void check(const Connection& subscriber) {
    if (hearing_ == false || Clock::now() - last_ < kSilence) return;
    const std::string doubt = subscriber.doubt();
    warn(fmt::format("nothing comes from {}; still waiting{}{}", what_, doubt.empty() ? "" : ". ",
                     doubt));
    hearing_ = false;
  }

 private:
  std::string what_;
  std::optional<bool> hearing_;
  Clock::time_point last_ = Clock::now();
};

io::Timestamp parse_fleet_since(std::string_view text) {
  text = dsp::trim(text);
  if (text == "0") return {};
  if (const auto time = io::parse_timestamp(text)) return std::max(*time, io::Timestamp{});
  // A bare number is more likely a seq than seconds.
  if (text.find_first_not_of("0123456789") == std::string_view::npos)
    throw dsp::BadValue("has no unit");
  const double ago_s = dsp::Bounds{dsp::Unit::seconds, 0, 1e9}.parse(text);
  return io::advance(io::wall_clock_now(), -std::llround(ago_s * 1e3), 1e3).value();
}

int watch_fleet(const config::CommandLine& line, const config::Settings& settings) {
  const auto& server = settings.get<io::NatsSettings>();
  config::located(settings.origins, [&] { io::kNats.check(server); });
  const dsp::Codec<std::string> name = io::node_codec();
  const auto only = [&](const char* option) {
    return config::parsed_option(line, option, name.allowed, name.parse).value_or("*");
  };
  const std::string node = only("node");
  const std::string stream = only("stream");
  const auto since = config::parsed_option(
      line, "since", "0, a time such as 2026-03-01T12:00:00Z, or a while such as 10min",
      parse_fleet_since);
  const bool as_table = wants_table(line);

  catch_interrupts();
  FleetReader reader(server, node, stream, since);
  EventTable table;
  while (!interrupted()) {
    std::optional<FleetEvent> event = reader.next();
    if (!event) continue;
    event->view.stream.insert(0, event->node + '/');
    print_result(as_table ? table.lines(event->view) : event->json + '\n');
    flush_results();
    if (event->view.type == "end" && line.has("until-end")) break;
  }
  return 0;
}

}  // namespace

int run_watch(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(watch_command(), args);
  const config::Settings settings = daemon::load_settings(line);
  if (line.sets("publish-nats") && !settings.get<io::NatsSettings>().address.empty())
    return watch_fleet(line, settings);
  if (line.has("node"))
    throw config::Error("node picks one daemon of a fleet. Give --publish-nats.");
  const std::string& endpoint = settings.get<io::PublishSettings>().endpoint;
  const std::string control = control_beside_publisher(settings);
  const Credentials credentials = read_credentials(line, settings);
  const bool as_table = wants_table(line);
  const auto only = line.value("stream");
  const Since since = line.has("since") ? Since::parse(*line.value("since")) : Since{};
  if (line.has("since") && control.empty()) {
    throw config::Error(
        "since reads the journal through the daemon's control socket. Give --control.");
  }

  catch_interrupts();
  Connection subscriber(zmq::socket_type::sub, endpoint, credentials);
  SilenceWatch silence(only ? fmt::format("stream {} on {}", *only, endpoint) : endpoint);
  RollCall roll_call(since);
  EventTable table;
  Follower follower({control, 0, credentials}, since,
                    [&](const EventView& event, const std::string& json) {
                      print_result(as_table ? table.lines(event) : json + '\n');
                      flush_results();
                      return !interrupted() && !(event.type == "end" && line.has("until-end"));
                    });
  bool warned = false;
  while (!interrupted()) {
    const auto json = subscriber.next(100ms);
    const auto event = json ? view_event(*json) : std::nullopt;
    if (json && !event && !std::exchange(warned, true)) {
      warn(fmt::format("{} publishes messages that are not events; they are left out", endpoint));
    }
    if (event) roll_call.see(*event);
    if (!event || (only && event->stream != *only)) {
      silence.check(subscriber);
      continue;
    }
    silence.heard();
    if (!follower.take(*event, *json)) break;
  }
  return 0;
}

}  // namespace chirpd::chirpctl
