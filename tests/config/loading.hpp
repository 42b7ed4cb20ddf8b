#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "daemon/settings.hpp"
#include "tests/scratch_folder.hpp"

namespace chirpd::test {

using Words = std::vector<std::string>;

inline constexpr dsp::SampleFacts kAnySamples{dsp::SampleFormat{}, 1};

/// Settings as the daemon would load them.
inline config::Settings load(const Words& flags) {
  const config::Command command{"chirpd", "[settings]", "", {}, config::all_topics()};
  return daemon::load_settings(
      config::parse_command_line(daemon::settings_table(), command, flags));
}

/// The same, with a file named site.conf.
inline config::Settings load_file(std::string_view text, Words flags = {}) {
  const ScratchFolder folder;
  flags.push_back("--config=" + folder.write("site.conf", text));
  return load(flags);
}

/// Whether `action` throws a config::Error that has each of `phrases` in it.
template <typename Action>
testing::AssertionResult refused(const Action& action, const Words& phrases) {
  try {
    static_cast<void>(action());
  } catch (const config::Error& error) {
    for (const std::string& phrase : phrases) {
      if (std::string_view(error.what()).find(phrase) == std::string_view::npos) {
        return testing::AssertionFailure() << "no '" << phrase << "' in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "accepted; expected: " << testing::PrintToString(phrases);
}

}  // namespace chirpd::test
