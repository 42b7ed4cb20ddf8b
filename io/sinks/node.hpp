#pragma once

#include <string>
#include <string_view>

#include "dsp/core/settings/setting.hpp"

namespace chirpd::io {

struct NodeSettings {
  std::string name{};  ///< Empty for the host's.
};

/// Whether it can be one level of a NATS subject and of an MQTT topic, as a node's name and a
/// stream's must.
[[nodiscard]] bool is_level_name(std::string_view name);

[[nodiscard]] dsp::Codec<std::string> node_codec();

[[nodiscard]] dsp::Setting node_setting();

/// As it is set, or else the host's name, with `-` for each character that a node's may not have.
[[nodiscard]] std::string node_name(const dsp::Values& values);

}  // namespace chirpd::io
