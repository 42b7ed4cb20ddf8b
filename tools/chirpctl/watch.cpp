#include <fmt/core.h>

#include <chrono>
#include <map>

#include "config/settings.hpp"
#include "tools/chirpctl/client.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/console.hpp"
#include "tools/chirpctl/event_table.hpp"
#include "tools/chirpctl/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A daemon publishes `health` every second.
constexpr auto kSilence = 3s;

config::Command command() {
  return {"chirpctl watch",
          "[options]",
          "Shows a daemon's events as they come, until it is interrupted. The table leaves out "
          "health events, and marks with + a track that goes on. Lost events and a daemon that "
          "falls silent or restarts are noted on stderr.\n\n"
          "  chirpctl watch --publish tcp://receiver:5556 --json > events.jsonl",
          with_output_options({{"stream", "NAME", "Show only this stream."},
                               {"until-end", "", "Exit after the first end event shown."}}),
          {config::Topic::file},
          {"publish"}};
}

/// Tells the user when `seq` shows that events were missed.
class LossWatch {
 public:
  void see(const EventView& event) {
    if (event.run != run_ || last_.size() > config::kMaxStreams) {
      if (event.run != run_ && !last_.empty()) note("the daemon has restarted");
      run_ = event.run;
      last_.clear();
    }
    const auto [last, fresh] = last_.emplace(event.stream, event.seq);
    const std::uint64_t expected = last->second + (event.type == "health" ? 0 : 1);
    if (!fresh && event.seq > expected) {
      warn(fmt::format("{} events of stream {} were lost", event.seq - expected, event.stream));
    }
    last->second = event.seq;
  }

 private:
  std::string run_;
  std::map<std::string, std::uint64_t> last_;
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

  void check() {
    if (hearing_ == false || Clock::now() - last_ < kSilence) return;
    warn(fmt::format("nothing comes from {}; still waiting", what_));
    hearing_ = false;
  }

 private:
  std::string what_;
  std::optional<bool> hearing_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace

int run_watch(std::span<const std::string> args) {
  const config::CommandLine line = config::parse_command_line(command(), args);
  if (line.reply) return reply(*line.reply);
  const std::string endpoint = config::load_settings(line).publish;
  const bool as_table = wants_table(line);
  const auto only = line.value("stream");

  catch_interrupts();
  Subscriber subscriber(endpoint);
  SilenceWatch silence(only ? fmt::format("stream {} on {}", *only, endpoint) : endpoint);
  LossWatch losses;
  EventTable table;
  bool warned = false;
  while (!interrupted()) {
    const auto json = subscriber.next(100ms);
    const auto event = json ? view_event(*json) : std::nullopt;
    if (json && !event && !std::exchange(warned, true)) {
      warn(fmt::format("{} publishes messages that are not events; they are left out", endpoint));
    }
    if (!event || (only && event->stream != *only)) {
      silence.check();
      continue;
    }
    silence.heard();
    losses.see(*event);
    if (as_table) {
      table.print(*event);
    } else {
      print_result(*json + '\n');
    }
    flush_results();
    if (event->type == "end" && line.has("until-end")) break;
  }
  return 0;
}

}  // namespace chirpd::chirpctl
