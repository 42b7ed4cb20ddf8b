#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace chirpd::chirpctl {

/// A lenient view of a daemon's JSON, which may come from another release: a key that is absent or
/// of another type reads as empty, false or 0.
class JsonObject {
 public:
  /// Empty unless `json` is an object, nested at most 64 deep.
  [[nodiscard]] static std::optional<JsonObject> parse(std::string_view json);

  /// False for null too.
  [[nodiscard]] bool has(const char* key) const;

  [[nodiscard]] std::string text(const char* key) const;
  [[nodiscard]] bool flag(const char* key) const;
  [[nodiscard]] double number(const char* key) const;
  [[nodiscard]] std::int64_t integer(const char* key) const;

  /// The objects within the object `key`, by name and in order.
  [[nodiscard]] std::vector<std::pair<std::string, JsonObject>> members(const char* key) const;

  /// The objects, the strings or the numbers in the array `key`.
  [[nodiscard]] std::vector<JsonObject> items(const char* key) const;
  [[nodiscard]] std::vector<std::string> texts(const char* key) const;
  [[nodiscard]] std::vector<double> numbers(const char* key) const;

  /// On one line, as the daemon writes it.
  [[nodiscard]] std::string dump() const;

  /// As a JSON string, with its quotes.
  [[nodiscard]] static std::string quote(std::string_view text);

 private:
  using Json = nlohmann::ordered_json;

  explicit JsonObject(std::shared_ptr<const Json> json) : json_(std::move(json)) {}
  [[nodiscard]] const Json& at(const char* key) const;

  std::shared_ptr<const Json> json_;
};

}  // namespace chirpd::chirpctl
