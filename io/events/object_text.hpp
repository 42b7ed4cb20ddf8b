#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <nlohmann/json.hpp>

#include "io/stream/timestamp.hpp"

namespace chirpd::io {

/// The text of one flat object, as a tree's dump() gives it. Keys need no escaping.
class ObjectText {
 public:
  void put(std::string_view key, std::integral auto value) {
    if constexpr (std::same_as<decltype(value), bool>) {
      raw(key, value ? "true" : "false");
    } else {
      char* at = begin(key, kNumberBytes);
      end_at(std::to_chars(at, at + kNumberBytes, value).ptr);
    }
  }

  void put(std::string_view key, double value) {
    if (!std::isfinite(value)) return raw(key, "null");
    char* at = begin(key, kNumberBytes);
    // The tree's own Grisu2: std::to_chars gives other last digits for some numbers.
    end_at(nlohmann::detail::to_chars(at, at + kNumberBytes, value));
  }

  void put(std::string_view key, std::string_view value) {
    using Json = nlohmann::ordered_json;
    const auto plain = [](unsigned char c) {
      return c >= ' ' && c <= '~' && c != '"' && c != '\\';
    };
    if (!std::ranges::all_of(value, plain))
      return raw(key, Json(value).dump(-1, ' ', false, Json::error_handler_t::replace));
    word(key, value);
  }

  void put(std::string_view key, const std::optional<Timestamp>& value) {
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

  void raw(std::string_view key, std::string_view value) {
    end_at(std::ranges::copy(value, begin(key, value.size())).out);
  }

  /// Text that is known to need no escaping.
  void word(std::string_view key, std::string_view value) {
    char* at = begin(key, value.size() + 2);
    *at++ = '"';
    at = std::ranges::copy(value, at).out;
    *at++ = '"';
    end_at(at);
  }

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

}  // namespace chirpd::io
