#include "tools/bench/options.hpp"

#include <fmt/core.h>

#include <cmath>

#include "config/command_line.hpp"

namespace chirpd::bench {
namespace {

/// A baseline keeps every trial's chirp, and here they take 2 GiB.
constexpr double kMaxBankCells = 1 << 28;

int count_option(const config::CommandLine& line, const char* name, double least, double most,
                 int otherwise) {
  const auto value = config::number_option(line, name, {dsp::Unit::count, least, most});
  return value ? static_cast<int>(std::lround(*value)) : otherwise;
}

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
    : bins(count_option(line, "points", 256, 1 << 20, 4096)),
      trials(count_option(line, "rates", 1, 16384, 256)),
      passes(count_option(line, "passes", 1, 1000, 15)),
      samples(count_option(line, "samples", 1, 1 << 28, 0)) {
  if (1.0 * bins * trials > kMaxBankCells) {
    throw config::Error(fmt::format("points times rates is {}, and may be at most {}.",
                                    1.0 * bins * trials, kMaxBankCells));
  }
}

std::vector<config::Option> SensitivityOptions::descriptions() {
  return {{"signals", "N", "Sent at each SNR, from 20 to 1M. Default: 1000."},
          {"seed", "N", "Picks the noise and the signals. Default: 1."}};
}

SensitivityOptions::SensitivityOptions(const config::CommandLine& line)
    : signals(count_option(line, "signals", 20, 1e6, 1000)),
      seed(count_option(line, "seed", 0, 1e9, 1)) {}

}  // namespace chirpd::bench
