#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/command_line.hpp"
#include "config/quantity.hpp"
#include "dsp/core/search.hpp"

// Readers for the values of settings. Each throws BadValue.
namespace chirpd::config {

inline constexpr double kMaxChirpRate = 1e18;  ///< In Hz/s, either sign.
inline constexpr double kMaxRadarPeriodS = 1e6;
inline constexpr double kMaxPulseS = 1e6;  ///< A width or a sweep, given as a time.
inline constexpr std::size_t kMaxPathBytes = 4096;

/// The numbers that a setting takes.
struct Range {
  enum class Ends : std::uint8_t { both, not_min, not_max, neither };  ///< Which are allowed.

  Unit unit = Unit::ratio;
  double min = 0;
  double max = 0;
  Ends ends = Ends::both;

  /// Counts and bytes must also be whole.
  [[nodiscard]] double parse(std::string_view text) const;

  /// Such as `a whole number from 16 to 4096`.
  [[nodiscard]] std::string describe() const;
};

/// One value, a comma list, or `MIN:MAX[:STEP]`, of at most dsp::kMaxTrials trials.
[[nodiscard]] dsp::Bank parse_bank(std::string_view text, const Range& range);

/// A comma list of `LOW:HIGH`.
[[nodiscard]] std::vector<dsp::Band> parse_bands(std::string_view text);

/// Samples, or a time if it has a unit.
[[nodiscard]] dsp::Width parse_width(std::string_view text);

/// `lfm:BANDWIDTH:DURATION`, or else the name of a recording, which is not read.
[[nodiscard]] dsp::Waveform parse_waveform(std::string_view text);

/// `N` or `RANGE,DOPPLER`.
[[nodiscard]] dsp::CfarCells parse_cfar_cells(std::string_view text);

/// `on`, `yes`, `true` or `1`, or their opposites, in any case; empty for anything else.
[[nodiscard]] std::optional<bool> parse_switch(std::string_view text);

inline constexpr std::string_view kEndpointHelp = "tcp://HOST:PORT or ipc://PATH";

/// Checks a ZeroMQ endpoint and gives its one spelling. `localhost`, which ZeroMQ cannot bind,
/// becomes `127.0.0.1`. Only an endpoint to `bind` may have `*` for its host.
[[nodiscard]] std::string parse_endpoint(std::string_view text, bool bind);

inline constexpr std::string_view kInputHelp =
    "tcp://HOST:PORT, ipc://PATH, rtl_tcp://HOST:PORT or soapy:ARGS";
inline constexpr std::size_t kMaxSoapyArgsBytes = 1024;

/// As parse_endpoint() for one to connect to, and also takes a radio.
[[nodiscard]] std::string parse_input(std::string_view text);

/// Reads one of a value's several numbers, and names it in a refusal.
[[nodiscard]] double parse_part(std::string_view part, const Range& range);

/// The number of a command's own option, if it was given. Throws Error, not BadValue.
[[nodiscard]] std::optional<double> number_option(const CommandLine& line, const std::string& name,
                                                  const Range& range);

/// The Error for a refused value: where, which setting, what is wrong and what would work.
[[nodiscard]] Error refusal(const Assignment& assignment, const BadValue& problem,
                            std::string_view allowed);

}  // namespace chirpd::config
