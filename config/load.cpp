// Lays the command line over a stream's section, over the top of the file, over a radar's own
// file, over the defaults.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "config/consistency.hpp"
#include "config/mmwave.hpp"
#include "config/names.hpp"
#include "config/radio.hpp"
#include "config/settings.hpp"
#include "config/settings_file.hpp"
#include "config/table.hpp"
#include "config/text.hpp"
#include "config/values.hpp"
#include "dsp/core/memory.hpp"

namespace chirpd::config {
namespace {

using Layer = std::vector<Assignment>;
using Layers = std::initializer_list<const Layer*>;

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
  for (auto now = layer.begin(); now != layer.end(); ++now) {
    const Setting* setting = find_setting(now->name);
    if (setting == nullptr) throw error_at(now->origin, quote(now->name) + " is not a setting.");
    Draft scratch;
    if (!setting->detectors.empty()) {
      find_setting("detector")->reader.store(setting->detectors.front(), scratch);
    }
    store(*setting, *now, scratch);
    const auto first = std::find_if(layer.begin(), now, [&](const Assignment& earlier) {
      return earlier.name == now->name || setting->rivals(*find_setting(earlier.name));
    });
    if (first == now) continue;
    const std::string where =
        first->origin.file.empty() ? "" : fmt::format(" on line {}", first->origin.line);
    throw error_at(now->origin,
                   first->name == now->name
                       ? fmt::format("{} is already set{}. Set it once.", now->name, where)
                       : fmt::format("{} and {}{} both set the {}. Keep one of them.", now->name,
                                     first->name, where, setting->group));
  }
}

/// The strongest assignment of a setting, or null.
const Assignment* given_in(Layers layers, std::string_view name) {
  const Assignment* strongest = nullptr;
  for (const Layer* layer : layers) {
    const auto given = std::ranges::find(*layer, name, &Assignment::name);
    if (given != layer->end()) strongest = &*given;
  }
  return strongest;
}

const Assignment* radar_config(Layers layers) {
  const Assignment* given = given_in(layers, "radar-config");
  return given != nullptr && lower(trim(given->value)) != "none" ? given : nullptr;
}

std::string_view detector_of(Layers layers) {
  const Assignment* given = given_in(layers, "detector");
  if (given == nullptr) return radar_config(layers) != nullptr ? kRangeDoppler : kChirp;
  Draft draft;
  store(*find_setting("detector"), *given, draft);
  return name_of(draft.stream.detector);
}

/// Refuses a setting that none of `detectors` has, unless it asks for nothing.
void check_owners(const Layer& layer, const std::vector<std::string_view>& detectors) {
  for (const Assignment& given : layer) {
    const Setting& setting = *find_setting(given.name);
    const auto has_it = [&](std::string_view detector) { return setting.belongs_to(detector); };
    if (std::ranges::any_of(detectors, has_it) || lower(trim(given.value)) == "none") continue;
    throw error_at(
        given.origin,
        fmt::format("{} is not a setting of the {} detector.\n  Remove it, or set detector to {}.",
                    given.name, detectors.front(), alternatives(setting.detectors)));
  }
}

/// A path in a settings file starts from that file's folder.
std::string path_from(const Origin& origin, const std::string& path) {
  return std::filesystem::path(origin.file).parent_path() / path;
}

/// What a stream's `radar-config` stands for, if it has one. Unread, it only picks the detector.
Layer sensor_settings(Layers layers, bool read) {
  const Assignment* given = radar_config(layers);
  if (given == nullptr) return {};
  const Assignment detector{"detector", std::string(kRangeDoppler), given->origin};
  if (!read) return {detector};
  const std::string path = path_from(given->origin, given->value);
  Layer settings = parse_mmwave_config(read_text_file({given->name, path, given->origin}), path);
  if (given_in({&settings}, "layout") == nullptr && given_in(layers, "layout") == nullptr) {
    throw error_at(
        given->origin,
        fmt::format(
            "radar-config {} has no adcbufCfg line, which gives the order of the samples.\n  Set "
            "layout to dca1000-2lane or dca1000-4lane, and swap-iq if Q comes first.",
            quote(path)));
  }
  settings.push_back(detector);
  return settings;
}

/// Null unless the stream's waveform is a recording.
dsp::RecordedWaveform* recorded_waveform(StreamSettings& stream) {
  std::optional<dsp::Waveform>* waveform = nullptr;
  if (auto* pulse = std::get_if<dsp::PulseSearch>(&stream.detector)) waveform = &pulse->waveform;
  if (auto* radar = std::get_if<dsp::RangeDopplerSearch>(&stream.detector)) {
    waveform = &radar->waveform;
  }
  return waveform != nullptr && *waveform ? std::get_if<dsp::RecordedWaveform>(&**waveform)
                                          : nullptr;
}

void settle_paths(Draft& draft) {
  const auto settle = [&](std::string_view name, std::string& path) {
    if (!path.empty()) path = path_from(draft.stream.origins.by_name.find(name)->second, path);
  };
  if (dsp::RecordedWaveform* recorded = recorded_waveform(draft.stream)) {
    settle("waveform", recorded->name);
  }
  settle("journal", draft.process.service.journal);
  settle("snippets", draft.process.service.snippets);
  settle("secret-key", draft.process.access.secret_key);
  settle("allowed-keys", draft.process.access.allowed_keys);
  settle("http-keys", draft.process.access.http_keys);
  settle("server-key", draft.stream.source.server_key);
}

/// Later layers win. Settings of other detectors are skipped.
Draft resolve(const std::string& section, Layers layers, bool read_sensor = false) {
  const std::string_view detector = detector_of(layers);
  std::map<std::string_view, const Assignment*> chosen;
  const Layer sensor = detector == kRangeDoppler ? sensor_settings(layers, read_sensor) : Layer{};
  for (const Assignment& given : sensor) chosen[slot(*find_setting(given.name))] = &given;
  for (const Layer* layer : layers) {
    for (const Assignment& given : *layer) {
      const Setting& setting = *find_setting(given.name);
      if (setting.belongs_to(detector)) chosen[slot(setting)] = &given;
    }
  }
  Draft draft;
  draft.stream.name = section.empty() ? "main" : section;
  draft.stream.origins.section = section;
  for (const Setting& setting : table()) {
    if (!setting.belongs_to(detector)) continue;
    const auto found = chosen.find(slot(setting));
    if (found == chosen.end()) {
      if (!setting.preset.empty()) setting.reader.store(setting.preset, draft);
    } else if (const Assignment& given = *found->second; given.name == setting.name) {
      store(setting, given, draft);
      draft.stream.origins.by_name[given.name] = given.origin;
      if (setting.scope == Scope::process || setting.topic == Topic::backend)
        draft.process.origins.by_name[given.name] = given.origin;
    }
  }
  settle_paths(draft);
  SourceSettings& source = draft.stream.source;
  if (const auto* radar = std::get_if<dsp::RangeDopplerSearch>(&draft.stream.detector)) {
    source.radar = {radar->pulses, radar->pulse_samples, radar->pulse_period_s, radar->frame_s()};
  }
  const bool can_wait = source.socket == Socket::pull && !is_radio(source);
  source.when_full = draft.when_full.value_or(can_wait ? WhenFull::wait : WhenFull::drop);
  return draft;
}

/// A radar's samples were taken when they were, whatever else searches them.
void share_radar_timing(std::vector<StreamSettings>& streams) {
  for (StreamSettings& stream : streams) {
    for (const StreamSettings& other : streams) {
      if (stream.source.radar) break;
      if (other.source.endpoint == stream.source.endpoint) stream.source.radar = other.source.radar;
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
  const bool has_sections = !file.sections.empty();
  if (!has_sections) file.sections.emplace_back();

  Settings settings = resolve("", {&file.inherited, &flags}).process;
  std::vector<std::string_view> detectors;
  const bool whole = command_line.takes_detector;
  for (const Section& section : file.sections) {
    check_layer(section.settings);
    const Layers layers{&file.inherited, &section.settings, &flags};
    detectors.push_back(detector_of(layers));
    if (whole) {
      // A file that is right in itself stays so when the command line picks another detector.
      check_owners(has_sections ? section.settings : file.inherited,
                   {detectors.back(), detector_of({&file.inherited, &section.settings})});
    }
    settings.streams.push_back(resolve(section.name, layers, whole).stream);
  }
  check_owners(flags, detectors);
  for (const StreamSettings& stream : settings.streams) {
    check_durations(stream);
    if (whole) check_radar(stream);
  }
  if (command_line.opens_sources) {
    settle_radios(settings.streams);
    check_sockets(settings);
  }
  share_radar_timing(settings.streams);
  return settings;
}

Settings load_settings(const CommandLine& command_line, const WaveformReader& read) {
  Settings settings = load_settings(command_line);
  std::map<std::string, const dsp::RecordedWaveform*> known;
  std::size_t samples = 0;
  for (StreamSettings& stream : settings.streams) {
    dsp::RecordedWaveform* recorded = recorded_waveform(stream);
    if (recorded == nullptr) continue;
    const auto [first, fresh] = known.emplace(recorded->name, recorded);
    try {
      *recorded = fresh ? read(first->first) : *first->second;
    } catch (const std::runtime_error& error) {
      throw stream.origins.locate("waveform", "waveform " + printable(error.what()));
    } catch (const std::bad_alloc&) {
      throw stream.origins.locate("waveform", "waveform needs " + dsp::describe_exhaustion());
    }
    samples += recorded->samples.size();
    // Settings and plans are passed by value, so several copies are held before a search is made.
    constexpr std::size_t kCopies = 8;
    const std::size_t bytes = kCopies * recorded->samples.size() * sizeof(recorded->samples[0]);
    if (const auto shortage = dsp::memory_shortage({.host_bytes = bytes}, {})) {
      throw stream.origins.locate("waveform", fmt::format("waveform {}.", *shortage));
    }
    if (samples <= kMaxRecordedSamples) continue;
    throw stream.origins.locate(
        "waveform",
        fmt::format(
            "waveform brings the recordings of all streams to {} samples, and they may have {}.",
            samples, kMaxRecordedSamples));
  }
  return settings;
}

}  // namespace chirpd::config
