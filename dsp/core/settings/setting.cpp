#include "dsp/core/settings/setting.hpp"

#include <algorithm>

namespace chirpd::dsp {

bool Setting::belongs_to(std::string_view detector) const {
  return detectors.empty() || std::ranges::count(detectors, detector) > 0;
}

bool Setting::rivals(const Setting& other) const {
  if (group.empty() || group != other.group || name == other.name) return false;
  return detectors.empty() || std::ranges::any_of(detectors, [&](std::string_view detector) {
           return other.belongs_to(detector);
         });
}

SettingList under(Topic topic, Scope scope, SettingList settings) {
  for (Setting& setting : settings) {
    setting.topic = topic;
    setting.scope = scope;
  }
  return settings;
}

SettingList joined(std::initializer_list<SettingList> lists) {
  SettingList all;
  for (const SettingList& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

const Setting* first_difference(std::span<const Setting> settings, const Values& a, const Values& b,
                                const std::function<bool(const Setting&)>& counts) {
  for (const Setting& setting : settings) {
    if ((!counts || counts(setting)) && !setting.value.same(a, b)) return &setting;
  }
  return nullptr;
}

}  // namespace chirpd::dsp
