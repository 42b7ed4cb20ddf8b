#include "io/events/event_json.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>

#include "dsp/detectors/kind.hpp"
#include "io/events/detection_json.hpp"

namespace chirpd::io {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::optional<Timestamp>& time) {
  return time ? Json(to_string(*time)) : Json();
}

std::string_view name_of(const DetectionEvent& /*body*/) { return "detection"; }
std::string_view name_of(const StartEvent& /*body*/) { return "start"; }
std::string_view name_of(const Gap& /*body*/) { return "gap"; }
std::string_view name_of(const ClockEvent& /*body*/) { return "clock"; }
std::string_view name_of(const dsp::Overflow& /*body*/) { return "overflow"; }
std::string_view name_of(const EndEvent& /*body*/) { return "end"; }
std::string_view name_of(const Stalled& /*body*/) { return "stalled"; }
std::string_view name_of(const Resumed& /*body*/) { return "resumed"; }
std::string_view name_of(const ErrorEvent& /*body*/) { return "error"; }
std::string_view name_of(const Counters& /*body*/) { return "health"; }
std::string_view name_of(const SpectrumEvent& /*body*/) { return "spectrum"; }

std::string_view name_of(Counters::Journal journal) {
  if (journal == Counters::Journal::off) return "off";
  return journal == Counters::Journal::ok ? "ok" : "failing";
}

/// detection_json() writes the same keys.
void add(Json& json, const DetectionEvent& event) {
  const dsp::Detection& found = event.detection;
  const dsp::DetectorKind& kind = dsp::kind_of(found.estimate);
  json["detector"] = kind.name;
  json["track"] = found.track;
  json["final"] = found.final;
  json["sample"] = found.sample;
  json["samples"] = found.samples;
  json["duration_s"] = event.duration_s;
  json["time"] = or_null(event.time);
  json["time_source"] = to_string(event.time_source);
  json["snr_db"] = found.snr_db;
  json["sigma"] = found.sigma;
  json["power_dbfs"] = found.power_dbfs;
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(found.estimate);
    if (value)
      json[field.key] = field.unit == dsp::Unit::count ? Json(std::llround(*value)) : Json(*value);
  }
  if (!event.snippet.empty()) json["snippet"] = event.snippet;
}

/// To a hundredth of a decibel, which keeps the text short.
Json levels(std::span<const float> dbfs) {
  Json array = Json::array();
  for (const double level : dbfs) array.push_back(std::round(level * 100) / 100);
  return array;
}

void add(Json& json, const dsp::SpectrumRow& row) {
  json["low_hz"] = row.low_hz;
  json["high_hz"] = row.high_hz;
  json["power_dbfs"] = levels(row.power_dbfs);
  json["floor_dbfs"] = levels(row.floor_dbfs);
  if (!row.threshold_dbfs.empty()) json["threshold_dbfs"] = levels(row.threshold_dbfs);
}

/// A whole map is too large for an event, so each range gives its peak over velocity.
void add(Json& json, const dsp::RadarMap& map) {
  std::vector<float> profile(map.ranges, std::numeric_limits<float>::lowest());
  for (std::size_t cell = 0; cell < map.power_dbfs.size(); ++cell) {
    profile[cell % map.ranges] = std::max(profile[cell % map.ranges], map.power_dbfs[cell]);
  }
  json["low_hz"] = nullptr;
  json["high_hz"] = nullptr;
  json["near_m"] = map.near_m;
  json["far_m"] = map.far_m;
  json["power_dbfs"] = levels(profile);
}

void add(Json& json, const SpectrumEvent& event) {
  std::visit(
      [&](const auto& picture) {
        json["sample"] = picture.sample;
        json["samples"] = picture.samples;
        json["time"] = or_null(event.time);
        add(json, picture);
      },
      event.picture);
}

void add(Json& json, const StartEvent& event) {
  const Start& start = event.start;
  json["cause"] = to_string(start.cause);
  json["sample"] = start.anchor.sample;
  json["time"] = or_null(start.anchor.time);
  json["time_source"] = to_string(start.anchor.source);
  json["format"] = dsp::to_string(start.layout.format);
  json["sample_rate"] = start.layout.sample_rate_hz;
  json["center_freq"] = start.layout.center_freq_hz;
  Json& settings = json["settings"] = Json::object();
  for (const auto& [name, value] : event.settings) settings[name] = value;
}

