#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "io/events/event.hpp"

namespace chirpd::daemon {

/// A picture for the live page travels among the events, to keep its place, and has no `seq`.
[[nodiscard]] inline bool is_for_viewers(const io::Event& event) {
  return event.seq == 0 && std::holds_alternative<io::SpectrumEvent>(event.body);
}

/// Carries events from the streams' threads to the loop. A stream waits while it is full, so no
/// event is lost and the loop never waits.
class EventQueue final : public io::EventSink {
 public:
  static constexpr std::size_t kCapacity = 8192;
  static constexpr std::size_t kMaxPictures = 256;  ///< Those of `spectrum` events, and viewers'.

  /// `on_first` is called, on a stream's thread, when an event enters an empty queue.
  explicit EventQueue(std::function<void()> on_first);

  void publish(io::Event event) override;

  /// Queues a viewer's picture, and never waits. If room is short, it joins the stream's last one.
  void offer(const std::string& stream, const dsp::Picture& picture);

  /// Replaces `events` with all that is queued.
  void take(std::vector<io::Event>& events);

  /// Nobody will take any more: events are discarded from now on.
  void close();

 private:
  void add(io::Event event, std::unique_lock<std::mutex> lock);

  std::function<void()> on_first_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::vector<io::Event> events_;
  std::size_t pictures_ = 0;
  bool closed_ = false;
};

}  // namespace chirpd::daemon
