#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "config/settings.hpp"
#include "daemon/stream/pipeline.hpp"
#include "daemon/stream/stream_meter.hpp"
#include "io/events/event.hpp"
#include "io/stream/ring.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {
class SnippetStore;
}

namespace chirpd::daemon {

class SnippetCutter;

/// Where a stream's work goes, beside its events.
struct StreamOutputs {
  io::SnippetStore* snippets = nullptr;  ///< With these, half of the ring is kept as history.
  std::string run{};                     ///< For their names.
  std::function<void(const dsp::Picture&)> viewer{};
};

/// Drives a pipeline from a ring, on a thread of its own, until the ring is closed. It sees what is
/// written after it was made.
class Stream {
 public:
  /// Takes why the stream failed, or nothing if it read its ring to the end.
  using OnDone = std::function<void(std::optional<std::string> failure)>;

  Stream(PreparedSearch search, io::Ring& ring, io::EventSink& events, io::Warn warn,
         StreamOutputs outputs);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Waits for the thread, so the ring must have been closed, or the stream retired.
  ~Stream();

  /// Only before start().
  void continue_from(const Numbering& numbering) { pipeline_.continue_from(numbering); }

  /// Only once it is done.
  [[nodiscard]] Numbering numbering() const { return pipeline_.numbering(); }

  /// `on_done` is called on the stream's thread, after its last event.
  void start(OnDone on_done);

  // The rest is for any thread.

  /// All samples that it has not read yet get this search. See Pipeline::change().
  void change(PreparedSearch search, bool new_layout);

  /// Ends it after the samples that have come so far, though the source goes on.
  void retire();

  /// From now on samples are passed over, as a gap, so that the end comes soon.
  void hurry() { hurried_ = true; }

  /// Whether the viewer gets pictures.
  void watch(bool watched) { watched_ = watched; }

  /// Adds this stream's part to its source's counters.
  [[nodiscard]] io::Counters counters(const io::Counters& source) const;

  [[nodiscard]] StreamMeter& meter() { return meter_; }
  [[nodiscard]] std::int64_t next_sample() const { return pipeline_.next_sample(); }

 private:
  struct Change {
    PreparedSearch search;
    bool new_layout = false;
  };

  void join_ring();
  void read_until_closed();
  void take(const io::Mark& mark);
  void take(std::span<const std::byte> bytes);
  void take_change();
  template <class Work>
  void step(Work work);
  template <class Work>
  void parked(Work work);
  [[nodiscard]] std::size_t bytes_per_call() const;
  [[nodiscard]] bool may_drop() const;
  [[nodiscard]] bool should_shed();

  Pipeline pipeline_;
  const io::Ring& ring_;
  io::Ring::Reader reader_;
  std::unique_ptr<SnippetCutter> cutter_;  ///< Null without snippets.
  StreamMeter meter_;
  StreamMeter::Clock::time_point noise_due_;
  std::size_t skip_bytes_ = 0;
  std::vector<std::byte> copy_;
  bool shedding_ = false;

  std::mutex change_mutex_;
  std::optional<Change> change_;
  std::atomic<bool> changing_ = false;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> hurried_ = false;
  std::atomic<bool> watched_ = false;
  std::thread thread_;
};

}  // namespace chirpd::daemon
