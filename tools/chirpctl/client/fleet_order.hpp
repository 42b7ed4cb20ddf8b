#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/sinks/nats/link.hpp"
#include "tools/chirpctl/output/event_table.hpp"

namespace chirpd::chirpctl {

struct FleetEvent {
  std::string node;
  EventView view;
  std::string json;  ///< One line, with `node`, `stream` and `seq`.
};

/// Picks each event once, in its stream's order, from the messages of a fleet. Any client of the
/// server may have stored those.
class FleetOrder {
 public:
  using Warn = std::function<void(std::string_view)>;

  /// `warn` is told of holes in `seq`.
  explicit FleetOrder(Warn warn) : warn_(std::move(warn)) {}

  /// Says that no message from this index on will be missed.
  void start_at(std::uint64_t index) { first_index_ = std::min(first_index_, index); }

  /// Nothing for a repeat, a stray, or a message that is no daemon's event.
  [[nodiscard]] std::optional<FleetEvent> take(io::nats::Stored stored);

 private:
  Warn warn_;
  std::uint64_t first_index_ = std::numeric_limits<std::uint64_t>::max();
  std::map<std::string, std::uint64_t> places_;  ///< The last `seq`, by `NODE/STREAM/RUN`.
};

}  // namespace chirpd::chirpctl
