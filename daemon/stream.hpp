#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "config/settings.hpp"
#include "daemon/pipeline.hpp"
#include "io/event.hpp"
#include "io/ring.hpp"
#include "io/warn.hpp"

namespace chirpd::daemon {

/// Drives a pipeline from a ring, on a thread of its own, until the ring is closed.
class Stream {
 public:
  /// Takes why the stream failed, or nothing if it read its ring to the end.
  using OnDone = std::function<void(std::optional<std::string> failure)>;

  /// Throws as Pipeline does.
  Stream(const config::StreamSettings& settings, io::Ring& ring, DetectorFactory make_detector,
         io::EventSink& events, io::Warn warn);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Waits for the thread, so the ring must have been closed.
  ~Stream();

  /// `on_done` is called on the stream's thread, after its last event.
  void start(OnDone on_done);

  /// From now on samples are passed over, as a gap, so that the end comes soon.
  void hurry() { hurried_ = true; }

  /// Adds this stream's part to its source's counters. For any thread.
  [[nodiscard]] io::Counters counters(const io::Counters& source) const;

  [[nodiscard]] std::int64_t next_sample() const { return pipeline_.next_sample(); }

 private:
  void read_until_closed();
  [[nodiscard]] std::size_t bytes_per_call() const;
  [[nodiscard]] bool should_shed();

  Pipeline pipeline_;
  io::Ring::Reader reader_;
  std::size_t ring_bytes_;
  bool may_drop_;
  bool shedding_ = false;
  std::atomic<bool> hurried_ = false;
  std::thread thread_;
};

}  // namespace chirpd::daemon
