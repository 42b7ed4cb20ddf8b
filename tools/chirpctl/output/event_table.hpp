#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tools/chirpctl/client/json_object.hpp"

namespace chirpd::chirpctl {

/// An event's JSON, with the keys that every type has.
struct EventView {
  JsonObject json;
  std::string type = json.text("type");
  std::string stream = json.text("stream");
  std::string run = json.text("run");
  std::uint64_t seq = static_cast<std::uint64_t>(json.integer("seq"));
};

/// Empty if `json` is not an event.
[[nodiscard]] std::optional<EventView> view_event(std::string_view json);

/// A detection's cells in the table, and their names.
struct DetectionRow {
  std::string heading{};
  std::string text{};
};
[[nodiscard]] DetectionRow detection_row(const JsonObject& event);

/// To the hertz, or finer below 1 kHz, with a fixed number of decimals so that a column lines up.
[[nodiscard]] std::string frequency_text(double hz);

/// Events for people: a row for each detection, and a line for the others. Each detector's
/// heading comes before its first row; since streams may mix, the cells that differ name their
/// units.
class EventTable {
 public:
  /// Whole lines, or none.
  [[nodiscard]] std::string lines(const EventView& event);

 private:
  std::set<std::string> headings_;
};

}  // namespace chirpd::chirpctl
