#include <fmt/core.h>

#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {

int run_reload(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(
      {"chirpctl reload",
       "[options]",
       "Has a daemon read its settings file and its keys again, and shows which streams that "
       "added, removed and changed. If the daemon refuses the file, nothing changes, and the exit "
       "status is 1.\n\n"
       "  chirpctl reload --config /etc/chirpd/chirpd.conf",
       with_output_options({{"timeout", "TIME", "How long to wait. Default: 60s."}}),
       {dsp::Topic::file},
       {"control", "secret-key", "server-key"}},
      args);
  const bool as_table = wants_table(line);
  const JsonObject answer = read_control(line, 60).ask("reload");
  if (!as_table) return reply(answer.dump() + '\n');
  std::string text;
  for (const char* change : {"added", "removed", "changed"}) {
    for (const std::string& stream : answer.texts(change)) {
      text += fmt::format("{:8}{}\n", change, dsp::printable(stream));
    }
  }
  return reply(text.empty() ? "reloaded; no stream has changed\n" : text);
}

}  // namespace chirpd::chirpctl
