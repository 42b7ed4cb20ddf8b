#include "io/events/event_json.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>

#include "dsp/detectors/kind.hpp"
#include "io/events/object_text.hpp"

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

/// The name of an enumerator or an index, from the names of all in their order.
std::string_view name_among(auto value, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= names.size()) throw std::logic_error("an event holds a value that has no name");
  return std::data(names)[index];
}

/// Takes what an ObjectText takes.
struct ObjectTree {
  Json& json;

  void put(std::string_view key, const auto& value) { json[key] = value; }
  void put(std::string_view key, const std::optional<Timestamp>& time) {
    json[key] = or_null(time);
  }
};

void put_head(auto& object, const Event& event) {
  object.put("type", type_name(event));
  object.put("v", kEventVersion);
  object.put("stream", event.stream);
  object.put("segment", event.segment);
  object.put("seq", event.seq);
}

void put_span(auto&& object, const auto& finding, const auto& event) {
  object.put("sample", finding.sample);
  object.put("samples", finding.samples);
  object.put("duration_s", event.duration_s);
  object.put("time", event.time);
}

void put_detection(auto&& object, const DetectionEvent& event) {
  const dsp::Detection& found = event.detection;
  const dsp::DetectorKind& kind = dsp::kind_of(found.estimate);
  object.put("detector", kind.name);
  object.put("track", found.track);
  object.put("final", found.final);
  put_span(object, found, event);
  object.put("time_source", to_string(event.time_source));
  object.put("snr_db", found.snr_db);
  object.put("sigma", found.sigma);
  object.put("power_dbfs", found.power_dbfs);
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(found.estimate);
    if (!value) continue;
    if (field.unit == dsp::Unit::flag) {
      object.put(field.key, *value != 0);
    } else if (field.unit == dsp::Unit::count) {
      object.put(field.key, std::llround(*value));
    } else {
      object.put(field.key, *value);
    }
  }
  if (!event.snippet.empty()) object.put("snippet", event.snippet);
}

void put_stamp(auto& object, const std::optional<RunStamp>& stamp) {
  if (!stamp) return;
  if (!stamp->node.empty()) object.put("node", stamp->node);
  object.put("run", stamp->run);
  object.put("wall_time", std::optional(stamp->wall_time));
}

void add(Json& json, const DetectionEvent& event) { put_detection(ObjectTree{json}, event); }

/// To a hundredth of a decibel by default, which keeps the text short.
Json levels(std::span<const float> values, double steps = 100) {
  Json array = Json::array();
  for (const double value : values) array.push_back(std::round(value * steps) / steps);
  return array;
}

void put_group_head(auto&& object, const GroupEvent& event) {
  const dsp::Group& group = event.group;
  object.put(type_name(group), group.name);
  object.put("final", group.final);
  put_span(object, group, event);
  object.put("snr_db", std::visit([](const auto& facts) { return facts.snr_db; }, group.facts));
}

void put_object(auto&& object, const dsp::Object& own) {
  object.put("frame", own.frame);
  object.put("first_sample", own.first_sample);
  object.put("points", own.points);
  object.put("range_m", own.range_m);
  object.put("velocity_m_s", own.velocity_m_s);
  object.put("length_m", own.length_m);
  if (const auto& ground = own.ground) {
    object.put("width_m", ground->width_m);
    object.put("axis_deg", ground->axis_deg);
    object.put("x_m", ground->x_m);
    object.put("y_m", ground->y_m);
    object.put("vx_m_s", ground->vx_m_s);
    object.put("vy_m_s", ground->vy_m_s);
  }
  if (const auto& upright = own.upright) {
    object.put("z_m", upright->z_m);
    object.put("vz_m_s", upright->vz_m_s);
    object.put("height_m", upright->height_m);
  }
}

void add(Json& json, const dsp::Object& object) { put_object(ObjectTree{json}, object); }

void add(Json& json, const dsp::Train& train) {
  json["offset_hz"] = train.offset_hz;
  json["freq_hz"] = train.freq_hz;
  json["count"] = train.count;
  json["intervals_s"] = train.intervals_s;
  json["period_s"] = train.period_s;
  json["jitter_s"] = train.jitter_s;
  json["width_s"] = train.width_s;
}

