#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"
#include "config/table.hpp"
#include "dsp/core/settings/bounds.hpp"

namespace chirpd::config {

/// An option of one command that is no setting, such as `--check`.
struct Option {
  std::string name;
  std::string value_name;  ///< Empty for a switch.
  std::string help;
};

/// What a command accepts. `--help` and `--version` are always added.
struct Command {
  std::string name;   ///< As typed, such as `chirpctl scan`.
  std::string usage;  ///< What follows the name, such as `FILE [settings]`.
  std::string about;  ///< Wrapped in the help. Lines that start with a space stay as they are.
  std::vector<Option> options{};
  std::vector<dsp::Topic> topics{};
  std::vector<std::string> settings{};        ///< Single settings, beyond those of `topics`.
  std::size_t operands = 0;                   ///< How many bare words it needs.
  std::vector<std::string_view> detectors{};  ///< Whose settings it takes, beyond `topics`.
};

/// One setting as it was written, under its name in the table.
struct Assignment {
  std::string name;
  std::string value;
  Origin origin{};
};

struct CommandLine {
  Table table;

  /// The text that `--help` or `--version` asked for. Print it to stdout and exit with 0.
  std::optional<std::string> reply;
  std::vector<std::string> operands;
  std::map<std::string, std::string, std::less<>> options;  ///< A switch's value is empty.
  std::vector<Assignment> settings;
  bool opens_sources = false;  ///< If so, endpoints that clash are refused.
  /// If not, the file need not describe whole searches: the daemon's flags may complete them.
  bool takes_detector = true;

  [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
  [[nodiscard]] std::optional<std::string> value(std::string_view option) const;
  /// Whether the setting is given as a flag.
  [[nodiscard]] bool sets(std::string_view setting) const;
};

/// Sorts the words after the command's name. Settings' values are left to load_settings().
/// Throws Error.
[[nodiscard]] CommandLine parse_command_line(Table table, const Command& command,
                                             std::span<const std::string> args);

/// The Error for a refused value: where, which setting, what is wrong and what would work.
[[nodiscard]] Error refusal(const Assignment& assignment, const dsp::BadValue& problem,
                            std::string_view allowed);

/// What `parse` makes of a command's own option, if it was given. Its dsp::BadValue becomes an
/// Error.
template <class Parse>
auto parsed_option(const CommandLine& line, const std::string& name, std::string_view allowed,
                   const Parse& parse) {
  const auto text = line.value(name);
  try {
    return text ? std::optional(parse(*text)) : std::nullopt;
  } catch (const dsp::BadValue& problem) {
    throw refusal({name, *text}, problem, allowed);
  }
}

[[nodiscard]] inline std::optional<double> number_option(const CommandLine& line,
                                                         const std::string& name,
                                                         const dsp::Bounds& bounds) {
  return parsed_option(line, name, bounds.describe(),
                       [&](std::string_view text) { return bounds.parse(text); });
}

template <class Whole>
[[nodiscard]] std::optional<Whole> count_option(const CommandLine& line, const std::string& name,
                                                double least, double most) {
  const auto count = number_option(line, name, {dsp::Unit::count, least, most});
  return count ? std::optional(static_cast<Whole>(*count)) : std::nullopt;
}

/// The release, such as `0.1.0`.
[[nodiscard]] std::string_view version();

}  // namespace chirpd::config
