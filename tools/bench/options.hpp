#pragma once

#include <cstdint>
#include <vector>

#include "config/command_line.hpp"

namespace chirpd::bench {

/// The options of every program that measures speed.
struct Options {
  [[nodiscard]] static std::vector<config::Option> descriptions();
  /// Throws config::Error.
  explicit Options(const config::CommandLine& line);

  int bins;
  int trials;
  int passes;
  std::int64_t samples{};  ///< In a pass of `chirp`; 0 suits the back end.
};

}  // namespace chirpd::bench
