#include "io/sinks/nats/answer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <charconv>
#include <utility>

#include "dsp/core/settings/text.hpp"

namespace chirpd::io::nats {
namespace {

/// Null if there is none, or if `object` is no object.
const nlohmann::json& member(const nlohmann::json& object, const char* key) {
  static const nlohmann::json none;
  return object.contains(key) ? object[key] : none;
}

}  // namespace

std::uint64_t number_in(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

Batch parse_batch(std::string_view text) {
  return {number_in(text), number_in(text.substr(text.find(' ') + 1))};
}

Answer::Answer(std::string_view text, std::string what, std::optional<int> foreseen)
    : json_(Json::parse(text, nullptr, false)), what_(std::move(what)) {
  expect(json_.is_object());
  if (!json_.contains("error")) return;
  const Json& error = member(json_, "error");
  if (foreseen && member(error, "err_code") == *foreseen) return;
  const Json& why = member(error, "description");
  throw Failure(fmt::format(
      "{}: {}", what_, why.is_string() ? dsp::printable(why.get<std::string>()) : "it is refused"));
}

std::optional<StreamState> Answer::state(std::size_t max_payload) const {
  if (is_foreseen_error()) return std::nullopt;
  const Json& held = member(json_, "state");
  const Json& own = member(member(json_, "config"), "max_msg_size");  // -1 for no limit.
  const std::size_t limit = own.is_number_unsigned() ? own.get<std::size_t>() : 0;
  const std::uint64_t last = count(held, "last_seq");
  return StreamState{count(held, "first_seq"), last, count(held, "messages") == last,
                     limit > 0 ? std::min(limit, max_payload) : max_payload};
}

std::optional<Stored> Answer::message() const {
  if (is_foreseen_error()) return std::nullopt;
  const Json& stored = member(json_, "message");
  const std::string headers = bytes(stored, "hdrs");
  const std::string start = fmt::format("{}: ", kBatchHeader);
  const std::size_t at = headers.find(start);
  return Stored{count(stored, "seq"), text(stored, "subject"), bytes(stored, "data"),
                at == std::string::npos ? Batch{} : parse_batch(headers.substr(at + start.size()))};
}

void Answer::expect(bool holds) const {
  if (!holds) throw Failure(fmt::format("{}: the answer is not JetStream's", what_));
}

std::uint64_t Answer::count(const Json& object, const char* key) const {
  expect(member(object, key).is_number_unsigned());
  return object[key];
}

std::string Answer::text(const Json& object, const char* key) const {
  expect(member(object, key).is_string());
  return object[key];
}

std::string Answer::bytes(const Json& object, const char* key) const {
  const std::string coded = object.contains(key) ? text(object, key) : "";
  std::string plain(coded.size(), '\0');
  plain.resize(
      boost::beast::detail::base64::decode(plain.data(), coded.data(), coded.size()).first);
  return plain;
}

}  // namespace chirpd::io::nats
