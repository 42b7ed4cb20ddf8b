#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>

namespace chirpd::io {

/// Runs work in order on a thread of its own, which starts with the first work: a stack counts
/// against a limit on memory. The work must not throw. For any thread.
///
/// With a capacity of 1 and always the same work, calls to add() merge: each is followed by a run.
class Worker {
 public:
  using Clock = std::chrono::steady_clock;

  /// Linux keeps 15 bytes of the name.
  Worker(const char* thread_name, std::size_t capacity);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Drops what waits, and waits for the work in hand.
  ~Worker();

  /// Never waits. False if `capacity` already wait, or after finish().
  bool add(std::function<void()> work);

  /// Runs `work` once it is due and nothing else waits. It replaces the alarm that is set.
  void set_alarm(Clock::time_point due, std::function<void()> work);

  /// False if work still waits or is in hand at `deadline`. An alarm does not count until it runs.
  [[nodiscard]] bool wait_until_idle(Clock::time_point deadline);

  /// Lets what waits run until `deadline`, then drops the rest and takes no more. False if work is
  /// still in hand.
  [[nodiscard]] bool finish(Clock::time_point deadline);

  /// After finish(), keeps the destructor from waiting. The work in hand must own all that it uses.
  void detach() {
    if (thread_.joinable()) thread_.detach();
  }

 private:
  struct Backlog;
  void wake_thread();

  std::shared_ptr<Backlog> backlog_;  ///< Shared with the thread, which may be detached.
  std::thread thread_;
};

}  // namespace chirpd::io
