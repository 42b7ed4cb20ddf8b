#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace chirpd::chirpctl {

/// What the tools use of an event, read from its JSON.
struct EventView {
  std::string type;
  std::string stream;
  std::string run;
  std::uint64_t seq = 0;
  std::string text;  ///< A detection's columns, a sentence for a known type, and else empty.

  struct Detection {
    std::uint64_t track = 0;
    std::int64_t sample = 0;
    std::int64_t samples = 0;
    double offset_hz = 0;
    double rate_hz_s = 0;
    double snr_db = 0;
  };
  std::optional<Detection> detection;
};

/// Empty if `json` is not an event.
[[nodiscard]] std::optional<EventView> view_event(std::string_view json);

/// To the hertz, or finer below 1 kHz, with a fixed number of decimals so that a column lines up.
[[nodiscard]] std::string frequency_text(double hz);

/// Prints events for people: a row for each detection, under a heading, and a line for the others.
class EventTable {
 public:
  void print(const EventView& event);

 private:
  bool headed_ = false;
};

}  // namespace chirpd::chirpctl
