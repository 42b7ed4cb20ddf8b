#include "config/settings_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/settings.hpp"
#include "config/table.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::config {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_quote(char c) { return c == '"' || c == '\''; }

std::string_view without_comment(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool mark = text[i] == '#' || text[i] == ';';
    if (mark && dsp::ends_in_blank(text.substr(0, i))) return dsp::trim(text.substr(0, i));
  }
  return dsp::trim(text);
}

std::string_view without_quotes(std::string_view text) {
  const bool quoted = text.size() >= 2 && is_quote(text.front()) && text.back() == text.front();
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// `text` is all that follows the `=`. Quotes keep blanks and comment marks, and have no escapes.
std::string parse_value(const dsp::Setting& setting, std::string_view text, const Origin& origin) {
  const std::string_view name = setting.name;
  const std::string_view start = dsp::trim(text);
  if (start.empty() || !is_quote(start.front())) {
    const std::string_view value = without_comment(text);
    if (value.empty()) {
      throw error_at(origin,
                     fmt::format("{} has no value.\n  It takes {}.", name, setting.value.allowed));
    }
    return std::string(value);
  }
  const std::size_t close = start.find(start.front(), 1);
  if (close == npos) throw error_at(origin, fmt::format("{} has no closing quote.", name));
  const std::string_view rest = dsp::trim(start.substr(close + 1));
  if (!rest.empty() && rest.front() != '#' && rest.front() != ';') {
    throw error_at(origin, fmt::format("{} has {} after its closing quote. Quote the whole value.",
                                       name, dsp::quote(rest)));
  }
  return std::string(start.substr(1, close - 1));
}

const dsp::Setting& look_up(Table table, std::string_view written, const Origin& origin) {
  std::string name = dsp::lower(written);
  std::ranges::replace(name, '_', '-');
  if (const dsp::Setting* setting = find_setting(table, name)) return *setting;
  std::vector<std::string_view> names;
  for (const dsp::Setting& setting : table) names.push_back(setting.name);
  const auto guess = dsp::nearest(name, names);
  throw error_at(origin, fmt::format("{} is not a setting. {}", dsp::quote(written),
                                     guess ? fmt::format("The nearest is {}.", *guess)
                                           : "chirpd --help lists them."));
}

void add_setting(Table table, std::string_view line, const Origin& origin, SettingsFile& file) {
  const std::size_t mark = without_comment(line).find_first_of("=:");
  if (mark == npos) {
    throw error_at(origin, fmt::format("{} is not NAME = VALUE, [stream.NAME] or a # comment.",
                                       dsp::quote(line)));
  }
  const dsp::Setting& setting =
      look_up(table, without_quotes(dsp::trim(line.substr(0, mark))), origin);
  if (setting.topic == dsp::Topic::file) {
    throw error_at(origin, fmt::format("{} works only on the command line.", setting.name));
  }
  if (setting.scope == dsp::Scope::process && !file.sections.empty()) {
    throw error_at(origin, fmt::format("{} holds for every stream. Put it above the first section.",
                                       setting.name));
  }
  auto& settings = file.sections.empty() ? file.inherited : file.sections.back().settings;
  settings.push_back(
      {std::string(setting.name), parse_value(setting, line.substr(mark + 1), origin), origin});
}

bool is_stream_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxStreamName &&
         dsp::lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == npos;
}

void add_section(std::string_view line, const Origin& origin, SettingsFile& file) {
  line = without_comment(line);
  const auto parts = dsp::split(line.substr(1, line.size() - 2), '.');
  if (!line.ends_with(']') || parts.size() != 2 || dsp::lower(parts[0]) != "stream" ||
      !is_stream_name(without_quotes(parts[1]))) {
    throw error_at(origin, fmt::format("{} is not a section.\n  Write [stream.NAME], with a NAME "
                                       "of up to {} letters, digits, _ and -.",
                                       dsp::quote(line), kMaxStreamName));
  }
  const std::string name(without_quotes(parts[1]));
  for (const Section& other : file.sections) {
    if (dsp::lower(other.name) == dsp::lower(name)) {
      throw error_at(origin, fmt::format("stream {} already has a section, on line {}.", name,
                                         other.origin.line));
    }
  }
  if (file.sections.size() == kMaxStreams) {
    throw error_at(origin, fmt::format("a daemon runs at most {} streams.", kMaxStreams));
  }
  file.sections.push_back({name, origin, {}});
}

}  // namespace

SettingsFile parse_settings_file(Table table, std::string_view text, const std::string& path) {
  SettingsFile file;
  for_each_line(text, path, [&](std::string_view line, const Origin& origin) {
    if (line.front() == '[') {
      add_section(line, origin, file);
    } else if (line.front() != '#' && line.front() != ';') {
      add_setting(table, line, origin, file);
    }
  });
  return file;
}

}  // namespace chirpd::config
