#include "config/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/help.hpp"
#include "dsp/core/settings/text.hpp"

// Values stay text here. Prefixes are not guessed, and there are no short options, so that `-2M:2M`
// is a value.
namespace chirpd::config {
namespace {

struct Flag {
  std::string_view name;
  bool is_switch = false;
  const dsp::Setting* setting = nullptr;  ///< Null for a command's own option.
};

std::vector<Flag> flags_of(Table table, const Command& command) {
  std::vector<Flag> flags{{"help", true}, {"version", true}};
  for (const Option& option : command.options) {
    flags.push_back({option.name, option.value_name.empty()});
  }
  for (const dsp::Setting& setting : table) {
    if (takes(command, setting) && std::ranges::count(flags, setting.name, &Flag::name) == 0) {
      flags.push_back({setting.name, setting.value_name.empty(), &setting});
    }
  }
  return flags;
}

const Flag* find_flag(const std::vector<Flag>& flags, std::string_view name) {
  const auto found = std::ranges::find(flags, name, &Flag::name);
  return found == flags.end() ? nullptr : &*found;
}

Error unknown_flag(Table table, const Command& command, const std::vector<Flag>& flags,
                   std::string_view word) {
  word = word.substr(0, word.find('='));
  const std::string_view name = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  std::vector<std::string_view> names;
  names.reserve(flags.size());
  for (const Flag& flag : flags) names.push_back(flag.name);
  const bool of_another_command = find_setting(table, name) != nullptr && !find_flag(flags, name);
  const auto guess = of_another_command ? std::nullopt : dsp::nearest(name, names);
  return Error{fmt::format("{} is not an option of {}. {}", dsp::quote(word), command.name,
                           guess ? fmt::format("The nearest is --{}.", *guess)
                                 : fmt::format("{} --help lists them.", command.name))};
}

/// A dash that is alone or starts a number makes no flag.
bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && word[1] != '.' && (word[1] < '0' || word[1] > '9');
}

/// The value of the flag in `word`: what follows its `=`, or else the first of the `rest`, which
/// then loses it.
std::string take_value(const Flag& flag, const std::string& word,
                       std::span<const std::string>& rest) {
  if (const std::size_t equals = word.find('='); equals != std::string::npos) {
    if (flag.is_switch && flag.setting == nullptr) {
      throw Error(fmt::format("--{} takes no value.", flag.name));
    }
    return word.substr(equals + 1);
  }
  if (flag.is_switch) {
    if (flag.setting == nullptr) return "";
    // A switch takes the next word only if that is on or off, and never a file's name.
    if (rest.empty() || !dsp::parse_switch(rest.front())) return "on";
  } else if (rest.empty() || rest.front().starts_with("--")) {
    throw Error(fmt::format(
        "--{} needs a value.{}", flag.name,
        flag.setting ? "\n  It takes " + flag.setting->value.allowed + "." : std::string()));
  }
  return std::exchange(rest, rest.subspan(1)).front();
}

std::optional<std::string> reply_to(Table table, const Command& command,
                                    std::span<const std::string> args) {
  for (const std::string& word : args) {
    if (word == "--") break;
    if (word == "--help" || word == "-h") return help_text(table, command);
    if (word == "--version") {
      return fmt::format("{} {}\n", dsp::split(command.name, ' ').front(), version());
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> CommandLine::value(std::string_view option) const {
  const auto found = options.find(option);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

bool CommandLine::sets(std::string_view setting) const {
  return std::ranges::count(settings, setting, &Assignment::name) > 0;
}

CommandLine parse_command_line(Table table, const Command& command,
                               std::span<const std::string> args) {
  CommandLine line;
  line.table = table;
  line.opens_sources = std::ranges::count(command.topics, dsp::Topic::source) > 0;
  line.takes_detector = takes(command, *find_setting(table, "detector"));
  line.reply = reply_to(table, command, args);
  if (line.reply) return line;

  const std::vector<Flag> flags = flags_of(table, command);
  while (!args.empty()) {
    const std::string& word = args.front();
    args = args.subspan(1);
    if (word == "--") break;
    if (!is_flag(word)) {
      line.operands.push_back(word);
      continue;
    }
    const std::string name = word.substr(2, word.find('=') - 2);
    const Flag* flag = word.starts_with("--") ? find_flag(flags, name) : nullptr;
    if (flag == nullptr) throw unknown_flag(table, command, flags, word);
    const std::string value = take_value(*flag, word, args);
    if (flag->setting != nullptr) {
      line.settings.push_back({name, value});
    } else if (!line.options.emplace(name, value).second) {
      throw Error(fmt::format("--{} is given twice.", name));
    }
  }
  line.operands.insert(line.operands.end(), args.begin(), args.end());
  const std::string usage = fmt::format("Usage: {} {}", command.name, command.usage);
  if (line.operands.size() > command.operands) {
    throw Error(fmt::format("{} belongs to no option. Quote a value that has a space in it.\n  {}",
                            dsp::quote(line.operands[command.operands]), usage));
  }
  if (line.operands.size() < command.operands) {
    throw Error(fmt::format("{} is missing.\n  {}",
                            dsp::split(command.usage, ' ').at(line.operands.size()), usage));
  }
  return line;
}

std::optional<double> number_option(const CommandLine& line, const std::string& name,
                                    const dsp::Bounds& bounds) {
  const auto text = line.value(name);
  if (!text) return std::nullopt;
  try {
    return bounds.parse(*text);
  } catch (const dsp::BadValue& problem) {
    throw refusal({name, *text}, problem, bounds.describe());
  }
}

Error refusal(const Assignment& assignment, const dsp::BadValue& problem,
              std::string_view allowed) {
  return error_at(assignment.origin,
                  fmt::format("{} {} {}.\n  It takes {}.", assignment.name,
                              dsp::quote(assignment.value), problem.what(), allowed));
}

std::string_view version() { return CHIRPD_VERSION; }

}  // namespace chirpd::config
