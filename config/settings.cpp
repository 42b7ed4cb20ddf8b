// Lays the command line over a stream's section, over the top of the file, over a radar's own
// file, over the defaults.

#include "config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "config/mmwave.hpp"
#include "config/mmwave_json.hpp"
#include "config/settings_file.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::config {
namespace {

using dsp::Setting;
using Layer = std::vector<Assignment>;
using Layers = std::initializer_list<const Layer*>;

/// A setting replaces an inherited one with the same slot.
std::string_view slot(const Setting& setting) {
  return setting.group.empty() ? setting.name : setting.group;
}

bool is_none(const Assignment& given) { return dsp::lower(dsp::trim(given.value)) == "none"; }

/// A path in a settings file starts from that file's folder.
std::string path_from(const Origin& origin, const std::string& path) {
  return std::filesystem::path(origin.file).parent_path() / path;
}

void store(const Setting& setting, const Assignment& given, dsp::Values& values,
           const WaveformReader& read = {}) {
  try {
    setting.value.store(given.value, values, {std::bind_front(path_from, given.origin), read});
  } catch (const dsp::BadValue& problem) {
    throw refusal(given, problem, setting.value.allowed);
  }
}

/// Refuses a value that no detector would take, even where a later layer hides it. The refusal
/// is that of `detector`, if it has the setting.
void check_value(Table table, const Assignment& given, std::string_view detector) {
  std::optional<Error> problem;
  for (const Setting& setting : table) {
    if (setting.name != given.name) continue;
    try {
      dsp::Values scratch;
      return store(setting, given, scratch);
    } catch (const Error& error) {
      if (!problem || setting.belongs_to(detector)) problem = error;
    }
  }
  throw problem.value_or(error_at(given.origin, dsp::quote(given.name) + " is not a setting."));
}

/// The group that both are of, for some detector; empty if there is none.
std::string_view shared_group(Table table, const Assignment& a, const Assignment& b) {
  for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
    const Setting* one = find_setting(table, a.name, kind.name);
    const Setting* other = find_setting(table, b.name, kind.name);
    if (one != nullptr && other != nullptr && one->rivals(*other)) return one->group;
  }
  return {};
}

/// Refuses wrong values, and two values for one slot.
void check_layer(Table table, const Layer& layer) {
  const auto named = std::ranges::find(layer, "detector", &Assignment::name);
  const std::string detector = named != layer.end() ? dsp::lower(dsp::trim(named->value)) : "";
  for (auto now = layer.begin(); now != layer.end(); ++now) {
    check_value(table, *now, detector);
    const auto first = std::find_if(layer.begin(), now, [&](const Assignment& earlier) {
      return earlier.name == now->name || !shared_group(table, earlier, *now).empty();
    });
    if (first == now) continue;
    const std::string where =
        first->origin.file.empty() ? "" : fmt::format(" on line {}", first->origin.line);
    throw error_at(now->origin,
                   first->name == now->name
                       ? fmt::format("{} is already set{}. Set it once.", now->name, where)
                       : fmt::format("{} and {}{} both set the {}. Keep one of them.", now->name,
                                     first->name, where, shared_group(table, *first, *now)));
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
  return given != nullptr && !is_none(*given) ? given : nullptr;
}

std::string_view detector_in(Table table, Layers layers) {
  dsp::Values values;
  if (const Assignment* given = given_in(layers, "detector")) {
    store(*find_setting(table, "detector"), *given, values);
  } else if (radar_config(layers) != nullptr) {
    return kSensorDetector;
  }
  return dsp::detector_of(values).name;
}

/// Refuses a setting that none of `detectors` has, unless it asks for nothing.
void check_owners(Table table, const Layer& layer, const std::vector<std::string_view>& detectors) {
  for (const Assignment& given : layer) {
    const auto has_it = [&](std::string_view detector) {
      return find_setting(table, given.name, detector) != nullptr;
    };
    if (std::ranges::any_of(detectors, has_it) || is_none(given)) continue;
    std::vector<std::string_view> owners;
    for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
      if (has_it(kind.name)) owners.push_back(kind.name);
    }
    throw error_at(
        given.origin,
        fmt::format("{} is not a setting of the {} detector.\n  Remove it, or set detector to {}.",
                    given.name, detectors.front(), dsp::alternatives(owners)));
  }
}

/// `settings`, as a stream's `recorder-config` changes them, if it has one.
Layer with_recorder(Layers layers, Layer settings) {
  const Assignment* given = given_in(layers, "recorder-config");
  if (given == nullptr || is_none(*given)) return settings;
  const std::string path = path_from(given->origin, given->value);
  apply_recorder_config(read_text_file({given->name, path, given->origin}), path, settings);
  return settings;
}

/// What a stream's `radar-config` stands for, if it has one. Unread, it only picks the detector.
Layer sensor_settings(Layers layers, bool read) {
  const Assignment* given = radar_config(layers);
  if (given == nullptr) return read ? with_recorder(layers, {}) : Layer{};
  const Assignment detector{"detector", std::string(kSensorDetector), given->origin};
  if (!read) return {detector};
  const std::string path = path_from(given->origin, given->value);
  Layer settings = with_recorder(
      layers, parse_mmwave_config(read_text_file({given->name, path, given->origin}), path));
  if (given_in({&settings}, "layout") == nullptr && given_in(layers, "layout") == nullptr) {
    throw error_at(
        given->origin,
        fmt::format(
            "radar-config {} has no adcbufCfg line, which gives the order of the samples.\n  Set "
            "layout to dca1000-2lane or dca1000-4lane, and swap-iq if Q comes first.",
            dsp::quote(path)));
  }
  settings.push_back(detector);
  return settings;
}

