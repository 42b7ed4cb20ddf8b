// Lays the command line over a stream's section, over the top of the file, over the defaults.
#include <fmt/core.h>

#include <algorithm>

#include "config/settings.hpp"
#include "config/settings_file.hpp"
#include "config/table.hpp"
#include "config/text.hpp"
#include "config/values.hpp"

namespace chirpd::config {
namespace {

using Layer = std::vector<Assignment>;

/// A setting replaces an inherited one with the same slot.
std::string_view slot(const Setting& setting) {
  return setting.group.empty() ? setting.name : setting.group;
}

void store(const Setting& setting, const Assignment& assignment, Draft& draft) {
  try {
    setting.reader.store(assignment.value, draft);
  } catch (const BadValue& problem) {
    throw refusal(assignment, problem, setting.reader.allowed);
  }
}

/// Refuses a wrong value even where a later layer hides it, and two values for one slot.
void check_layer(const Layer& layer) {
  std::map<std::string_view, const Assignment*> taken;
  Draft scratch;
  for (const Assignment& now : layer) {
    const Setting* setting = find_setting(now.name);
    if (setting == nullptr) throw error_at(now.origin, quote(now.name) + " is not a setting.");
    store(*setting, now, scratch);
    const auto [entry, fresh] = taken.emplace(slot(*setting), &now);
    if (fresh) continue;
    const Assignment& first = *entry->second;
    const std::string where =
        first.origin.file.empty() ? "" : fmt::format(" on line {}", first.origin.line);
    throw error_at(now.origin,
                   first.name == now.name
                       ? fmt::format("{} is already set{}. Set it once.", now.name, where)
                       : fmt::format("{} and {}{} both set the {}. Keep one of them.", now.name,
                                     first.name, where, setting->group));
  }
}

/// Later layers win.
Draft resolve(const std::string& section, std::initializer_list<const Layer*> layers) {
  std::map<std::string_view, const Assignment*> chosen;
  for (const Layer* layer : layers) {
    for (const Assignment& given : *layer) chosen[slot(*find_setting(given.name))] = &given;
  }
  Draft draft;
  draft.stream.name = section.empty() ? "main" : section;
  draft.stream.origins.section = section;
  for (const Setting& setting : table()) {
    const auto found = chosen.find(slot(setting));
    if (found == chosen.end()) {
      if (!setting.preset.empty()) setting.reader.store(setting.preset, draft);
    } else if (const Assignment& given = *found->second; given.name == setting.name) {
      store(setting, given, draft);
      draft.stream.origins.by_name[given.name] = given.origin;
      if (setting.scope == Scope::process) draft.process.origins.by_name[given.name] = given.origin;
    }
  }
  SourceSettings& source = draft.stream.source;
  source.when_full =
      draft.when_full.value_or(source.socket == Socket::pull ? WhenFull::wait : WhenFull::drop);
  return draft;
}

void check_durations(const StreamSettings& stream) {
  const auto& least = stream.reporting.min_duration_s;
  const auto& most = stream.reporting.max_duration_s;
  if (least && most && *least > *most) {
    throw stream.origins.locate(
        "min-duration",
        fmt::format("min-duration {} is above max-duration {}, so nothing could be reported.",
                    format_quantity(*least, Unit::seconds), format_quantity(*most, Unit::seconds)));
  }
}

std::string_view endpoint_name(const SourceSettings& source) {
  return source.bind ? "listen" : "input";
}

/// The first setting in which two sources differ; empty if there is none.
std::string_view difference(const SourceSettings& a, const SourceSettings& b) {
  if (a.bind != b.bind) return endpoint_name(b);
  if (a.socket != b.socket) return "socket";
  if (a.framing != b.framing) return "framing";
  if (a.key != b.key) return "key";
  if (a.clock != b.clock) return "clock";
  if (a.samples.format != b.samples.format) return "format";
  if (a.samples.sample_rate_hz != b.samples.sample_rate_hz) return "sample-rate";
  if (a.samples.center_freq_hz != b.samples.center_freq_hz) return "center-freq";
  if (a.samples.channels != b.samples.channels) return "channels";
  if (a.buffer_bytes != b.buffer_bytes) return "buffer";
  if (a.max_message_bytes != b.max_message_bytes) return "max-message";
  if (a.when_full != b.when_full) return "when-full";
  if (a.stall_timeout_s != b.stall_timeout_s) return "stall-timeout";
  return {};
}

void check_shared_source(const StreamSettings& first, const StreamSettings& second) {
  if (first.source.endpoint != second.source.endpoint) return;
  const std::string_view name = difference(first.source, second.source);
  if (name.empty()) return;
  const Origins& origins = second.origins.by_name.contains(name) ? second.origins : first.origins;
  throw origins.locate(
      name, fmt::format("{} differs between streams {} and {}, which share the source {}.\n  Set "
                        "it above the first section, or give each stream an endpoint of its own.",
                        name, first.name, second.name, printable(first.source.endpoint)));
}

void check_sockets(const Settings& settings) {
  using Named = std::pair<std::string_view, std::string_view>;
  const auto check_apart = [](const Origins& origins, Named a, Named b) {
    if (a.second != b.second) return;
    if (!origins.by_name.contains(a.first)) std::swap(a, b);
    throw origins.locate(a.first, fmt::format("{} and {} are both {}. Each needs its own endpoint.",
                                              a.first, b.first, printable(a.second)));
  };
  const Named publish{"publish", settings.publish};
  const Named control{"control", settings.control};
  check_apart(settings.origins, publish, control);
  for (auto stream = settings.streams.begin(); stream != settings.streams.end(); ++stream) {
    const Named source{endpoint_name(stream->source), stream->source.endpoint};
    check_apart(stream->origins, source, publish);
    check_apart(stream->origins, source, control);
    for (auto earlier = settings.streams.begin(); earlier != stream; ++earlier) {
      check_shared_source(*earlier, *stream);
    }
  }
}

}  // namespace

Settings load_settings(const CommandLine& command_line) {
  const Layer& flags = command_line.settings;
  check_layer(flags);
  const auto path = std::ranges::find(flags, "config", &Assignment::name);
  SettingsFile file = path == flags.end() ? SettingsFile{} : read_settings_file(path->value);
  check_layer(file.inherited);
  if (file.sections.empty()) file.sections.emplace_back();

  Settings settings = resolve("", {&file.inherited, &flags}).process;
  for (const Section& section : file.sections) {
    check_layer(section.settings);
    settings.streams.push_back(
        resolve(section.name, {&file.inherited, &section.settings, &flags}).stream);
    check_durations(settings.streams.back());
  }
  if (command_line.opens_sources) check_sockets(settings);
  return settings;
}

}  // namespace chirpd::config
