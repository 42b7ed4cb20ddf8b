#include "io/ring.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace chirpd::io {
namespace {

/// A wake-up costs about as much as copying this much.
constexpr std::size_t kWakeBytes = std::size_t{64} << 10;

std::size_t marks_for(std::size_t capacity) {
  return std::clamp<std::size_t>(capacity / 2048, 64, 65536);
}

}  // namespace

Ring::Ring(std::size_t capacity, dsp::BackendKind kind)
    : memory_(capacity, kind), marks_(marks_for(capacity)) {}

Ring::Room Ring::room() const {
  const std::lock_guard lock(mutex_);
  return room_locked();
}

Ring::Room Ring::room_locked() const {
  Room room{capacity(), marks_.size(), capacity()};
  for (const Reader* reader : readers_) {
    room.bytes = std::min<std::size_t>(room.bytes, capacity() - (written_ - reader->kept_from()));
    room.marks =
        std::min<std::size_t>(room.marks, marks_.size() - (marks_written_ - reader->marks_read_));
    room.bytes_when_empty = std::min(room.bytes_when_empty, capacity() - reader->history_bytes_);
  }
  return room;
}

std::size_t Ring::write(std::span<const std::byte> bytes) {
  const std::size_t size = std::min(bytes.size(), room().bytes);
  if (size == 0) return 0;
  const std::size_t offset = written_ % capacity();
  const std::size_t before_seam = std::min(size, capacity() - offset);
  std::memcpy(memory_.bytes().data() + offset, bytes.data(), before_seam);
  std::memcpy(memory_.bytes().data(), bytes.data() + before_seam, size - before_seam);
  {
    const std::lock_guard lock(mutex_);
    written_ += size;
  }
  if (written_ - announced_ >= std::min(kWakeBytes, capacity() / 4)) flush();
  return size;
}

bool Ring::write(const Mark& mark) {
  {
    const std::lock_guard lock(mutex_);
    if (room_locked().marks == 0) return false;
    marks_[marks_written_++ % marks_.size()] = {written_, mark};
  }
  if (!std::holds_alternative<Anchor>(mark) || marks_written_ % 16 == 0) flush();
  return true;
}

void Ring::flush() {
  announced_ = written_;
  readable_.notify_all();
}

void Ring::wait_for_room(std::chrono::milliseconds timeout) {
  flush();
  std::unique_lock lock(mutex_);
  writable_.wait_for(lock, timeout, [this] {
    const Room room = room_locked();
    return room.bytes > 0 && room.marks > 0;
  });
}

void Ring::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  flush();
}

Ring::Reader::Reader(Ring& ring, std::size_t history_bytes)
    : ring_(ring), history_bytes_(history_bytes) {
  if (history_bytes > ring.capacity() / 2) {
    throw std::invalid_argument("a reader's history may take at most half of the ring");
  }
  const std::lock_guard lock(ring_.mutex_);
  first_ = released_ = read_ = ring_.written_;
  marks_read_ = ring_.marks_written_;
  ring_.readers_.push_back(this);
}

Ring::Reader::Item Ring::Reader::next(std::size_t max_bytes) {
  const std::lock_guard lock(ring_.mutex_);
  if (released_ != read_) {
    released_ = read_;
    ring_.writable_.notify_one();
  }
  const std::size_t offset = read_ % ring_.capacity();
  std::uint64_t end = std::min<std::uint64_t>(
      ring_.written_, read_ + std::min(max_bytes, ring_.capacity() - offset));
  if (marks_read_ != ring_.marks_written_) {
    const Placed& placed = ring_.marks_[marks_read_ % ring_.marks_.size()];
    if (placed.position <= (std::holds_alternative<Anchor>(placed.mark) ? end : read_)) {
      ++marks_read_;
      ring_.writable_.notify_one();
      return placed.mark;
    }
    end = std::min(end, placed.position);
  }
  if (end == read_) return ring_.closed_ ? Item(Closed{}) : Item(Dry{});
  const std::span<const std::byte> bytes = ring_.memory_.bytes().subspan(offset, end - read_);
  read_ = end;
  return bytes;
}

void Ring::Reader::wait() {
  std::unique_lock lock(ring_.mutex_);
  ring_.readable_.wait(lock, [this] {
    return ring_.closed_ || read_ != ring_.written_ || marks_read_ != ring_.marks_written_;
  });
}

bool Ring::Reader::recall(std::uint64_t position, std::span<std::byte> out) const {
  if (position < kept_from() || position > read_ || out.size() > read_ - position) return false;
  const std::span<const std::byte> memory = ring_.memory_.bytes();
  const std::size_t offset = position % memory.size();
  const std::size_t before_seam = std::min(out.size(), memory.size() - offset);
  std::ranges::copy(memory.subspan(offset, before_seam), out.data());
  std::ranges::copy(memory.first(out.size() - before_seam), out.data() + before_seam);
  return true;
}

double Ring::Reader::fill() const {
  const std::lock_guard lock(ring_.mutex_);
  return fill_locked();
}

double Ring::Reader::least_fill() const {
  const std::lock_guard lock(ring_.mutex_);
  double least = 1;
  for (const Reader* reader : ring_.readers_) least = std::min(least, reader->fill_locked());
  return least;
}

void Ring::Reader::leave() {
  const std::lock_guard lock(ring_.mutex_);
  left_ = true;
  std::erase(ring_.readers_, this);
  ring_.writable_.notify_one();
}

std::uint64_t Ring::Reader::kept_from() const {
  return released_ - std::min<std::uint64_t>(history_bytes_, released_ - first_);
}

double Ring::Reader::fill_locked() const {
  if (left_) return 0;
  const auto share = [](std::uint64_t used, std::size_t size) {
    return static_cast<double>(used) / static_cast<double>(size);
  };
  return std::max(share(ring_.written_ - released_, ring_.capacity() - history_bytes_),
                  share(ring_.marks_written_ - marks_read_, ring_.marks_.size()));
}

}  // namespace chirpd::io
