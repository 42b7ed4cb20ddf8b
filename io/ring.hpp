#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "dsp/backend.hpp"
#include "io/marks.hpp"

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

  [[nodiscard]] std::size_t capacity() const { return memory_.bytes().size(); }
  [[nodiscard]] std::size_t mark_capacity() const { return marks_.size(); }

  struct Room {
    std::size_t bytes = 0;
    std::size_t marks = 0;
    std::size_t bytes_when_empty = 0;  ///< The capacity, less the history that is kept.
  };
  [[nodiscard]] Room room() const;

  /// Copies as much as fits, and says how much that was.
  [[nodiscard]] std::size_t write(std::span<const std::byte> bytes);

  /// False if there is no room for it.
  [[nodiscard]] bool write(const Mark& mark);

  /// Wakes the readers. Small writes leave them asleep, so call it before going idle.
  void flush();

  /// Waits until there is room for a byte and for a mark, or the time is up.
  void wait_for_room(std::chrono::milliseconds timeout);

  /// Nothing more will be written.
  void close();

 private:
  struct Placed {
    std::uint64_t position = 0;
    Mark mark;
  };

  [[nodiscard]] Room room_locked() const;

  dsp::SampleMemory memory_;
  std::vector<Placed> marks_;  ///< Circular too.
  mutable std::mutex mutex_;
  std::condition_variable readable_;
  std::condition_variable writable_;
  std::vector<const Reader*> readers_;
  std::uint64_t written_ = 0;
  std::uint64_t announced_ = 0;  ///< `written_` when the readers were last woken.
  std::uint64_t marks_written_ = 0;
  bool closed_ = false;
};

/// Sees what is written after it was made. It must not outlive its ring. next(), wait() and
/// recall() are for one thread.
class Ring::Reader {
 public:
  struct Dry {};
  struct Closed {};
  using Item = std::variant<std::span<const std::byte>, Mark, Dry, Closed>;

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

  /// Until next() has something other than Dry.
  void wait();

  /// The position just past the bytes handed out so far.
  [[nodiscard]] std::uint64_t position() const { return read_; }

  /// Copies bytes that were handed out before. False if they are not all within the history.
  [[nodiscard]] bool recall(std::uint64_t position, std::span<std::byte> out) const;

  /// The share of the ring that this reader has yet to read, from 0 to 1.
  [[nodiscard]] double fill() const;

  /// The least fill() among the ring's readers.
  [[nodiscard]] double least_fill() const;

  /// Stops holding the writer back, for good. Only fill() may be called afterwards.
  void leave();

 private:
  friend class Ring;

  /// The oldest position that the writer must leave alone.
  [[nodiscard]] std::uint64_t kept_from() const;
  [[nodiscard]] double fill_locked() const;

  Ring& ring_;
  std::size_t history_bytes_;
  std::uint64_t first_ = 0;
  std::uint64_t released_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t marks_read_ = 0;
  bool left_ = false;
};

}  // namespace chirpd::io
