#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "io/event.hpp"

namespace chirpd::daemon {

/// Carries events from the streams' threads to the loop. A stream waits while it is full, so no
/// event is lost and the loop never waits.
class EventQueue final : public io::EventSink {
 public:
  static constexpr std::size_t kCapacity = 8192;

  /// `on_first` is called, on a stream's thread, when an event enters an empty queue.
  explicit EventQueue(std::function<void()> on_first);

  void publish(io::Event event) override;

  /// Replaces `events` with all that is queued.
  void take(std::vector<io::Event>& events);

  /// Nobody will take any more: events are discarded from now on.
  void close();

 private:
  std::function<void()> on_first_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::vector<io::Event> events_;
  bool closed_ = false;
};

}  // namespace chirpd::daemon
