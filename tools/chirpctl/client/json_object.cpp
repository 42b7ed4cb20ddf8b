#include "tools/chirpctl/client/json_object.hpp"

#include <nlohmann/json.hpp>

namespace chirpd::chirpctl {

std::optional<JsonObject> JsonObject::parse(std::string_view json) {
  constexpr int kMaxDepth = 64;
  bool too_deep = false;
  const auto keep = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > kMaxDepth;
    return !too_deep;
  };
  auto parsed = std::make_shared<const Json>(Json::parse(json, keep, /*allow_exceptions=*/false));
  if (too_deep || !parsed->is_object()) return std::nullopt;
  return JsonObject(std::move(parsed));
}

const JsonObject::Json& JsonObject::at(const char* key) const {
  static const Json null;
  const auto found = json_->find(key);
  return found == json_->end() ? null : *found;
}

bool JsonObject::has(const char* key) const { return !at(key).is_null(); }

std::string JsonObject::text(const char* key) const {
  return at(key).is_string() ? at(key).get<std::string>() : "";
}

bool JsonObject::flag(const char* key) const { return at(key).is_boolean() && at(key).get<bool>(); }

double JsonObject::number(const char* key) const {
  return at(key).is_number() ? at(key).get<double>() : 0;
}

std::int64_t JsonObject::integer(const char* key) const {
  return at(key).is_number_integer() ? at(key).get<std::int64_t>() : 0;
}

std::vector<std::pair<std::string, JsonObject>> JsonObject::members(const char* key) const {
  std::vector<std::pair<std::string, JsonObject>> result;
  const Json& object = at(key);
  if (!object.is_object()) return result;
  for (auto member = object.begin(); member != object.end(); ++member) {
    result.emplace_back(member.key(), JsonObject({json_, &member.value()}));
  }
  return result;
}

std::vector<JsonObject> JsonObject::items(const char* key) const {
  std::vector<JsonObject> result;
  if (!at(key).is_array()) return result;
  for (const Json& item : at(key)) {
    if (item.is_object()) result.push_back(JsonObject({json_, &item}));
  }
  return result;
}

std::vector<std::string> JsonObject::texts(const char* key) const {
  std::vector<std::string> result;
  if (!at(key).is_array()) return result;
  for (const Json& item : at(key)) {
    if (item.is_string()) result.push_back(item.get<std::string>());
  }
  return result;
}

std::vector<double> JsonObject::numbers(const char* key) const {
  std::vector<double> found;
  for (const Json& item : at(key)) {
    if (at(key).is_array() && item.is_number()) found.push_back(item.get<double>());
  }
  return found;
}

std::string JsonObject::dump() const { return json_->dump(); }

std::string JsonObject::quote(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace chirpd::chirpctl
