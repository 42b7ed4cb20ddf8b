#include "config/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "config/help.hpp"
#include "dsp/core/settings/text.hpp"

// Program_options only pairs names with values here. Values stay text, because its conversions
// wrap negative numbers and accept `nan`; prefixes are not guessed; and there are no short
// options, so that `-2M:2M` is a value.
namespace chirpd::config {
namespace {

namespace po = boost::program_options;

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

/// Sees each word before Program_options does, and takes the ones that it would get wrong.
std::vector<po::option> intercept(Table table, const Command& command,
                                  const std::vector<Flag>& flags, std::vector<std::string>& words) {
  const std::string& word = words.front();
  if (word == "--" || word.size() < 2 || word[0] != '-') return {};
  if (word[1] != '-') {
    if (word[1] == '.' || (word[1] >= '0' && word[1] <= '9')) return {};
    throw unknown_flag(table, command, flags, word);
  }
  const std::size_t equals = word.find('=');
  const Flag* flag = find_flag(flags, std::string_view(word).substr(0, equals).substr(2));
  if (flag == nullptr) throw unknown_flag(table, command, flags, word);

  std::string value;
  std::ptrdiff_t used = 1;
  if (equals != std::string::npos) {
    if (flag->is_switch && flag->setting == nullptr) {
      throw Error(fmt::format("--{} takes no value.", flag->name));
    }
    value = word.substr(equals + 1);  // Program_options refuses an empty one without naming it.
  } else if (!flag->is_switch) {
    // Program_options would take the next flag as the value.
    if (words.size() < 2 || words[1].starts_with("--")) {
      throw Error(fmt::format(
          "--{} needs a value.{}", flag->name,
          flag->setting ? "\n  It takes " + flag->setting->value.allowed + "." : std::string()));
    }
    if (!words[1].starts_with('-')) return {};
    value = words[used++];  // Program_options would offer it to this function as a flag.
  } else if (flag->setting != nullptr) {
    // A switch takes the next word only if that is on or off, and never a file's name.
    value = words.size() > 1 && dsp::parse_switch(words[1]) ? words[used++] : "on";
  }
  words.erase(words.begin(), words.begin() + used);
  return {po::option(std::string(flag->name), {value})};
}

std::vector<po::option> pair_up(Table table, const Command& command, const std::vector<Flag>& flags,
                                std::span<const std::string> args) {
  po::options_description description;
  for (const Flag& flag : flags) {
    description.add_options()(std::string(flag.name).c_str(), po::value<std::string>());
  }
  namespace style = po::command_line_style;
  try {
    return po::command_line_parser(std::vector<std::string>(args.begin(), args.end()))
        .options(description)
        .style(style::allow_long | style::long_allow_adjacent | style::long_allow_next)
        .extra_style_parser([&](std::vector<std::string>& words) {
          return intercept(table, command, flags, words);
        })
        .run()
        .options;
  } catch (const po::error& error) {
    throw Error(dsp::printable(error.what()));
  }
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
  for (const po::option& option : pair_up(table, command, flags, args)) {
    const std::string& name = option.string_key;
    const std::string& value = option.value.at(0);
    if (name.empty()) {
      line.operands.push_back(value);
    } else if (find_flag(flags, name)->setting != nullptr) {
      line.settings.push_back({name, value});
    } else if (!line.options.emplace(name, value).second) {
      throw Error(fmt::format("--{} is given twice.", name));
    }
  }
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

Error refusal(const Assignment& assignment, const dsp::BadValue& problem,
              std::string_view allowed) {
  // A URL's user and password stay out of the log.
  std::string shown = assignment.value;
  if (const std::size_t at = shown.rfind('@'); at != std::string::npos) {
    const std::size_t scheme = shown.find("://");
    const std::size_t first = scheme < at ? scheme + 3 : 0;
    if (first < at && shown.find(':') < at) shown.replace(first, at - first, "...");
  }
  return error_at(assignment.origin, fmt::format("{} {} {}.\n  It takes {}.", assignment.name,
                                                 dsp::quote(shown), problem.what(), allowed));
}

std::string_view version() { return CHIRPD_VERSION; }

}  // namespace chirpd::config
