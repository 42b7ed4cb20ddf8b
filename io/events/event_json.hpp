#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "io/events/event.hpp"

namespace chirpd::io {

inline constexpr int kEventVersion = 1;

/// What the daemon adds to an event, and a scan leaves out.
struct RunStamp {
  std::string_view run;
  Timestamp wall_time;
  std::string_view node{};  ///< Left out if it is empty.
};

/// The event's `type`, such as `detection`.
[[nodiscard]] std::string_view type_name(const Event& event);
[[nodiscard]] std::string_view type_name(const dsp::Group& group);

/// `TYPE/STREAM/`.
[[nodiscard]] std::string topic(const Event& event);

/// The event's keys and values.
[[nodiscard]] nlohmann::ordered_json to_object(const Event& event,
                                               const std::optional<RunStamp>& stamp = {});

/// One line of JSON, with no newline.
[[nodiscard]] std::string to_json(const Event& event, const std::optional<RunStamp>& stamp = {});

/// Adds the keys that `health` and `status` share to an object.
void add_counters(nlohmann::ordered_json& object, const Counters& counters);

[[nodiscard]] std::string_view to_string(TimeSource source);
[[nodiscard]] std::string_view to_string(Start::Cause cause);
[[nodiscard]] std::string_view to_string(Gap::Cause cause);
[[nodiscard]] std::string_view to_string(dsp::Overflow::Cause cause);

}  // namespace chirpd::io
