#pragma once

#include <optional>
#include <span>
#include <vector>

namespace chirpd::dsp {

/// How an emitter's pulses follow each other. Times are in samples.
struct Pattern {
  std::size_t first = 0;          ///< The pulse that a cycle of it starts with.
  std::vector<double> intervals;  ///< One cycle.
  double tolerance = 0;           ///< Of one interval.
};

/// Looks for an emitter that sent the last of these ascending `times`, among the pulses of others.
/// It is a sequence search: each of the latest differences is tried as the length of a cycle, and
/// is followed back for as long as that is likelier than chance. A time errs by up to `error`.
/// Intervals that jitter by more than 3% are tried only with `jittered`, since a stagger would pass
/// for them until several of its cycles have been seen.
[[nodiscard]] std::optional<Pattern> find_pattern(std::span<const double> times, double error,
                                                  bool jittered);

}  // namespace chirpd::dsp
