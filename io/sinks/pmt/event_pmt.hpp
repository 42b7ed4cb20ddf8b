#pragma once

#include <optional>
#include <string>

#include "io/events/event_json.hpp"

namespace chirpd::io {

/// A serialised PMT dictionary with the keys of the event's JSON. Text becomes a symbol and null
/// becomes nil. GNU Radio never frees a symbol, so a time is a tuple like that of `rx_time`, unless
/// it is before 1970.
[[nodiscard]] std::string to_pmt(const Event& event, const std::optional<RunStamp>& stamp = {});

}  // namespace chirpd::io
