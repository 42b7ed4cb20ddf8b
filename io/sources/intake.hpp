#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include "io/sources/source.hpp"
#include "io/stream/source_watch.hpp"
#include "io/system/descriptor.hpp"

namespace chirpd::io {

/// What every kind of source has: its thread, the way from a sequencer into its ring, its counters
/// and its watch for stalls and mistakes. Only ring(), start(), stop(), join(), reconfigure() and
/// counters() are for other threads.
class Intake {
 public:
  using Clock = std::chrono::steady_clock;

  /// `lossy` is as in SourceKind, and `before_wait` is RingWriter's. Throws as Ring does.
  Intake(const SourceOptions& options, bool lossy, const Warn& warn,
         std::function<void()> before_wait);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake() { join(); }

  [[nodiscard]] Ring& ring() { return ring_; }

  /// Runs `receive` on the thread, then marks an End and closes the ring.
  void start(std::function<void()> receive, std::function<void(std::string_view)> on_failure);
  void stop();

  /// Stops and waits. Call it before anything that `receive` uses is destroyed.
  void join();

  [[nodiscard]] Counters counters() const;

  /// As Source's. Nothing changes until take_change().
  void reconfigure(const SourceOptions& options, const Ring::Memory& memory);

  /// Call it between messages. It applies what is its own of any new options, and gives them.
  [[nodiscard]] std::optional<SourceOptions> take_change();

  [[nodiscard]] bool stopping() const { return stopping_; }

  /// Readable once stopping() holds, and while new options wait for take_change().
  [[nodiscard]] int stop_fd() const { return stop_.get(); }

  /// These two go round each accepted message's calls to the sequencer.
  [[nodiscard]] Arrival begin_message();
  void end_message(bool ends_stream);
  [[nodiscard]] Sequencer& sequencer() { return sequencer_; }

  void count_rejected(std::uint64_t messages) { rejected_ += messages; }

  /// Notes that a named sender's message was taken, or with a `reason` that it was rejected.
  void write_receipt(const std::string& sender, std::string_view reason = {});

  /// When the latest message had been taken.
  [[nodiscard]] Clock::time_point heard() const { return heard_; }

  /// Silence is a stall only in the middle of a stream: not before it, and not after its end.
  [[nodiscard]] std::optional<Clock::time_point> stall_time() const;

  /// Marks a stall if one is due, and says whether it did.
  bool check_stall();

  // As RingWriter's.
  void flush() { writer_.flush(); }
  [[nodiscard]] bool dropping() const { return writer_.dropping(); }
  [[nodiscard]] bool held_back() const { return writer_.held_back(); }

 private:
  Clock::duration stall_timeout_;
  Ring ring_;
  Descriptor stop_;
  RingWriter writer_;
  SourceWatch watch_;
  Sequencer sequencer_;
  Clock::time_point heard_;
  bool streaming_ = false;
  bool stalled_ = false;

  mutable std::mutex receipt_mutex_;
  std::vector<Receipt> receipts_;  ///< The most recent last.

  std::mutex change_mutex_;
  std::optional<SourceOptions> change_;
  Ring::Memory next_memory_;
  std::atomic<bool> changing_ = false;  ///< One of those two is set.

  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> rejected_ = 0;
  std::atomic<double> clock_offset_s_;  ///< NaN if unknown.
  std::optional<Handover> handover_;
  std::thread thread_;
};

}  // namespace chirpd::io
