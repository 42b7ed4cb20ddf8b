#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/sinks/broker/outbox.hpp"
#include "io/sinks/nats/link.hpp"
#include "io/sinks/nats/marks.hpp"

namespace chirpd::io::nats {

/// Stores an outbox's events in JetStream, once each and in order.
///
/// It sends a batch for each stream, and waits for every receipt before the next. After any
/// failure it connects anew and asks the server where each stream ends, so nothing rests on a
/// receipt that was lost, or on how long the server remembers an id. The ids only stop what an
/// earlier connection still had on its way.
///
/// A leader that hands over in the middle of a batch can drop some of it, and its successor store
/// the rest. Those strays are erased, and sent again behind the hole. JetStream's conditional
/// writes cannot prevent them: each tests the whole stream, which other daemons write to as well.
class Courier {
 public:
  /// `marks_path` keeps how far each stream got, for when the server has dropped all of its events.
  /// It is empty without a journal.
  Courier(BrokerSettings settings, std::string node, std::string marks_path);

  /// As with_courier() asks.
  void serve(Outbox& outbox);

 private:
  struct Session {
    Outbox& outbox;
    Link link;
    std::size_t max_message = 0;
    std::size_t window = 1;  ///< Events in a round. It doubles, as in TCP's slow start.
    std::map<std::string, std::uint64_t> floors{};  ///< Of the streams whose end has been found.
  };

  [[nodiscard]] static StreamState find_stream(Link& link);
  void find_end(Session& session, const std::string& stream);
  [[nodiscard]] std::optional<Mark> end_on_server(Session& session, const std::string& stream,
                                                  const StreamState& state);
  void send_round(Session& session, const std::vector<std::string>& streams);
  void save_marks();

  BrokerSettings settings_;
  std::string node_;
  std::string marks_path_;
  std::vector<std::string> peers_;
  Marks marks_;
  bool marks_changed_ = false;
  std::chrono::steady_clock::time_point save_due_;
  int attempt_ = 0;  ///< Part of an id, since the server remembers that of an erased message too.
};

}  // namespace chirpd::io::nats
