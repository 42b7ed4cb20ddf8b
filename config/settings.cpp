#include "config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chirpd::config {

SampleFacts SampleFacts::over(const SampleFacts& fallback) const {
  return {format ? format : fallback.format,
          sample_rate_hz ? sample_rate_hz : fallback.sample_rate_hz,
          center_freq_hz ? center_freq_hz : fallback.center_freq_hz,
          channels ? channels : fallback.channels};
}

dsp::Input SampleFacts::input() const {
  if (!format) {
    throw dsp::SettingError("format",
                            fmt::format("is not given, and it is never guessed.\n  It takes {}.",
                                        dsp::kSampleFormatHelp));
  }
  if (!sample_rate_hz) {
    throw dsp::SettingError("sample-rate", "is not given. Set it, as in --sample-rate 2.4M.");
  }
  return {*format, *sample_rate_hz, center_freq_hz.value_or(0), channels.value_or(1)};
}

Error Origins::locate(std::string_view setting, std::string_view problem) const {
  const auto found = by_name.find(setting);
  const Origin origin = found == by_name.end() ? Origin{} : found->second;
  if (section.empty()) return error_at(origin, problem);
  return error_at(origin, fmt::format("{}\n  This is in stream {}.", problem, section));
}

Error Origins::locate(const dsp::SettingError& error) const {
  return locate(error.setting(), error.what());
}

dsp::Search StreamSettings::search(const SampleFacts& facts) const {
  dsp::Input input = facts.input();
  input.swap_iq = swap_iq;
  input.remove_dc = remove_dc;
  return {input, threshold, reporting, ignore, detector};
}

std::vector<SourceSettings> Settings::sources() const {
  std::vector<SourceSettings> result;
  for (const StreamSettings& stream : streams) {
    if (std::ranges::count(result, stream.source.endpoint, &SourceSettings::endpoint) == 0) {
      result.push_back(stream.source);
    }
  }
  return result;
}

}  // namespace chirpd::config
