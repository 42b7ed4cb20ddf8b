#pragma once

#include <cstdint>
#include <optional>

#include "io/stream/timestamp.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// A clock must keep step for this many samples, or for this long if that comes first. Both pass
/// the length of a driver's buffer, within which even a false clock counts right.
inline constexpr std::int64_t kClockTrialSamples = std::int64_t{1} << 19;
inline constexpr double kClockTrialS = 1;

/// Withholds a driver's times until they have been seen to agree with its count of samples. Some
/// drivers count bytes as ticks, or stamp with the host's clock, and would show losses that are not
/// there. Once a clock is trusted it stays so, and each jump is a loss.
class RadioClock {
 public:
  explicit RadioClock(Warn warn);

  /// Samples are known to be lost, so the next time says nothing about the clock.
  void interrupt() { last_.reset(); }

  /// Takes one read, whose first sample has `time`, and gives that back if it can be trusted.
  [[nodiscard]] std::optional<Timestamp> vet(std::optional<Timestamp> time, std::int64_t samples,
                                             double sample_rate_hz);

 private:
  void judge(double elapsed_s, double sample_rate_hz);

  Warn warn_;
  std::optional<Timestamp> last_;
  std::int64_t samples_since_last_ = 0;
  std::int64_t agreed_samples_ = 0;  ///< Since the latest miss.
  std::int64_t agreed_times_ = 0;    ///< Likewise.
  std::int64_t misses_ = 0;
  bool trusted_ = false;
};

}  // namespace chirpd::io
