#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/columns.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr std::size_t kStreamsAcross = 4;

config::Command status_command() {
  return {"chirpctl status",
          "[options]",
          "Asks a daemon for its back end and each stream's counters. It exits with 1 if there is "
          "no answer.\n\n"
          "  chirpctl status --control tcp://receiver:5557",
          with_output_options({{"timeout", "TIME", "How long to wait. Default: 5s."}}),
          {dsp::Topic::file},
          {"control", "secret-key", "server-key"}};
}

/// A column for each stream.
std::string counter_table(std::span<const std::pair<std::string, JsonObject>> streams) {
  std::vector<Row> rows{{"stream"}};
  for (const auto& stream : streams) rows[0].push_back(stream.first);
  const auto add = [&](const char* key, const auto& read, const char* format = "{}") {
    Row& row = rows.emplace_back(Row{key});
    for (const auto& [name, counters] : streams) {
      row.push_back(counters.has(key) ? fmt::format(fmt::runtime(format), (counters.*read)(key))
                                      : "-");
    }
  };
  add("state", &JsonObject::text);
  for (const char* key :
       {"samples_received", "samples_processed", "samples_dropped", "samples_unsearched",
        "samples_missing", "samples_overdue", "samples_nonfinite", "samples_blanked",
        "messages_rejected", "packets_reordered", "packets_repeated", "packets_short",
        "packets_foreign", "packets_overflowed", "detections", "detections_suppressed", "seq",
        "snippets_saved", "snippets_lost"}) {
    add(key, &JsonObject::integer);
  }
  for (const char* key : {"held_back_s", "clock_offset_s", "buffer_fill", "load", "latency_s"}) {
    add(key, &JsonObject::number, "{:.3f}");
  }
  add("noise_dbfs", &JsonObject::number, "{:.1f}");
  // Even a few clipped values in a million matter.
  add("clipped_share", &JsonObject::number, "{:.2g}");
  add("journal", &JsonObject::text);
  return columns(rows);
}

}  // namespace

int run_status(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(status_command(), args);
  const bool as_table = wants_table(line);
  const JsonObject answer = read_control(line, 5).ask("status");
  if (!as_table) return reply(answer.dump() + '\n');

  print_result(
      dsp::printable(fmt::format("chirpd {}, up {:.0f} s, back end {}", answer.text("version"),
                                 answer.number("uptime_s"), backend_text(answer))) +
      '\n');
  const auto streams = answer.members("streams");
  for (std::size_t i = 0; i < streams.size(); i += kStreamsAcross) {
    print_result("\n");
    print_result(
        counter_table(std::span(streams).subspan(i, std::min(kStreamsAcross, streams.size() - i))));
  }
  for (const auto& [name, sink] : answer.members("sinks")) {
    print_result(dsp::printable(fmt::format("{}: {} delivered, {} waiting, {} lost", name,
                                            sink.integer("delivered"), sink.integer("waiting"),
                                            sink.integer("lost"))) +
                 '\n');
    if (sink.has("error")) warn(fmt::format("{}: {}", name, sink.text("error")));
  }
  for (const auto& [name, stream] : streams) {
    if (stream.has("error")) warn(fmt::format("stream {}: {}", name, stream.text("error")));
    if (stream.number("load") > 1) {
      warn(fmt::format("stream {} is searched more slowly than real time", name));
    }
  }
  if (answer.has("journal_error")) {
    warn("the journal is failing: " + answer.text("journal_error"));
  }
  if (answer.has("reload_error")) {
    warn("the last reload failed: " + answer.text("reload_error"));
  }
  return 0;
}

}  // namespace chirpd::chirpctl
