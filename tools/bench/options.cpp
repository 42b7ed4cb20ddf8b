#include "tools/bench/options.hpp"

#include <fmt/core.h>

namespace chirpd::bench {
namespace {

/// A baseline keeps every trial's chirp, and here they take 2 GiB.
constexpr double kMaxBankCells = 1 << 28;

}  // namespace

std::vector<config::Option> Options::descriptions() {
  return {{"points", "N", "The length of a chirp frame, from 256 to 1Mi. Default: 4096."},
          {"rates", "N", "Chirp rates in the bank, up to 16384. Default: 256."},
          {"passes", "N", "Timed passes, of which the median is shown. Default: 15."},
          {"samples", "N",
           "In a pass of chirp, up to 256Mi; never fewer than 32 frames. Default: what keeps the "
           "back end busy for some tens of milliseconds."}};
}

Options::Options(const config::CommandLine& line)
    : bins(config::count_option<int>(line, "points", 256, 1 << 20).value_or(4096)),
      trials(config::count_option<int>(line, "rates", 1, 16384).value_or(256)),
      passes(config::count_option<int>(line, "passes", 1, 1000).value_or(15)),
      samples(config::count_option<int>(line, "samples", 1, 1 << 28).value_or(0)) {
  if (1.0 * bins * trials > kMaxBankCells) {
    throw config::Error(fmt::format("points times rates is {}, and may be at most {}.",
                                    1.0 * bins * trials, kMaxBankCells));
  }
}

}  // namespace chirpd::bench
