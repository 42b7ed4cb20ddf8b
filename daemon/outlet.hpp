#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/events/event.hpp"
#include "io/journal/journal_writer.hpp"

namespace chirpd::daemon {

/// Stamps events, and holds each back until the journal has it. It keeps their order, and never
/// waits. For the loop's thread.
class Outlet {
 public:
  using Clock = std::chrono::steady_clock;

  /// A disk that takes longer over one commit counts as failing, and is not waited for until it
  /// catches up.
  static constexpr std::chrono::seconds kPatience{2};
  static constexpr std::size_t kMaxHeldBytes = io::JournalWriter::kMaxWaitingBytes / 4;

  /// A viewer's picture has no JSON.
  using Send =
      std::function<void(const io::Event&, io::Timestamp wall_time, const std::string& json)>;

  /// `journal` may be null.
  Outlet(std::string node, std::string run, io::JournalWriter* journal, Send send);

  /// Without room, events should be left where they are.
  [[nodiscard]] bool has_room() const { return held_bytes_ < kMaxHeldBytes; }

  void take(std::vector<io::Event>& events, Clock::time_point now);

  /// Sends an event that is not stored, ahead of those held.
  void pass(const io::Event& event);

  /// Sends what the journal has settled, or is too late with.
  void release(Clock::time_point now);
  void release_all();

  /// Why the journal is failing, if it is.
  [[nodiscard]] std::optional<std::string> failure() const;
  [[nodiscard]] io::Counters::Journal state() const;

  /// The latest of a stream's events that is still held; null if there is none.
  [[nodiscard]] const io::Event* last_held(const std::string& stream) const;

 private:
  struct Held {
    io::Event event;
    io::Timestamp wall_time;
    std::string json;
    std::size_t bytes = 0;
    std::uint64_t entries = 0;  ///< Given to the journal up to here.
    Clock::time_point since;
  };

  void send_first();

  std::string node_;
  std::string run_;
  io::JournalWriter* journal_;
  Send send_;
  std::deque<Held> held_;
  std::size_t held_bytes_ = 0;
  std::uint64_t entries_ = 0;
  std::uint64_t commits_ = 0;
  Clock::time_point answered_;  ///< When that was last seen to rise.
  std::uint64_t overdue_ = 0;   ///< The journal is late while it has settled fewer than this.
};

}  // namespace chirpd::daemon
