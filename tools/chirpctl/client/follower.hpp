#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/client/replay.hpp"

namespace chirpd::chirpctl {

/// Turns what a subscription hears into each stream's events, once each and in order. A hole in
/// `seq` is filled from the daemon's journal, or else named on stderr.
class Follower {
 public:
  /// The endpoint of `control` is empty if it is not known.
  Follower(Control control, Since since, ShowEvent show);

  /// Shows what is missing before a live event, and then that. False if `show` has had enough.
  bool take(const EventView& event, const std::string& json);

 private:
  using Clock = std::chrono::steady_clock;

  struct Stream {
    Place place;
    std::string run;
    std::optional<bool> journal{};  ///< Whether this run has one, once that is known.
    std::uint64_t replayed = 0;     ///< Live events up to here have been shown already.
  };

  Stream& stream_of(const EventView& event);
  void follow_restart(Stream& stream, const EventView& event);
  bool fill(Stream& stream, const EventView& event);

  // These throw std::runtime_error, with the reason why the journal cannot be read.
  bool has_journal(Stream& stream, const EventView& event);
  void check_same_daemon(const EventView& event);
  JsonObject request(std::string_view command, const std::string& arguments = "");

  Control control_;
  Since since_;
  ShowEvent show_;
  std::map<std::string, Stream> streams_;
  std::string run_;
  bool same_daemon_ = false;  ///< Whether `control_` is known to be the publisher's.
  std::string silence_;       ///< Why it is left alone until `next_try_`.
  Clock::time_point next_try_;
};

}  // namespace chirpd::chirpctl
