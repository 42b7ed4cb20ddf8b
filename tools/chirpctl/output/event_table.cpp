#include "tools/chirpctl/output/event_table.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "config/names.hpp"
#include "config/quantity.hpp"
#include "config/text.hpp"
#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

using config::format_quantity;
using config::Unit;

constexpr std::string_view kColumns = "{:>6} {:>9} {:>12} {:>8} {:>14} {:>12} {:>6}";

/// The time of day if it is known, and else the time since sample 0.
std::string time_text(const JsonObject& event) {
  const std::string time = event.text("time");
  if (time.size() > 23) return time.substr(11, 12);
  const double period_s = event.number("duration_s") / event.number("samples");
  return fmt::format("{:.4f} s", event.number("sample") * period_s);
}

/// The columns that differ between detectors.
struct OwnColumns {
  std::array<std::string_view, 3> names;
  std::array<std::string, 3> cells;
};

OwnColumns own_columns(const JsonObject& event) {
  const std::string detector = event.text("detector");
  if (detector == config::kRangeDoppler) {
    const double velocity_m_s =
        std::round(event.number("velocity_m_s") * 100) / 100 + 0.0;  // No -0.
    return {{"frame", "range", "velocity"},
            {fmt::format("#{}", event.integer("frame")),
             fmt::format("{:.3f} m", event.number("range_m")),
             fmt::format("{:+.2f} m/s", velocity_m_s)}};
  }
  const std::string duration = format_quantity(event.number("duration_s"), Unit::seconds, 4);
  const std::string frequency = frequency_text(event.number("freq_hz"));
  if (detector == config::kPulse) {
    return {{"width", "frequency", "DM"},
            {duration, frequency,
             event.has("dm") ? fmt::format("DM {:.6g}", event.number("dm")) : "-"}};
  }
  return {
      {"duration", "frequency", "chirp rate"},
      {duration, frequency, format_quantity(event.number("chirp_rate_hz_s"), Unit::chirp_rate, 4)}};
}

void add_columns(const JsonObject& event, EventView& view) {
  const auto [names, cells] = own_columns(event);
  view.heading =
      fmt::format(kColumns, "track ", "sample", "time", names[0], names[1], names[2], "SNR dB");
  view.text = fmt::format(
      kColumns, fmt::format("{}{}", event.integer("track"), event.flag("final") ? ' ' : '+'),
      event.integer("sample"), time_text(event), cells[0], cells[1], cells[2],
      fmt::format("{:.1f}", event.number("snr_db")));
}

std::string sentence(std::string_view type, const JsonObject& event) {
  const std::int64_t sample = event.integer("sample");
  const std::string samples =
      event.has("samples") ? std::to_string(event.integer("samples")) : "an unknown number of";
  if (type == "start") {
    return fmt::format("start ({}) at sample {}{}{}: {}, centred on {}", event.text("cause"),
                       sample, event.has("time") ? ", " : "", event.text("time"),
                       format_quantity(event.number("sample_rate"), Unit::sample_rate),
                       format_quantity(event.number("center_freq"), Unit::hertz));
  }
  if (type == "gap") {
    return fmt::format("gap ({}) of {} samples at sample {}", event.text("cause"), samples, sample);
  }
  if (type == "clock") {
    return fmt::format("clock stepped by {} at sample {}",
                       format_quantity(event.number("step_s"), Unit::seconds, 4), sample);
  }
  if (type == "overflow") {
    return fmt::format("overflow ({}): {} suppressed in {} samples from sample {}",
                       event.text("cause"), event.integer("suppressed"), samples, sample);
  }
  if (type == "error") return fmt::format("error at sample {}: {}", sample, event.text("message"));
  if (type == "end") return fmt::format("end after {} samples", samples);
  if (type == "stalled" || type == "resumed") return std::string(type);
  return {};
}

}  // namespace

std::optional<EventView> view_event(std::string_view json) {
  const auto event = JsonObject::parse(json);
  return event ? view_event(*event) : std::nullopt;
}

std::optional<EventView> view_event(const JsonObject& event) {
  if (event.text("type").empty()) return std::nullopt;
  EventView view{event.text("type"),
                 event.text("stream"),
                 event.text("run"),
                 static_cast<std::uint64_t>(event.integer("seq")),
                 {},
                 {}};
  if (view.type == "detection") {
    add_columns(event, view);
    view.snippet = event.text("snippet");
    view.detection = {static_cast<std::uint64_t>(event.integer("track")),
                      event.integer("sample"),
                      event.integer("samples"),
                      event.number("offset_hz"),
                      event.number("chirp_rate_hz_s"),
                      event.number("snr_db"),
                      event.number("dm"),
                      event.integer("frame"),
                      event.number("range_m"),
                      event.number("velocity_m_s")};
  } else if (view.type == "health") {
    view.journal = keeps_journal(event);
  } else {
    view.text = sentence(view.type, event);
  }
  return view;
}

bool keeps_journal(const JsonObject& counters) {
  return counters.has("journal") && counters.text("journal") != "off";
}

std::string frequency_text(double hz) {
  if (std::abs(hz) >= 1e6) return fmt::format("{:.6f} MHz", hz / 1e6);
  if (std::abs(hz) >= 1e3) return fmt::format("{:.3f} kHz", hz / 1e3);
  return fmt::format("{:.3f}  Hz", hz);
}

void EventTable::print(const EventView& event) {
  if (event.text.empty()) return;
  if (event.detection && headings_.insert(event.heading).second)
    print_result(event.heading + " stream\n");
  print_result(config::printable(event.detection
                                     ? fmt::format("{} {}{}{}", event.text, event.stream,
                                                   event.snippet.empty() ? "" : "  ", event.snippet)
                                     : fmt::format("-- {}: {}", event.stream, event.text)) +
               '\n');
}

}  // namespace chirpd::chirpctl
