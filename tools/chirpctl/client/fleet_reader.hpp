#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/sinks/nats/link.hpp"
#include "io/stream/timestamp.hpp"
#include "tools/chirpctl/client/fleet_order.hpp"

namespace chirpd::chirpctl {

/// Reads the events that a fleet stores in NATS, once each and in order, through any change of
/// server. Trouble and holes in `seq` are noted on stderr.
class FleetReader {
 public:
  /// `node` and `stream` may be `*`. With no `since`, it starts at what is stored next. Throws
  /// std::runtime_error if the first try at the server fails.
  FleetReader(io::BrokerSettings settings, const std::string& node, const std::string& stream,
              std::optional<io::Timestamp> since);

  /// Nothing if none comes in a tenth of a second or so.
  [[nodiscard]] std::optional<FleetEvent> next();

 private:
  void start(bool at_end = false);

  io::BrokerSettings settings_;
  std::string subject_;
  std::vector<std::string> peers_;
  std::optional<io::nats::Link> link_;
  bool reading_ = false;
  bool failing_ = false;
  // Where to read on. The time serves while the index is 0, or is beyond the end of the stream.
  std::uint64_t next_index_ = 0;
  io::Timestamp next_time_;
  FleetOrder order_;
};

}  // namespace chirpd::chirpctl
