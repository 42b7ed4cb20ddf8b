#include "config/table.hpp"

#include <algorithm>
#include <array>

#include "config/mmwave.hpp"
#include "config/mmwave_json.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "dsp/core/settings/search_settings.hpp"

namespace chirpd::config {
namespace {

/// By dsp::Topic. Each detector has its own.
constexpr auto kTitles = std::to_array<std::string_view>(
    {"Settings file", "Source", "Samples", "Events and control", "Journal, snippets and monitoring",
     "Access", "Back end", "Search", "", "Reports"});

struct SettingsPath {
  std::string path{};
};

dsp::SettingList file_settings() {
  return under(
      dsp::Topic::file, dsp::Scope::process,
      {
          {"config", "FILE", "A file of settings. The command line beats it.",
           stored_in(&SettingsPath::path, dsp::codecs::text_up_to(dsp::codecs::kMaxPathBytes))},
      });
}

}  // namespace

dsp::SettingList make_table(const dsp::SettingList& others) {
  dsp::SettingList table =
      dsp::joined({file_settings(), dsp::backend_settings(), dsp::search_settings(), others});
  const dsp::Setting sensor = radar_config_setting();
  const auto first_own = std::ranges::find_if(table, [&](const dsp::Setting& setting) {
    return setting.topic == sensor.topic && setting.detectors == sensor.detectors;
  });
  table.insert(first_own, {sensor, recorder_config_setting()});
  std::ranges::stable_sort(table, {}, &dsp::Setting::topic);
  return table;
}

const dsp::Setting* find_setting(Table table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &dsp::Setting::name);
  return found == table.end() ? nullptr : &*found;
}

const dsp::Setting* find_setting(Table table, std::string_view name, std::string_view detector) {
  const auto found = std::ranges::find_if(table, [&](const dsp::Setting& setting) {
    return setting.name == name && setting.belongs_to(detector);
  });
  return found == table.end() ? nullptr : &*found;
}

std::vector<dsp::Topic> all_topics() {
  std::vector<dsp::Topic> topics(kTitles.size());
  for (std::size_t i = 0; i < topics.size(); ++i) topics[i] = static_cast<dsp::Topic>(i);
  return topics;
}

std::string_view title(const dsp::Setting& setting) {
  if (setting.topic == dsp::Topic::detector)
    return dsp::find_detector(setting.detectors.front())->title;
  return kTitles.at(static_cast<std::size_t>(setting.topic));
}

}  // namespace chirpd::config
