#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/sources/source.hpp"

namespace chirpd::io {

/// What every radio that chirpd tunes is told, beside its dsp::SampleFacts.
struct RadioSettings {
  std::optional<double> gain_db{};  ///< Empty for automatic.
  double ppm = 0;
  int direct_sampling = 0;  ///< 0 for off, 1 for the I input, 2 for Q.
  bool bias_tee = false;
};

[[nodiscard]] dsp::SettingList radio_settings();

/// Throws dsp::SettingError for what no radio can be asked.
void check_radio(const dsp::Values& values);

/// Throws dsp::SettingError unless it holds.
void require_of_radio(bool holds, const char* setting, const std::string& problem);

[[nodiscard]] std::string describe_radio(const dsp::Values& values);

}  // namespace chirpd::io
