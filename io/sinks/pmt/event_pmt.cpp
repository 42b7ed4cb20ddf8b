#include "io/sinks/pmt/event_pmt.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "io/zmq/pmt.hpp"

namespace chirpd::io {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxSymbolBytes = 0xFFFF;

void put(std::string& out, PmtType type, std::uint64_t data = 0, int data_bytes = 0) {
  out += static_cast<char>(type);
  while (data_bytes-- > 0) out += static_cast<char>(data >> (8 * data_bytes));
}

void put_real(std::string& out, double value) {
  put(out, PmtType::real, std::bit_cast<std::uint64_t>(value), 8);
}

void put_symbol(std::string& out, std::string_view text) {
  text = text.substr(0, kMaxSymbolBytes);
  put(out, PmtType::symbol, text.size(), 2);
  out += text;
}

void put_text(std::string& out, std::string_view key, std::string_view text) {
  const auto time = key == "time" || key == "wall_time" ? parse_timestamp(text) : std::nullopt;
  if (!time || time->seconds < 0) return put_symbol(out, text);
  put(out, PmtType::tuple, 2, 4);
  put(out, PmtType::uint64, static_cast<std::uint64_t>(time->seconds), 8);
  put_real(out, time->nanoseconds / 1e9);
}

void put_value(std::string& out, std::string_view key, const Json& value) {
  if (value.is_object()) {
    for (const auto& [name, member] : value.get_ref<const Json::object_t&>()) {
      put(out, PmtType::dict);
      put(out, PmtType::pair);
      put_symbol(out, name);
      put_value(out, name, member);
    }
    put(out, PmtType::nil);
  } else if (value.is_array()) {
    put(out, PmtType::vector, value.size(), 4);
    for (const Json& item : value) put_value(out, {}, item);
  } else if (value.is_string()) {
    put_text(out, key, value.get_ref<const std::string&>());
  } else if (value.is_boolean()) {
    put(out, value.get<bool>() ? PmtType::yes : PmtType::no);
  } else if (value.is_number_integer()) {
    const auto number = value.get<std::int64_t>();
    const bool small = std::in_range<std::int32_t>(number);
    put(out, small ? PmtType::int32 : PmtType::int64, static_cast<std::uint64_t>(number),
        small ? 4 : 8);
  } else if (value.is_number_float() && std::isfinite(value.get<double>())) {
    put_real(out, value.get<double>());
  } else {
    put(out, PmtType::nil);
  }
}

}  // namespace

std::string to_pmt(const Event& event, const std::optional<RunStamp>& stamp) {
  std::string out;
  put_value(out, {}, to_object(event, stamp));
  return out;
}

}  // namespace chirpd::io
