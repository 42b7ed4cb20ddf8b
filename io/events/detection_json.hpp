#pragma once

#include <optional>
#include <string>

#include "io/events/event_json.hpp"

namespace chirpd::io {

/// The text of to_object(), byte for byte, with no tree in between. `event` holds a detection.
[[nodiscard]] std::string detection_json(const Event& event, const std::optional<RunStamp>& stamp);

}  // namespace chirpd::io
