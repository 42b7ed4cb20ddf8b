#include <algorithm>

#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/client/replay.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {

int run_events(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(
      {"chirpctl events",
       "[options]",
       "Prints the events in a daemon's journal, one stream after another, and exits. Those that "
       "are asked for and not kept are named on stderr.\n\n"
       "  chirpctl events --stream roof --since 1200 --json",
       with_output_options(
           {{"stream", "NAME", "Only this stream. Default: those in --since, or else all."},
            {"since", "[STREAM:]SEQ,...", "Start after this seq. Default: 0, all that is kept."},
            {"limit", "N", "Print at most this many events of each stream."},
            {"timeout", "TIME", "How long to wait for each answer. Default: 10s."}}),
       {dsp::Topic::file},
       {"control", "secret-key", "server-key"}},
      args);
  const bool as_table = wants_table(line);
  const Since since = Since::parse(line.value("since").value_or("0"));
  const auto limit = config::count_option<std::uint64_t>(line, "limit", 1, 1e15);
  const Control control = read_control(line, 10);

  std::vector<std::string> streams;
  if (const auto only = line.value("stream")) {
    streams.push_back(*only);
  } else {
    if (since.any) {
      for (const auto& stream : control.ask("status").members("streams"))
        streams.push_back(stream.first);
    }
    for (const auto& named : since.named) {
      if (std::ranges::count(streams, named.first) == 0) streams.push_back(named.first);
    }
  }
  EventTable table;
  for (const std::string& stream : streams) {
    const std::uint64_t after = since.of(stream).value_or(0);
    std::uint64_t left = limit.value_or(kMaxSeq);
    Place{stream, after, after == 0}.replay_through(
        kMaxSeq, [&](const std::string& which) { return control.ask("events", which); },
        [&](const EventView& event, const std::string& json) {
          print_result(as_table ? table.lines(event) : json + '\n');
          return --left > 0;
        });
  }
  return 0;
}

}  // namespace chirpd::chirpctl
