#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp {

/// Holds detections to `max-events` with a token bucket, and announces whatever a limit kept back.
class Limiter {
 public:
  Limiter(const Reporting& reporting, double sample_rate_hz);

  /// Counts `count` things as lost within a span.
  void suppress(Overflow::Cause cause, std::int64_t sample, std::int64_t samples,
                std::uint64_t count);

  /// Lets `elapsed` samples pass, then moves to `out` what the bucket allows of `reports`, which
  /// fell due together. The highest sigma goes first. Leaves `reports` empty.
  void admit(std::int64_t elapsed, std::vector<Detection>& reports, Findings& out);

  /// Announces the losses that are still being gathered.
  void flush(Findings& out);

 private:
  double tokens_per_sample_;
  double capacity_;
  double tokens_;
  double announce_after_;  ///< Samples over which losses are gathered into one Overflow.
  std::set<std::uint64_t> open_tracks_;
  std::int64_t gathering_for_ = 0;
  std::array<std::optional<Overflow>, 2> losses_;  ///< By cause.
};

}  // namespace chirpd::dsp
