#pragma once

#include <cstdint>
#include <string>

#include "dsp/core/settings/setting.hpp"

namespace chirpd::io {

struct SnippetSettings {
  std::string path{};  ///< Empty for none.
  std::uint64_t limit_bytes = std::uint64_t{1} << 30;
};

[[nodiscard]] dsp::SettingList snippet_settings();

}  // namespace chirpd::io