/// Reads the recordings that waveforms name, each once and within a limit for all.
class Recordings {
 public:
  explicit Recordings(WaveformReader read) : read_(std::move(read)) {}

  /// For a stream whose `waveform` has its place in `origins` by then. Empty if none are read.
  WaveformReader reader(const Origins& origins) {
    if (!read_) return {};
    return [this, &origins](const std::string& path) {
      try {
        return fetch(path);
      } catch (const std::runtime_error& error) {
        throw origins.locate("waveform", "waveform " + dsp::printable(error.what()));
      } catch (const std::bad_alloc&) {
        throw origins.locate("waveform", "waveform needs " + dsp::describe_exhaustion());
      }
    };
  }

 private:
  dsp::RecordedWaveform fetch(const std::string& path) {
    if (!known_.contains(path)) known_.emplace(path, read_(path));
    const dsp::RecordedWaveform& recorded = known_.at(path);
    // Settings and plans are passed by value, so several copies are held before a search is made.
    constexpr std::size_t kCopies = 8;
    const std::size_t bytes = kCopies * recorded.samples.size() * sizeof(recorded.samples[0]);
    if (const auto shortage = dsp::memory_shortage({.host_bytes = bytes}, {}))
      throw std::runtime_error(*shortage + '.');
    samples_ += recorded.samples.size();
    if (samples_ <= kMaxRecordedSamples) return recorded;
    throw std::runtime_error(
        fmt::format("brings the recordings of all streams to {} samples, and they may have {}.",
                    samples_, kMaxRecordedSamples));
  }

  WaveformReader read_;
  std::map<std::string, dsp::RecordedWaveform> known_;
  std::size_t samples_ = 0;
};

/// Later layers win. Settings of other detectors are skipped. Files are read only with
/// `recordings`.
StreamSettings resolve(Table table, const std::string& section, Layers layers,
                       Recordings* recordings) {
  const std::string_view detector = detector_in(table, layers);
  const Layer sensor =
      detector == kSensorDetector ? sensor_settings(layers, recordings != nullptr) : Layer{};
  std::map<std::string_view, std::pair<const Setting*, const Assignment*>> chosen;
  const auto lay = [&](const Layer* layer) {
    for (const Assignment& given : *layer) {
      if (const Setting* setting = find_setting(table, given.name, detector))
        chosen[slot(*setting)] = {setting, &given};
    }
  };
  lay(&sensor);
  std::ranges::for_each(layers, lay);

  StreamSettings stream{{{}, {{}, section}}, section.empty() ? "main" : section};
  const WaveformReader read = recordings != nullptr ? recordings->reader(stream.origins) : nullptr;
  for (const auto& [name, choice] : chosen) {
    const auto& [setting, given] = choice;
    stream.origins.by_name[given->name] = given->origin;
    store(*setting, *given, stream.values, read);
  }
  if (const auto cadence = stream.detector().cadence) {
    stream.values.edit<dsp::SampleFacts>().cadence = cadence(stream.values);
  }
  return stream;
}

void check_durations(const StreamSettings& stream) {
  const auto& least = stream.get<dsp::Reporting>().min_duration_s;
  const auto& most = stream.get<dsp::Reporting>().max_duration_s;
  if (!least || !most || *least <= *most) return;
  throw stream.origins.locate(
      "min-duration",
      fmt::format("min-duration {} is above max-duration {}, so nothing could be reported.",
                  format_quantity(*least, dsp::Unit::seconds),
                  format_quantity(*most, dsp::Unit::seconds)));
}

void check_whole(const StreamSettings& stream) {
  const dsp::DetectorKind& kind = stream.detector();
  const std::string missing = kind.lacking != nullptr ? kind.lacking(stream.values) : "";
  if (missing.empty()) return;
  throw stream.origins.locate("detector", fmt::format("detector {} needs {}.", kind.name, missing));
}

}  // namespace

Error Origins::locate(std::string_view setting, std::string_view problem) const {
  const auto found = by_name.find(setting);
  const Origin origin = found == by_name.end() ? Origin{} : found->second;
  if (section.empty()) return error_at(origin, problem);
  return error_at(origin, fmt::format("{}\n  This is in stream {}.", problem, section));
}

Error Origins::locate(const dsp::SettingError& error) const {
  return locate(error.setting(), error.what());
}

Settings read_settings(const CommandLine& command_line, const WaveformReader& read) {
  const Table table = command_line.table;
  const Layer& flags = command_line.settings;
  check_layer(table, flags);
  const auto path = std::ranges::find(flags, "config", &Assignment::name);
  SettingsFile file;
  if (path != flags.end()) file = parse_settings_file(table, read_text_file(*path), path->value);
  check_layer(table, file.inherited);
  const bool has_sections = !file.sections.empty();
  if (!has_sections) file.sections.emplace_back();

  Settings settings{resolve(table, "", {&file.inherited, &flags}, nullptr), {}};
  std::vector<std::string_view> detectors;
  for (const Section& section : file.sections) {
    check_layer(table, section.settings);
    detectors.push_back(detector_in(table, {&file.inherited, &section.settings, &flags}));
    if (!command_line.takes_detector) continue;
    // A file that is right in itself stays so when the command line picks another detector.
    check_owners(table, has_sections ? section.settings : file.inherited,
                 {detectors.back(), detector_in(table, {&file.inherited, &section.settings})});
  }
  check_owners(table, flags, detectors);

  Recordings recordings(read);
  for (const Section& section : file.sections) {
    const StreamSettings& stream = settings.streams.emplace_back(
        resolve(table, section.name, {&file.inherited, &section.settings, &flags},
                command_line.takes_detector ? &recordings : nullptr));
    check_durations(stream);
    if (command_line.takes_detector) check_whole(stream);
  }
  return settings;
}

}  // namespace chirpd::config
