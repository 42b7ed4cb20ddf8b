#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "io/events/event.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/ring.hpp"

namespace chirpd::io {

enum class WhenFull : std::uint8_t { wait, drop };

/// Puts marks and whole samples into a ring, and waits or drops when that is full.
///
/// Dropping starts when a message does not fit and goes on until the ring is half empty, so that
/// what is kept comes in runs long enough to search. A message of more than half the ring is
/// waited for even so, if half the ring is free: it could never be taken otherwise.
class RingWriter final : public SampleSink {
 public:
  /// `before_wait` is called each time that the writer is about to wait for room.
  RingWriter(Ring& ring, WhenFull when_full, std::function<void()> before_wait);

  void mark(const Mark& mark) override;
  void samples(std::span<const std::byte> bytes) override;

  /// Call it before going idle, and now and then for as long as dropping() holds.
  void flush();

  void set_when_full(WhenFull when_full) { when_full_ = when_full; }

  [[nodiscard]] bool dropping() const { return dropping_; }

  /// Whether a wait was so recent that the sender may still be working off its backlog.
  [[nodiscard]] bool held_back() const;

  /// Fills in received, dropped, missing and the time held back. For any thread.
  void read_counters(Counters& counters) const;

 private:
  [[nodiscard]] bool must_drop(std::size_t bytes) const;
  void announce_drop();
  void put(const Mark& mark);
  void wait();

  Ring& ring_;
  WhenFull when_full_;
  std::function<void()> before_wait_;
  std::int64_t next_ = 0;
  std::size_t sample_bytes_ = 1;
  bool dropping_ = false;
  std::int64_t unannounced_ = 0;           ///< Samples dropped just before `next_`.
  std::optional<Anchor> anchor_;           ///< The latest among those samples.
  std::optional<FrameStart> frame_start_;  ///< Likewise.
  std::optional<std::chrono::steady_clock::time_point> last_wait_;

  std::atomic<std::uint64_t> received_ = 0;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<std::uint64_t> missing_ = 0;
  std::atomic<double> held_back_s_ = 0;
};

}  // namespace chirpd::io
