#include "tools/chirpctl/output/event_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "dsp/detectors/kind.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::format_quantity;
using dsp::Unit;

/// The time of day if it is known, and else the time since sample 0.
std::string time_text(const JsonObject& event) {
  const std::string time = event.text("time");
  if (time.size() > 23) return time.substr(11, 12);
  const double period_s = event.number("duration_s") / event.number("samples");
  return fmt::format("{:.4f} s", event.number("sample") * period_s);
}

/// It names its unit, since the rows of several detectors may mix.
std::string field_text(const dsp::Field& field, const JsonObject& event) {
  const std::string key(field.key);
  if (!event.has(key.c_str())) return "-";
  const double value = event.number(key.c_str());
  switch (field.unit) {
    case Unit::count:
      return fmt::format("#{:.0f}", value);
    case Unit::ratio:
      return fmt::format("{} {:.{}f}", field.label, value, value < 99.95 ? 1 : 0);
    case Unit::hertz:
      return field.key == "freq_hz" ? frequency_text(value) : format_quantity(value, field.unit, 4);
    case Unit::dispersion:
      return fmt::format("DM {:.6g}", value);
    case Unit::metres:
      return fmt::format("{:.3f} m", value);
    case Unit::velocity:
      return fmt::format("{:+.2f} m/s", std::round(value * 100) / 100 + 0.0);  // No -0.
    case Unit::degrees:
      return fmt::format("{:+.1f} deg", std::round(value * 10) / 10 + 0.0);
    default:
      return format_quantity(value, field.unit, 4);
  }
}

std::string group_sentence(const std::string& type, const JsonObject& event) {
  const auto seconds = [](double value) { return format_quantity(value, Unit::seconds, 4); };
  std::string what;
  if (type == "train") {
    what = fmt::format("{} pulses of {}, every", event.integer("count"),
                       seconds(event.number("width_s")));
    for (const double interval_s : event.numbers("intervals_s"))
      what += ' ' + seconds(interval_s) + ',';
    what += " with a jitter of " + format_quantity(event.number("jitter_s"), Unit::seconds, 2);
  } else {
    what = fmt::format("LoRa SF{} in {}, {} symbols", event.integer("spreading_factor"),
                       format_quantity(event.number("bandwidth_hz"), Unit::hertz, 4),
                       event.integer("symbols"));
  }
  return fmt::format(
      "{} {}{} from {} for {}, at {} and {:.1f} dB: {}", type, event.integer(type.c_str()),
      event.flag("final") ? "" : "+", time_text(event), seconds(event.number("duration_s")),
      format_quantity(event.number("freq_hz"), Unit::hertz, 7), event.number("snr_db"), what);
}

std::string object_sentence(const JsonObject& event) {
  const auto metres = [&](const char* key) { return fmt::format("{:.2f}", event.number(key)); };
  std::string text =
      fmt::format("object {}{} in frame {}: {} m at {:+.2f} m/s", event.integer("object"),
                  event.flag("final") ? "" : "+", event.integer("frame"), metres("range_m"),
                  event.number("velocity_m_s"));
  for (const std::string axis : {"x", "y", "z"}) {
    const std::string place = axis + "_m";
    if (!event.has(place.c_str())) continue;
    text += fmt::format(", {} {} m at {:+.2f} m/s", axis, metres(place.c_str()),
                        event.number(fmt::format("v{}_m_s", axis).c_str()));
  }
  const std::int64_t points = event.integer("points");
  return fmt::format("{}; {} point{}, {:.1f} m long", text, points, points == 1 ? "" : "s",
                     event.number("length_m"));
}

std::string occupancy_sentence(const JsonObject& event) {
  const std::vector<double> duty = event.numbers("duty");
  if (duty.empty()) return {};
  const auto busiest = std::ranges::max_element(duty);
  const auto parts = static_cast<double>(duty.size());
  const double hz = std::lerp(event.number("low_hz"), event.number("high_hz"),
                              (static_cast<double>(busiest - duty.begin()) + 0.5) / parts);
  return fmt::format("occupancy from {} for {}: {:.3g}% of the band, and {:.3g}% at {}",
                     time_text(event),
                     format_quantity(event.number("duration_s"), Unit::seconds, 4),
                     100 * std::accumulate(duty.begin(), duty.end(), 0.0) / parts, 100 * *busiest,
                     format_quantity(hz, Unit::hertz, 7));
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
  if (type == "train" || type == "packet") return group_sentence(std::string(type), event);
  if (type == "object") return object_sentence(event);
  if (type == "occupancy") return occupancy_sentence(event);
  if (type == "error") return fmt::format("error at sample {}: {}", sample, event.text("message"));
  if (type == "end") return fmt::format("end after {} samples", samples);
  if (type == "stalled" || type == "resumed") return std::string(type);
  return {};
}

}  // namespace

std::optional<EventView> view_event(std::string_view json) {
  const auto event = JsonObject::parse(json);
  if (!event || event->text("type").empty()) return std::nullopt;
  return EventView{*event};
}

DetectionRow detection_row(const JsonObject& event) {
  DetectionRow row;
  const auto add = [&](std::size_t width, std::string_view name, const std::string& cell) {
    const std::string_view gap = row.text.empty() ? "" : " ";
    row.heading += fmt::format("{}{:>{}}", gap, name, width);
    row.text += fmt::format("{}{:>{}}", gap, cell, width);
  };
  add(6, "track ", fmt::format("{}{}", event.integer("track"), event.flag("final") ? ' ' : '+'));
  add(9, "sample", std::to_string(event.integer("sample")));
  add(12, "time", time_text(event));
  // A daemon of a later release may have detectors that this one lacks.
  const dsp::DetectorKind* kind = dsp::find_detector(event.text("detector"));
  if (const std::string_view span = kind != nullptr ? kind->span_label : "duration";
      !span.empty()) {
    add(8, span, format_quantity(event.number("duration_s"), Unit::seconds, 4));
  }
  for (const dsp::Field& field :
       kind != nullptr ? std::span(kind->fields) : std::span<const dsp::Field>()) {
    const bool wide = field.unit == Unit::hertz || field.unit == Unit::metres;
    const bool narrow = field.unit == Unit::count || field.unit == Unit::ratio;
    // A search gives an angle, or an S/N, to all of its detections or to none.
    const bool unmeasured = (field.unit == Unit::degrees || field.unit == Unit::ratio) &&
                            !event.has(std::string(field.key).c_str());
    if (!field.label.empty() && !unmeasured)
      add(narrow ? 8 : wide ? 14 : 12, field.label, field_text(field, event));
  }
  add(6, "SNR dB", fmt::format("{:.1f}", event.number("snr_db")));
  return row;
}

std::string frequency_text(double hz) {
  if (std::abs(hz) >= 1e6) return fmt::format("{:.6f} MHz", hz / 1e6);
  if (std::abs(hz) >= 1e3) return fmt::format("{:.3f} kHz", hz / 1e3);
  return fmt::format("{:.3f}  Hz", hz);
}

std::string EventTable::lines(const EventView& event) {
  if (event.type != "detection") {
    const std::string text = sentence(event.type, event.json);
    return text.empty() ? "" : dsp::printable(fmt::format("-- {}: {}", event.stream, text)) + '\n';
  }
  const DetectionRow row = detection_row(event.json);
  const std::string snippet = event.json.text("snippet");
  return (headings_.insert(row.heading).second ? row.heading + " stream\n" : "") +
         dsp::printable(fmt::format("{} {}{}{}", row.text, event.stream,
                                    snippet.empty() ? "" : "  ", snippet)) +
         '\n';
}

}  // namespace chirpd::chirpctl
