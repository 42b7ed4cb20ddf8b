#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/command_line.hpp"
#include "tools/chirpctl/plot/chart.hpp"
#include "tools/chirpctl/reading.hpp"

namespace chirpd::chirpctl::plot {

/// The options of chirpctl plot that are not settings.
struct Request {
  [[nodiscard]] static std::vector<config::Option> descriptions();
  /// Throws config::Error.
  explicit Request(const config::CommandLine& line);

  std::string recording;
  Reading reading;
  std::string output;
  int width = 1400;
  int height = 850;
  std::optional<double> from_s;
  std::optional<double> to_s;
  std::optional<std::int64_t> frame;
  std::optional<Interval> band_hz;
  std::optional<Interval> levels_dbfs;
  std::optional<int> bins;
  bool search = true;
  bool one_event = false;
  bool occupancy = false;
  bool above = false;
  std::optional<std::uint64_t> track;  ///< Of that event. Empty for the strongest.
  std::optional<std::string> title;
  std::optional<std::string> font;
};

}  // namespace chirpd::chirpctl::plot
