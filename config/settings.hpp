#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/command_line.hpp"
#include "config/error.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/settings/search_settings.hpp"

namespace chirpd::config {

inline constexpr std::size_t kMaxStreams = 256;
inline constexpr std::size_t kMaxStreamName = 64;
/// Of all streams together, since each holds its own copy.
inline constexpr std::size_t kMaxRecordedSamples = std::size_t{1} << 26;

/// Where each setting of a stream was written, the process-wide ones included.
struct Origins {
  std::map<std::string, Origin, std::less<>> by_name;
  std::string section;  ///< The stream's name, if it has a section.

  /// Puts the file and line of a setting in front of a problem, which should start with its name.
  [[nodiscard]] Error locate(std::string_view setting, std::string_view problem) const;
  [[nodiscard]] Error locate(const dsp::SettingError& error) const;
};

/// Runs `action`, and puts the file and line in front of a setting that it refuses.
template <typename Action>
auto located(const Origins& origins, Action action) {
  try {
    return action();
  } catch (const dsp::SettingError& error) {
    throw origins.locate(error);
  }
}

/// Settings' values, and where they were written.
struct Resolved {
  dsp::Values values;
  Origins origins;

  template <class Part>
  [[nodiscard]] const Part& get() const {
    return values.get<Part>();
  }
};

/// With its source's too.
struct StreamSettings : Resolved {
  std::string name;

  [[nodiscard]] const dsp::SampleFacts& samples() const { return get<dsp::SampleFacts>(); }
  [[nodiscard]] const dsp::DetectorKind& detector() const { return dsp::detector_of(values); }

  /// As dsp::search_of.
  [[nodiscard]] dsp::Search search(const dsp::SampleFacts& facts) const {
    return dsp::search_of(values, facts);
  }
};

/// Its own values are as they stand above the first section.
struct Settings : Resolved {
  std::vector<StreamSettings> streams;  ///< At least one, in the file's order.
};

/// Reads a recording's file. Throws std::runtime_error, with the file's name in it.
using WaveformReader = std::function<dsp::RecordedWaveform(const std::string& path)>;

/// Reads `--config`, if given, and lays the command line over it. Each call reads the file anew.
/// Each recorded `waveform` is read once, however many streams name it. With no `read` it gets its
/// path and no samples, which suits a command that does not search. Throws Error.
[[nodiscard]] Settings read_settings(const CommandLine& command_line,
                                     const WaveformReader& read = {});

}  // namespace chirpd::config
