#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "dsp/core/backend.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/place.hpp"

namespace chirpd::io {

/// A source's bytes and marks, on their way from one writing thread to any number of readers.
/// Each reader sees all of them, in place. The slowest reader sets how much room there is.
///
/// Positions count bytes since the ring was made. Bytes are copied and read outside the lock: the
/// writer touches only what every reader has let go of.
class Ring {
 public:
  class Reader;

  /// The memory is pinned for CUDA. Throws as dsp::SampleMemory does.
  Ring(std::size_t capacity, dsp::BackendKind kind);

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] std::size_t mark_capacity() const { return marks_.size(); }

  struct Room {
    std::size_t bytes = 0;
    std::size_t marks = 0;
    std::size_t bytes_when_empty = 0;  ///< The capacity, less the history that is kept.
  };
  [[nodiscard]] Room room() const;

  /// Where a parked reader leaves no room for `bytes`, and is far behind another, it loses all that
  /// it has not read. For the writer.
  void overtake_parked(std::size_t bytes);

  /// Room for up to `bytes`, as far as the seam, for the writer to fill; empty if there is none.
  [[nodiscard]] std::span<std::byte> reserve(std::size_t bytes);

  /// Hands the first `bytes` of that room to the readers.
  void commit(std::size_t bytes);

  /// Copies as much as fits, and says how much that was. The bytes may lie in reserved room,
  /// and are not copied if they are in their place.
  [[nodiscard]] std::size_t write(std::span<const std::byte> bytes);

  /// False if there is no room for it.
  [[nodiscard]] bool write(const Mark& mark);

  /// Wakes the readers. Small writes leave them asleep, so call it before going idle.
  void flush();

  /// Waits until there is room for a byte and for a mark, or the time is up.
  void wait_for_room(std::chrono::milliseconds timeout);

  /// Nothing more will be written.
  void close();

  using Memory = std::shared_ptr<const dsp::SampleMemory>;

  /// Moves into other memory, of any size; the readers' histories change in proportion. False if
  /// what is unread does not fit yet. For the writer.
  [[nodiscard]] bool move_to(const Memory& memory);

  /// Where a reader would join now.
  [[nodiscard]] Place place() const;

 private:
  struct Placed {
    std::uint64_t position = 0;
    Mark mark;
  };

  [[nodiscard]] Room room_locked() const;

  Memory memory_;
  std::atomic<std::size_t> capacity_;
  std::vector<Placed> marks_;  ///< Circular too.
  mutable std::mutex mutex_;
  std::condition_variable readable_;
  std::condition_variable writable_;
  std::vector<Reader*> readers_;
  PlaceKeeper place_;
  std::uint64_t written_ = 0;
  std::uint64_t announced_ = 0;  ///< `written_` when the readers were last woken.
  std::uint64_t marks_written_ = 0;
  bool closed_ = false;
};

/// Sees what is written after it was made. It must not outlive its ring. next(), release(),
/// wait() and recall() are for one thread.
class Ring::Reader {
 public:
  struct Dry {};
  struct Closed {};
  using Item = std::variant<std::span<const std::byte>, Mark, Dry, Closed>;

  /// For a history of half of the ring, whatever its size.
  static constexpr std::size_t kHalf = SIZE_MAX;

  /// The writer leaves `history_bytes` behind this reader alone; at most half of the ring, or
  /// std::invalid_argument is thrown.
  explicit Reader(Ring& ring, std::size_t history_bytes = 0);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { leave(); }

  /// Never waits. Bytes stay valid until the next call; they are as many as there are, up to
  /// `max_bytes`, the next mark or the ring's seam, and may end inside a sample. An Anchor names
  /// its sample, so it comes ahead of the bytes around it instead of cutting them in two.
  [[nodiscard]] Item next(std::size_t max_bytes);

  /// Whether next() last gave fewer bytes than it was asked for, since the ring had no more.
  [[nodiscard]] bool caught_up() const { return caught_up_; }

  /// Gives up the bytes last handed out, as next() does.
  void release();

  /// While it is parked it uses none of the ring's bytes, not even those last handed out, and the
  /// writer may overtake it.
  void park(bool parked);

  /// Whether the bytes last handed out were overtaken. Only their number means anything then.
  [[nodiscard]] bool overtaken() const { return overtaken_; }

  [[nodiscard]] bool has_neighbours() const;

  /// Until next() has something other than Dry, or wake() is called.
  void wait();

  /// Ends the present wait(), or else the next. For any thread.
  void wake();

  /// From now on this reader finds the ring closed after the samples begun so far. For any
  /// thread.
  void close();

  /// Where the stream stood when this reader was made.
  [[nodiscard]] const Place& joined() const { return joined_; }

  /// One write at a time is timed. This gives its time once next() has moved past its bytes, and
  /// the next write is timed in its turn.
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> take_arrival();

  /// That time, for as long as it has not been taken. For any thread.
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> timed_arrival() const;

  /// The position just past the bytes handed out so far.
  [[nodiscard]] std::uint64_t position() const { return read_; }

  /// Copies bytes that were handed out before. False if they are not all within the history.
  [[nodiscard]] bool recall(std::uint64_t position, std::span<std::byte> out) const;

  /// The first position that recall() can give.
  [[nodiscard]] std::uint64_t oldest() const;

  /// The share of the ring that this reader has yet to read, from 0 to 1.
  [[nodiscard]] double fill() const;

  /// The least fill() among the ring's readers.
  [[nodiscard]] double least_fill() const;

  /// Stops holding the writer back, for good. Only fill() may be called afterwards.
  void leave();

 private:
  friend class Ring;

  /// The oldest position that the writer must leave alone.
  [[nodiscard]] std::uint64_t kept_from() const { return kept_with(history_bytes_); }
  [[nodiscard]] std::uint64_t kept_with(std::size_t history_bytes) const;
  [[nodiscard]] double fill_locked() const;
  void release_locked();

  struct Timed {
    std::uint64_t end = 0;
    std::chrono::steady_clock::time_point time;
  };
  struct Limit {
    std::uint64_t bytes = 0;
    std::uint64_t marks = 0;
  };

  Ring& ring_;
  Memory memory_;  ///< Holds the bytes last handed out, should the ring move.
  Place joined_;
  std::optional<Timed> timed_;
  std::optional<Limit> limit_;
  bool woken_ = false;
  mutable bool parked_ = false;  ///< recall() lifts it while it copies.
  bool overtaken_ = false;
  bool caught_up_ = false;
  std::size_t history_bytes_;
  std::uint64_t first_ = 0;  ///< Nothing before this is kept for it, read or not.
  std::uint64_t released_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t marks_read_ = 0;
  bool left_ = false;
};

}  // namespace chirpd::io
