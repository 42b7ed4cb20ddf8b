#include "config/settings.hpp"

#include <fmt/core.h>

namespace chirpd::config {

Error Origins::locate(std::string_view setting, std::string_view problem) const {
  const auto found = by_name.find(setting);
  const Origin origin = found == by_name.end() ? Origin{} : found->second;
  if (section.empty()) return error_at(origin, problem);
  return error_at(origin, fmt::format("{}\n  This is in stream {}.", problem, section));
}

Error Origins::locate(const dsp::SettingError& error) const {
  return locate(error.setting(), error.what());
}

}  // namespace chirpd::config
