#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "io/events/event.hpp"

namespace chirpd::daemon {

/// Where a stream stands, as far as its events have been published.
struct StreamStatus {
  std::uint64_t segment = 0;
  std::uint64_t seq = 0;
  std::string_view state = "waiting";  ///< Then `running`, `stalled` or `ended`.
  std::optional<std::string> error;    ///< Why the current segment is not searched.
  io::Counters counters;
  std::optional<int> device;  ///< Its GPU.
  double step_s = 0;          ///< How long its present call to the detector has lasted.

  /// Takes in a published event, and gives a line for the log if it deserves one.
  [[nodiscard]] std::optional<std::string> follow(const io::Event& event);

  /// Samples that come after an `end` bring no event of their own, so only the counters show them.
  void update(const io::Counters& latest);

  /// Call it once a second.
  void remember();

  /// Why samples that came in the last few seconds were not searched, unless that was only a few.
  [[nodiscard]] std::optional<std::string> neglect() const;

 private:
  std::deque<io::Counters> recent_{io::Counters{}};  ///< The oldest first.
  std::uint64_t samples_at_end_ = 0;
};

}  // namespace chirpd::daemon
