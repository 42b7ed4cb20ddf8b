#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/command_line.hpp"

namespace chirpd::config {

inline constexpr std::string_view kSensorDetector = "range-doppler";

/// `radar-config`, which stands for the settings below.
[[nodiscard]] dsp::Setting radar_config_setting();

/// The settings that describe a DCA1000's capture of a TI mmWave sensor, from the commands that the
/// sensor was sent, or from mmWave Studio's JSON. Each has the line that it follows from. With no
/// `adcbufCfg` there is no `layout`. `path` is only for origins and messages. Throws Error.
[[nodiscard]] std::vector<Assignment> parse_mmwave_config(std::string_view text,
                                                          const std::string& path);

}  // namespace chirpd::config
