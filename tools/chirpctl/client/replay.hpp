#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/output/event_table.hpp"

namespace chirpd::chirpctl {

inline constexpr std::uint64_t kMaxSeq = std::uint64_t{1} << 62;

/// The last `seq` that a reader already has, for some streams or for all.
struct Since {
  std::optional<std::uint64_t> any{};
  std::map<std::string, std::uint64_t> named{};

  /// `SEQ` and `STREAM:SEQ`, between commas. Throws config::Error.
  [[nodiscard]] static Since parse(std::string_view text);

  [[nodiscard]] std::optional<std::uint64_t> of(const std::string& stream) const;
};

/// Takes an event and its JSON, and says whether it wants more.
using ShowEvent = std::function<bool(const EventView&, const std::string& json)>;

/// Sends `events` with these further members, and gives the answer.
using AskEvents = std::function<JsonObject(const std::string& arguments)>;

/// A reader's place in one stream's events.
struct Place {
  std::string stream;
  std::uint64_t seq = 0;     ///< All up to here has been shown, or named as lost.
  bool from_oldest = false;  ///< What lies before the first stored event is not missed.

  /// Moves on to `last`, with a warning for the events in between.
  void lose_through(std::uint64_t last, std::string_view reason);

  /// Shows the stored events from here to `last`, or to the newest if that comes first. False if
  /// `show` has had enough. If `ask` throws, the place is still right.
  bool replay_through(std::uint64_t last, const AskEvents& ask, const ShowEvent& show);
};

}  // namespace chirpd::chirpctl
