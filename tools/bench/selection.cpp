#include "tools/bench/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/settings.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::bench {

config::CommandLine parse_with_names(config::Command command, std::span<const std::string> args,
                                     const Names& names, std::string_view kind) {
  const auto known = [&](std::string_view word) { return std::ranges::count(names, word) > 0; };
  // The parser takes a fixed number: the words before the first option, and the names after it.
  const auto option = std::ranges::find_if(args, [](auto& word) { return word.starts_with('-'); });
  command.operands = option - args.begin() + std::count_if(option, args.end(), known);
  config::CommandLine line = config::parse_command_line(daemon::settings_table(), command, args);
  for (const std::string& word : line.operands) {
    if (known(word)) continue;
    const auto guess = dsp::nearest(word, names);
    throw config::Error(fmt::format("{} is not a {}. Try {}.", dsp::quote(word), kind,
                                    guess ? std::string(*guess) : dsp::alternatives(names)));
  }
  return line;
}

bool selects(const config::CommandLine& line, std::string_view name) {
  return line.operands.empty() || std::ranges::count(line.operands, name) > 0;
}

}  // namespace chirpd::bench
