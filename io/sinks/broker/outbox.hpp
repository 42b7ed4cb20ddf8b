#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/journal/journal.hpp"
#include "io/sinks/sink.hpp"

namespace chirpd::io {

/// A numbered event's JSON, and the keys that say where it goes.
struct Letter {
  /// They are empty or 0 unless the daemon wrote the text.
  explicit Letter(std::string text);

  std::string json;
  std::string type;
  std::string run;
  std::uint64_t seq = 0;
};

/// The numbered events that a server has yet to confirm, by stream. The latest wait in a bounded
/// queue, and any others are read back from the journal, if the options have one. add() and close()
/// are for the loop, and never wait for the network. The rest is for one courier's thread.
class Outbox {
 public:
  explicit Outbox(const SinkOptions& options);

  void add(const Published& published);

  /// Lets the courier deliver what waits. False if it is still at work after `patience`. Either
  /// way, the log and the journal are not used afterwards.
  [[nodiscard]] bool close(std::chrono::milliseconds patience);

  /// Calls `serve` until the outbox is closed, and after a growing pause each time that it throws.
  void work(const std::function<void(Outbox&)>& serve);

  /// The streams with events to deliver, of which there may be none after `patience`. Nothing once
  /// the outbox is closed and empty.
  [[nodiscard]] std::optional<std::vector<std::string>> wait(std::chrono::milliseconds patience);

  /// The first events that a stream has waiting: of one run, with no number left out, and no more
  /// than `count` or much over `bytes`. There may be none. Throws JournalFailure.
  [[nodiscard]] std::vector<Letter> front(const std::string& stream, std::size_t count,
                                          std::size_t bytes);

  /// The server has all up to `seq`, or at least nothing more is to be done about them. With a
  /// journal that may be a step back.
  void resume_after(const std::string& stream, std::uint64_t seq);
  void confirm(const std::string& stream, std::uint64_t seq);
  void give_up(const std::string& stream, std::uint64_t seq, std::string_view why);

  /// Whether this daemon, as far as its journal can tell, gave out that number in that run. Throws
  /// JournalFailure.
  [[nodiscard]] bool numbered(const std::string& stream, std::string_view run, std::uint64_t seq);

  /// The server has taken events, or has answered and there are none to take.
  void note_success();
  void warn(std::string_view line);

 private:
  struct Stream {
    std::deque<Letter> queue;
    std::uint64_t done = 0;
    std::uint64_t newest = 0;
    std::uint64_t doubtful = 0;  ///< Up to here, only the server can say what it has.
    std::uint64_t counted = 0;   ///< No event up to here counts as lost any more.
    std::uint64_t shown = 0;     ///< Its part of the meter's `waiting`.
  };

  // With `mutex_` held.
  void move_on(Stream& stream, std::uint64_t done);
  void show_waiting(Stream& stream);
  [[nodiscard]] std::vector<std::string> due() const;

  [[nodiscard]] Replay recall(const std::string& stream, std::uint64_t after, std::uint64_t newest,
                              std::size_t limit);
  void skip_to(const std::string& stream, std::uint64_t seq);

  const std::string run_;
  const std::size_t capacity_;
  const bool has_journal_;
  const std::shared_ptr<SinkMeter> meter_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Stream, std::less<>> streams_;
  std::size_t queued_ = 0;
  bool closed_ = false;
  bool finished_ = false;

  // The daemon's own, which a courier that is left behind must let go of.
  std::mutex warn_mutex_;
  Warn warn_;
  std::mutex journal_mutex_;
  JournalWriter* journal_;

  std::chrono::milliseconds pause_{};  ///< The courier's.
};

/// A sink whose events a thread of its own delivers, by Outbox::work(). `serve` connects, and
/// returns once Outbox::wait() gives nothing. It must own all that it uses.
[[nodiscard]] Sink with_courier(const SinkOptions& options, std::function<void(Outbox&)> serve);

}  // namespace chirpd::io
