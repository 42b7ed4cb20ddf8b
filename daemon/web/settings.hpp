#pragma once

#include <string>

#include "dsp/core/settings/setting.hpp"

namespace chirpd::daemon::web {

struct HttpSettings {
  std::string address{};  ///< `HOST:PORT`, or empty for none.
};

[[nodiscard]] dsp::SettingList http_settings();

}  // namespace chirpd::daemon::web
