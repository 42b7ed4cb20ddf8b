#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/synth/faults.hpp"

namespace chirpd::bench::scoreboard {

using synth::Interval;

/// Where a signal or a detection lies: a line in time and position.
struct Locus {
  Interval span;
  double position = 0;  ///< In the middle of the span: an offset in Hz, or a range in metres.
  double slope = 0;     ///< Of the position, per sample.
  double trial = 0;     ///< A DM or a velocity, where the search has them.

  [[nodiscard]] double position_at(double sample) const {
    return position + slope * (sample - static_cast<double>(span.begin + span.end) / 2);
  }
};

/// One signal that was sent.
struct Sent {
  std::string_view kind;
  Locus locus;
  double reach = 0;  ///< How far from its position a detection of it may lie, and from its trial.
  double trial_reach = std::numeric_limits<double>::infinity();
  double margin_db = 0;   ///< Over the planned threshold.
  bool intruder = false;  ///< Not what the search is for, so it may go unreported.
};

struct Truth {
  std::vector<Sent> signals{};
  std::int64_t slack = 0;                ///< Samples by which a detection may miss a signal.
  std::vector<std::int64_t> instants{};  ///< At which a fault is abrupt.
  std::int64_t click_slack = 0;          ///< Samples from there within which a click lies.
  std::optional<Interval> loud{};  ///< An event of just this span is true, and is a click too.
};

/// The reports of one track.
using Event = std::vector<Locus>;

[[nodiscard]] Interval span_of(const Event& event);

/// What became of a signal or an event. The counts of a Tally are in this order.
enum class Outcome : std::uint8_t {
  once,      ///< A signal with one event, which lies on no other.
  misfit,    ///< The same, but an end of that event is out by over a quarter of the signal.
  split,     ///< A signal with several events.
  merged,    ///< A signal with an event that lies on another too.
  missed,    ///< A signal with no event.
  invented,  ///< An event on no signal.
  click,     ///< The same, at a fault's own instant.
  unjudged,  ///< An event on a signal, or an intruder with no event.
};

struct Verdict {
  struct OnSignal {
    Outcome outcome = Outcome::missed;
    std::vector<std::size_t> events{};
  };
  std::vector<OnSignal> signals;
  std::vector<Outcome> events;
};

[[nodiscard]] Verdict judge(const Truth& truth, const std::vector<Event>& events);

}  // namespace chirpd::bench::scoreboard
