#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace chirpd::chirpctl {

class JsonObject;

/// What the tools use of an event, read from its JSON.
struct EventView {
  std::string type;
  std::string stream;
  std::string run;
  std::uint64_t seq = 0;
  std::string text;  ///< A detection's columns, a sentence for a known type, and else empty.

  struct Detection {
    std::int64_t sample = 0;
    std::int64_t samples = 0;
    double offset_hz = 0;
    double rate_hz_s = 0;
    double snr_db = 0;
    double dm = 0;
    std::int64_t frame = 0;
    double range_m = 0;
    double velocity_m_s = 0;
    double bandwidth_hz = 0;
  };
  std::optional<Detection> detection;
  std::string heading{};  ///< Of a detection's columns.
  std::string snippet{};
  std::optional<bool> journal{};  ///< Of `health`: whether the daemon has one.
};

/// Empty if `json` is not an event.
[[nodiscard]] std::optional<EventView> view_event(std::string_view json);
[[nodiscard]] std::optional<EventView> view_event(const JsonObject& event);

/// Whether a stream's counters say that the daemon has a journal, working or not.
[[nodiscard]] bool keeps_journal(const JsonObject& counters);

/// To the hertz, or finer below 1 kHz, with a fixed number of decimals so that a column lines up.
[[nodiscard]] std::string frequency_text(double hz);

/// Prints events for people: a row for each detection, and a line for the others. Each detector's
/// heading comes before its first row; since streams may mix, the cells that differ name their
/// units.
class EventTable {
 public:
  void print(const EventView& event);

 private:
  std::set<std::string> headings_;
};

}  // namespace chirpd::chirpctl
