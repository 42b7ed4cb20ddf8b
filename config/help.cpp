#include "config/help.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dsp/core/settings/text.hpp"

namespace chirpd::config {
namespace {

constexpr std::size_t kWidth = 80;
constexpr std::size_t kHelpColumn = 28;

/// Continues `line` with the words of `text`, each line of which starts at column `indent`.
std::string wrap(std::string line, std::string_view text, std::size_t indent) {
  std::string done;
  if (line.size() + 2 > indent && !line.empty()) done = std::exchange(line, "") + '\n';
  line.resize(indent, ' ');
  for (const std::string_view word : dsp::split(text, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > kWidth) {
      done += std::exchange(line, std::string(indent, ' ')) + '\n';
    }
    if (line.size() > indent) line += ' ';
    line += word;
  }
  return done + line + '\n';
}

std::string entry(std::string_view name, std::string_view value_name, std::string_view help) {
  return wrap(fmt::format("  --{}{}{}", name, value_name.empty() ? "" : " ", value_name), help,
              kHelpColumn);
}

std::string paragraphs(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    result += line.starts_with(' ') ? std::string(line) + '\n' : wrap("", line, 0);
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  return result;
}

}  // namespace

std::string meaning(Table table, const dsp::Setting& setting) {
  std::vector<std::string_view> rivals;
  for (const dsp::Setting& other : table) {
    if (setting.rivals(other)) rivals.push_back(other.name);
  }
  if (rivals.empty()) return setting.help;
  return fmt::format("{} In place of {}.", setting.help, dsp::alternatives(rivals));
}

std::string shown_default(const dsp::Setting& setting, std::string_view mark) {
  if (!setting.unset.empty()) return std::string(setting.unset);
  return setting.value.preset.empty() ? "none"
                                      : fmt::format("{0}{1}{0}", mark, setting.value.preset);
}

bool takes(const Command& command, const dsp::Setting& setting) {
  const bool of_its_detector = setting.topic == dsp::Topic::detector &&
                               std::ranges::count(command.detectors, setting.detectors.front()) > 0;
  return of_its_detector || std::ranges::count(command.topics, setting.topic) > 0 ||
         std::ranges::count(command.settings, setting.name) > 0;
}

std::string help_text(Table table, const Command& command) {
  std::string text = fmt::format("Usage: {} {}\n\n{}\nOptions:\n", command.name, command.usage,
                                 paragraphs(command.about));
  for (const Option& option : command.options) {
    text += entry(option.name, option.value_name, option.help);
  }
  text += entry("help", "", "Show this text.");
  text += entry("version", "", "Show the release.");
  std::string_view heading;
  for (const dsp::Setting& setting : table) {
    if (!takes(command, setting)) continue;
    if (heading != title(setting)) text += fmt::format("\n{}:\n", title(setting));
    heading = title(setting);
    text += entry(setting.name, setting.value_name,
                  fmt::format("{} Takes {}. Default: {}.", meaning(table, setting),
                              setting.value.allowed, shown_default(setting, "")));
  }
  return text;
}

}  // namespace chirpd::config
