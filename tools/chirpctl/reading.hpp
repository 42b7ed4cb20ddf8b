#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "config/command_line.hpp"
#include "dsp/detectors/pulse/search.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::chirpctl {

/// The options that say how a recording is read, and are no settings since a daemon reads none.
struct Reading {
  Reading() = default;
  /// Throws config::Error.
  explicit Reading(const config::CommandLine& line);

  std::optional<io::Timestamp> start_time;
  std::optional<std::size_t> coarse_channel;  ///< Empty for each in turn.
  std::vector<io::Tuning> tunings;
  int threads = 1;                  ///< That turn coarse channels into power spectra.
  std::optional<dsp::Width> start;  ///< These two are only scan's.
  std::optional<dsp::Width> length;
};

[[nodiscard]] std::vector<config::Option> with_reading_options(std::vector<config::Option> others);

}  // namespace chirpd::chirpctl
