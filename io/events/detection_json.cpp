#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <nlohmann/json.hpp>

#include "dsp/detectors/kind.hpp"
#include "io/events/event_json.hpp"

namespace chirpd::io {
namespace {

/// The text of one flat object. Keys need no escaping.
class ObjectText {
 public:
  void raw(std::string_view key, std::string_view value) {
    end_at(std::ranges::copy(value, begin(key, value.size())).out);
  }

  void whole(std::string_view key, std::integral auto value) {
    char* at = begin(key, kNumberBytes);
    end_at(std::to_chars(at, at + kNumberBytes, value).ptr);
  }

  void real(std::string_view key, double value) {
    if (!std::isfinite(value)) return raw(key, "null");
    char* at = begin(key, kNumberBytes);
    // The tree's own Grisu2: std::to_chars gives other last digits for some numbers.
    end_at(nlohmann::detail::to_chars(at, at + kNumberBytes, value));
  }

  void text(std::string_view key, std::string_view value) {
    using Json = nlohmann::ordered_json;
    const auto plain = [](unsigned char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\';
    };
    if (!std::ranges::all_of(value, plain))
      return raw(key, Json(value).dump(-1, ' ', false, Json::error_handler_t::replace));
    word(key, value);
  }

  /// Text that is known to need no escaping.
  void word(std::string_view key, std::string_view value) {
    char* at = begin(key, value.size() + 2);
    *at++ = '"';
    at = std::ranges::copy(value, at).out;
    *at++ = '"';
    end_at(at);
  }

  void time(std::string_view key, const std::optional<Timestamp>& value) {
    if (!value) return raw(key, "null");
    const auto chars = to_chars(*value);
    word(key, {chars.data(), chars.size()});
  }

  [[nodiscard]] std::string close() {
    bytes_[0] = '{';
    bytes_.push_back('}');
    return {bytes_.data(), bytes_.size()};
  }

 private:
  static constexpr std::size_t kNumberBytes = 32;

  /// Writes `,"key":`, and gives the place for a value of up to `room` bytes.
  char* begin(std::string_view key, std::size_t room) {
    bytes_.reserve(bytes_.size() + key.size() + 4 + room);
    char* at = bytes_.end();
    *at++ = ',';
    *at++ = '"';
    at = std::ranges::copy(key, at).out;
    *at++ = '"';
    *at++ = ':';
    return at;
  }

  void end_at(const char* end) { bytes_.resize(static_cast<std::size_t>(end - bytes_.data())); }

  fmt::basic_memory_buffer<char, 1024> bytes_;
};

}  // namespace

std::string detection_json(const Event& event, const std::optional<RunStamp>& stamp) {
  const auto& body = std::get<DetectionEvent>(event.body);
  const dsp::Detection& found = body.detection;
  const dsp::DetectorKind& kind = dsp::kind_of(found.estimate);
  ObjectText json;
  json.word("type", type_name(event));
  json.whole("v", kEventVersion);
  json.text("stream", event.stream);
  json.whole("segment", event.segment);
  json.whole("seq", event.seq);
  json.word("detector", kind.name);
  json.whole("track", found.track);
  json.raw("final", found.final ? "true" : "false");
  json.whole("sample", found.sample);
  json.whole("samples", found.samples);
  json.real("duration_s", body.duration_s);
  json.time("time", body.time);
  json.word("time_source", to_string(body.time_source));
  json.real("snr_db", found.snr_db);
  json.real("sigma", found.sigma);
  json.real("power_dbfs", found.power_dbfs);
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(found.estimate);
    if (!value) continue;
    if (field.unit == dsp::Unit::flag) {
      json.raw(field.key, *value != 0 ? "true" : "false");
    } else if (field.unit == dsp::Unit::count) {
      json.whole(field.key, std::llround(*value));
    } else {
      json.real(field.key, *value);
    }
  }
  if (!body.snippet.empty()) json.text("snippet", body.snippet);
  if (stamp) {
    json.text("run", stamp->run);
    json.time("wall_time", stamp->wall_time);
  }
  return json.close();
}

}  // namespace chirpd::io
