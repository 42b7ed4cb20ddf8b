#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "io/sinks/nats/link.hpp"

namespace chirpd::io::nats {

inline constexpr const char* kBatchHeader = "Chirpd-Batch";

/// 0 unless it starts with one.
[[nodiscard]] std::uint64_t number_in(std::string_view text);

/// The value of kBatchHeader.
[[nodiscard]] Batch parse_batch(std::string_view text);

/// What JetStream answers to a request. Any client of the server may answer in its place, so every
/// call throws Failure for a key that is missing or of another type.
class Answer {
 public:
  /// `what` starts each message. An error is thrown too, unless its code is `foreseen`.
  Answer(std::string_view text, std::string what, std::optional<int> foreseen = {});

  [[nodiscard]] bool is_foreseen_error() const { return json_.contains("error"); }

  /// To STREAM.INFO, from a server that takes `max_payload` bytes.
  [[nodiscard]] std::optional<StreamState> state(std::size_t max_payload) const;
  /// To STREAM.MSG.GET.
  [[nodiscard]] std::optional<Stored> message() const;
  /// To a message that is stored.
  [[nodiscard]] std::uint64_t index() const { return count(json_, "seq"); }
  /// To CONSUMER.CREATE.
  [[nodiscard]] std::string consumer() const { return text(json_, "name"); }

 private:
  using Json = nlohmann::json;

  void expect(bool holds) const;
  [[nodiscard]] std::uint64_t count(const Json& object, const char* key) const;
  [[nodiscard]] std::string text(const Json& object, const char* key) const;
  /// From base 64. The server leaves an empty one out.
  [[nodiscard]] std::string bytes(const Json& object, const char* key) const;

  Json json_;
  std::string what_;
};

}  // namespace chirpd::io::nats