void add(Json& json, const dsp::Packet& packet) {
  json["offset_hz"] = packet.offset_hz;
  json["freq_hz"] = packet.freq_hz;
  json["spreading_factor"] = packet.spreading_factor;
  json["bandwidth_hz"] = packet.bandwidth_hz;
  json["symbols"] = packet.symbols;
}

void add(Json& json, const GroupEvent& event) {
  put_group_head(ObjectTree{json}, event);
  std::visit([&](const auto& facts) { add(json, facts); }, event.group.facts);
}

void add(Json& json, const OccupancyEvent& event) {
  const dsp::Occupancy& occupancy = event.occupancy;
  put_span(ObjectTree{json}, occupancy, event);
  json["low_hz"] = occupancy.low_hz;
  json["high_hz"] = occupancy.high_hz;
  json["duty"] = levels(occupancy.duty, 1e5);
  json["power_dbfs"] = levels(occupancy.power_dbfs);
  json["floor_dbfs"] = levels(occupancy.floor_dbfs);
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

std::string_view type_name(const dsp::Group& group) {
  return name_among(group.facts.index(), {"train", "packet", "object"});
}

std::string_view type_name(const Event& event) {
  if (const auto* own = std::get_if<GroupEvent>(&event.body)) return type_name(own->group);
  return name_among(event.body.index(),
                    {"detection", "start", "gap", "clock", "overflow", "end", "stalled", "resumed",
                     "error", "health", "spectrum", "occupancy"});
}

std::string topic(const Event& event) {
  return std::string(type_name(event)) + '/' + event.stream + '/';
}

Json to_object(const Event& event, const std::optional<RunStamp>& stamp) {
  Json json;
  ObjectTree tree{json};
  put_head(tree, event);
  std::visit([&json](const auto& body) { add(json, body); }, event.body);
  put_stamp(tree, stamp);
  return json;
}

std::string to_json(const Event& event, const std::optional<RunStamp>& stamp) {
  const auto* found = std::get_if<DetectionEvent>(&event.body);
  const auto* group = std::get_if<GroupEvent>(&event.body);
  const auto* object = group != nullptr ? std::get_if<dsp::Object>(&group->group.facts) : nullptr;
  if (found == nullptr && object == nullptr)
    return to_object(event, stamp).dump(-1, ' ', false, Json::error_handler_t::replace);
  ObjectText text;  // These two come in floods, so they are written with no tree in between.
  put_head(text, event);
  if (found != nullptr) {
    put_detection(text, *found);
  } else {
    put_group_head(text, *group);
    put_object(text, *object);
  }
  put_stamp(text, stamp);
  return text.close();
}

void add_counters(Json& object, const Counters& counters) {
  object["samples_received"] = counters.samples_received;
  object["samples_processed"] = counters.samples_processed;
  object["samples_dropped"] = counters.samples_dropped;
  object["samples_unsearched"] = counters.samples_unsearched;
  object["samples_missing"] = counters.samples_missing;
  object["samples_overdue"] = counters.samples_overdue;
  object["samples_nonfinite"] = counters.samples_nonfinite;
  object["samples_blanked"] = counters.samples_blanked;
  object["messages_rejected"] = counters.messages_rejected;
  object["packets_reordered"] = counters.packets_reordered;
  object["packets_repeated"] = counters.packets_repeated;
  object["packets_short"] = counters.packets_short;
  object["packets_foreign"] = counters.packets_foreign;
  object["packets_overflowed"] = counters.packets_overflowed;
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
  object["journal"] = name_among(counters.journal, {"off", "ok", "failing"});
}

std::string_view to_string(TimeSource source) {
  return name_among(source, {"sender", "file", "arrival"});
}

std::string_view to_string(Start::Cause cause) {
  return name_among(cause, {"first", "restart", "format", "rate", "retune", "settings"});
}

std::string_view to_string(Gap::Cause cause) {
  return name_among(cause, {"sender", "reconnect", "overload", "refused", "radio"});
}

std::string_view to_string(dsp::Overflow::Cause cause) {
  return name_among(cause, {"max-events", "candidates", "broken-frame"});
}

}  // namespace chirpd::io
