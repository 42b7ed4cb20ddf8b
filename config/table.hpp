#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "dsp/core/settings/setting.hpp"

namespace chirpd::config {

/// Every setting that a program knows, in the order of `--help`.
using Table = std::span<const dsp::Setting>;

/// Puts the settings of searches, and of the settings file itself, together with `others`.
[[nodiscard]] dsp::SettingList make_table(const dsp::SettingList& others);

/// Null if there is none. Two detectors may each have a setting of one name.
[[nodiscard]] const dsp::Setting* find_setting(Table table, std::string_view name);
[[nodiscard]] const dsp::Setting* find_setting(Table table, std::string_view name,
                                               std::string_view detector);

/// Every topic, as the daemon takes them.
[[nodiscard]] std::vector<dsp::Topic> all_topics();

/// The heading that a setting stands under.
[[nodiscard]] std::string_view title(const dsp::Setting& setting);

}  // namespace chirpd::config