void add(Json& json, const Gap& gap) {
  json["sample"] = gap.sample;
  json["samples"] = or_null(gap.samples);
  json["cause"] = to_string(gap.cause);
}

void add(Json& json, const ClockEvent& clock) {
  json["sample"] = clock.sample;
  json["step_s"] = clock.step_s;
}

void add(Json& json, const dsp::Overflow& overflow) {
  json["sample"] = overflow.sample;
  json["samples"] = overflow.samples;
  json["suppressed"] = overflow.suppressed;
  json["cause"] = to_string(overflow.cause);
}

void add(Json& json, const ErrorEvent& error) {
  json["sample"] = error.sample;
  json["message"] = error.message;
}

void add(Json& json, const EndEvent& end) { json["samples"] = end.samples; }
void add(Json& json, const Counters& counters) { add_counters(json, counters); }
void add(Json& /*json*/, const Stalled& /*body*/) {}
void add(Json& /*json*/, const Resumed& /*body*/) {}

}  // namespace

std::string_view type_name(const Event& event) {
  return std::visit([](const auto& body) { return name_of(body); }, event.body);
}

std::string topic(const Event& event) {
  return std::string(type_name(event)) + '/' + event.stream + '/';
}

Json to_object(const Event& event, const std::optional<RunStamp>& stamp) {
  Json json;
  json["type"] = type_name(event);
  json["v"] = kEventVersion;
  json["stream"] = event.stream;
  json["segment"] = event.segment;
  json["seq"] = event.seq;
  std::visit([&json](const auto& body) { add(json, body); }, event.body);
  if (stamp) {
    json["run"] = stamp->run;
    json["wall_time"] = to_string(stamp->wall_time);
  }
  return json;
}

std::string to_json(const Event& event, const std::optional<RunStamp>& stamp) {
  if (std::holds_alternative<DetectionEvent>(event.body)) return detection_json(event, stamp);
  return to_object(event, stamp).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void add_counters(Json& object, const Counters& counters) {
  object["samples_received"] = counters.samples_received;
  object["samples_processed"] = counters.samples_processed;
  object["samples_dropped"] = counters.samples_dropped;
  object["samples_unsearched"] = counters.samples_unsearched;
  object["samples_missing"] = counters.samples_missing;
  object["samples_overdue"] = counters.samples_overdue;
  object["samples_nonfinite"] = counters.samples_nonfinite;
  object["messages_rejected"] = counters.messages_rejected;
  object["detections"] = counters.detections;
  object["detections_suppressed"] = counters.detections_suppressed;
  object["held_back_s"] = counters.held_back_s;
  object["clock_offset_s"] = or_null(counters.clock_offset_s);
  object["buffer_fill"] = counters.buffer_fill;
  object["snippets_saved"] = counters.snippets_saved;
  object["snippets_lost"] = counters.snippets_lost;
  object["busy_s"] = counters.busy_s;
  object["load"] = or_null(counters.load);
  object["latency_s"] = or_null(counters.latency_s);
  object["noise_dbfs"] = or_null(counters.noise_dbfs);
  object["clipped_share"] = or_null(counters.clipped_share);
  object["journal"] = name_of(counters.journal);
}

std::string_view to_string(TimeSource source) {
  switch (source) {
    case TimeSource::sender:
      return "sender";
    case TimeSource::file:
      return "file";
    case TimeSource::arrival:
      return "arrival";
  }
  return {};
}

std::string_view to_string(Start::Cause cause) {
  switch (cause) {
    case Start::Cause::first:
      return "first";
    case Start::Cause::restart:
      return "restart";
    case Start::Cause::format:
      return "format";
    case Start::Cause::rate:
      return "rate";
    case Start::Cause::retune:
      return "retune";
    case Start::Cause::settings:
      return "settings";
  }
  return {};
}

std::string_view to_string(Gap::Cause cause) {
  switch (cause) {
    case Gap::Cause::sender:
      return "sender";
    case Gap::Cause::reconnect:
      return "reconnect";
    case Gap::Cause::overload:
      return "overload";
    case Gap::Cause::refused:
      return "refused";
    case Gap::Cause::radio:
      return "radio";
  }
  return {};
}

std::string_view to_string(dsp::Overflow::Cause cause) {
  switch (cause) {
    case dsp::Overflow::Cause::max_events:
      return "max-events";
    case dsp::Overflow::Cause::broken_frame:
      return "broken-frame";
    case dsp::Overflow::Cause::candidates:
      return "candidates";
  }
  return {};
}

}  // namespace chirpd::io
