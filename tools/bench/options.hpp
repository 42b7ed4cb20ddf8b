#pragma once

#include <vector>

#include "config/command_line.hpp"

namespace chirpd::bench {

/// The options that every benchmark program takes.
struct Options {
  [[nodiscard]] static std::vector<config::Option> descriptions();
  /// Throws config::Error.
  explicit Options(const config::CommandLine& line);

  int bins;
  int trials;
  int passes;
};

}  // namespace chirpd::bench
