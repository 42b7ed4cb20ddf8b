#include "tools/chirpctl/event_table.hpp"

#include <fmt/core.h>

#include <cmath>

#include "config/quantity.hpp"
#include "config/text.hpp"
#include "tools/chirpctl/console.hpp"
#include "tools/chirpctl/json_object.hpp"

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

std::string detection_text(const JsonObject& event) {
  return fmt::format(kColumns,
                     fmt::format("{}{}", event.integer("track"), event.flag("final") ? ' ' : '+'),
                     event.integer("sample"), time_text(event),
                     format_quantity(event.number("duration_s"), Unit::seconds, 4),
                     frequency_text(event.number("freq_hz")),
                     format_quantity(event.number("chirp_rate_hz_s"), Unit::chirp_rate, 4),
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
  if (!event || event->text("type").empty()) return std::nullopt;
  EventView view{event->text("type"),
                 event->text("stream"),
                 event->text("run"),
                 static_cast<std::uint64_t>(event->integer("seq")),
                 {},
                 {}};
  if (view.type == "detection") {
    view.text = detection_text(*event);
    view.detection = {static_cast<std::uint64_t>(event->integer("track")),
                      event->integer("sample"),
                      event->integer("samples"),
                      event->number("offset_hz"),
                      event->number("chirp_rate_hz_s"),
                      event->number("snr_db")};
  } else {
    view.text = sentence(view.type, *event);
  }
  return view;
}

std::string frequency_text(double hz) {
  if (std::abs(hz) >= 1e6) return fmt::format("{:.6f} MHz", hz / 1e6);
  if (std::abs(hz) >= 1e3) return fmt::format("{:.3f} kHz", hz / 1e3);
  return fmt::format("{:.3f}  Hz", hz);
}

void EventTable::print(const EventView& event) {
  if (event.text.empty()) return;
  if (event.detection && !headed_) {
    print_result(fmt::format(kColumns, "track ", "sample", "time", "duration", "frequency",
                             "chirp rate", "SNR dB") +
                 " stream\n");
    headed_ = true;
  }
  print_result(config::printable(event.detection
                                     ? fmt::format("{} {}", event.text, event.stream)
                                     : fmt::format("-- {}: {}", event.stream, event.text)) +
               '\n');
}

}  // namespace chirpd::chirpctl
