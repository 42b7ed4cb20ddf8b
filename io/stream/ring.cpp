#include "io/stream/ring.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace chirpd::io {
namespace {

/// A wake-up costs about as much as copying this much.
constexpr std::size_t kWakeBytes = std::size_t{64} << 10;

std::size_t marks_for(std::size_t capacity) {
  return std::clamp<std::size_t>(capacity / 2048, 64, 65536);
}

/// The bytes from `position` on, in the one or two pieces that circular memory has them in.
std::array<std::span<std::byte>, 2> pieces(const dsp::SampleMemory& memory, std::uint64_t position,
                                           std::size_t size) {
  const std::span<std::byte> all = memory.bytes();
  const std::size_t offset = position % all.size();
  const std::size_t before_seam = std::min(size, all.size() - offset);
  return {all.subspan(offset, before_seam), all.first(size - before_seam)};
}

void copy_in(const dsp::SampleMemory& memory, std::uint64_t position,
             std::span<const std::byte> bytes) {
  for (const std::span<std::byte> piece : pieces(memory, position, bytes.size())) {
    std::memcpy(piece.data(), bytes.data(), piece.size());
    bytes = bytes.subspan(piece.size());
  }
}

}  // namespace

Ring::Ring(std::size_t capacity, dsp::BackendKind kind)
    : memory_(std::make_shared<dsp::SampleMemory>(capacity, kind)),
      capacity_(capacity),
      marks_(marks_for(capacity)) {}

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

void Ring::overtake_parked(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  double least = 1;
  for (const Reader* reader : readers_) least = std::min(least, reader->fill_locked());
  for (Reader* reader : readers_) {
    const bool in_the_way = written_ - reader->kept_from() + bytes > capacity();
    if (reader->parked_ && in_the_way && least < reader->fill_locked() / 2)
      reader->first_ = written_;
  }
}

std::span<std::byte> Ring::reserve(std::size_t bytes) {
  return pieces(*memory_, written_, std::min(bytes, room().bytes)).front();
}

void Ring::commit(std::size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    written_ += bytes;
    for (Reader* reader : readers_) {
      if (!reader->timed_) reader->timed_ = {written_, std::chrono::steady_clock::now()};
    }
  }
  if (written_ - announced_ >= std::min(kWakeBytes, capacity() / 4)) flush();
}

std::size_t Ring::write(std::span<const std::byte> bytes) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const std::span<std::byte> space = reserve(bytes.size() - done);
    if (space.empty()) break;
    if (space.data() != &bytes[done]) std::memmove(space.data(), &bytes[done], space.size());
    commit(space.size());
    done += space.size();
  }
  return done;
}

bool Ring::write(const Mark& mark) {
  {
    const std::lock_guard lock(mutex_);
    if (room_locked().marks == 0) return false;
    marks_[marks_written_++ % marks_.size()] = {written_, mark};
    place_.follow(mark, written_);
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

bool Ring::move_to(const Memory& memory) {
  const std::size_t size = memory->bytes().size();
  const auto scaled = [&](std::size_t history) {
    return static_cast<std::size_t>(static_cast<double>(history) / static_cast<double>(capacity()) *
                                    static_cast<double>(size));
  };
  const auto kept_by = [&](const Reader& reader) {
    return reader.kept_with(std::min(scaled(reader.history_bytes_), reader.history_bytes_));
  };
  const std::lock_guard lock(mutex_);
  std::uint64_t position = written_;
  for (const Reader* reader : readers_) position = std::min(position, kept_by(*reader));
  if (written_ - position > size) return false;
  for (const std::span<std::byte> piece : pieces(*memory_, position, written_ - position)) {
    copy_in(*memory, position, piece);
    position += piece.size();
  }
  for (Reader* reader : readers_) {
    reader->first_ = kept_by(*reader);
    reader->history_bytes_ = scaled(reader->history_bytes_);
  }
  memory_ = memory;
  capacity_ = size;
  return true;
}

Place Ring::place() const {
  const std::lock_guard lock(mutex_);
  return place_.at(written_);
}

Ring::Reader::Reader(Ring& ring, std::size_t history_bytes)
    : ring_(ring), history_bytes_(history_bytes) {
  const std::lock_guard lock(ring_.mutex_);
  if (history_bytes == kHalf) history_bytes_ = ring.capacity() / 2;
  if (history_bytes_ > ring.capacity() / 2) {
    throw std::invalid_argument("a reader's history may take at most half of the ring");
  }
  joined_ = ring_.place_.at(ring_.written_);
  first_ = released_ = read_ = ring_.written_;
  marks_read_ = ring_.marks_written_;
  ring_.readers_.push_back(this);
}

void Ring::Reader::release() {
  const std::lock_guard lock(ring_.mutex_);
  release_locked();
}

void Ring::Reader::release_locked() {
  if (std::exchange(released_, read_) != read_) ring_.writable_.notify_one();
}

Ring::Reader::Item Ring::Reader::next(std::size_t max_bytes) {
  const std::lock_guard lock(ring_.mutex_);
  release_locked();
  caught_up_ = false;
  if (memory_ != ring_.memory_) memory_ = ring_.memory_;
  const Limit limit = limit_.value_or(Limit{ring_.written_, ring_.marks_written_});
  const std::size_t offset = read_ % ring_.capacity();
  std::uint64_t end =
      std::min<std::uint64_t>(std::min(limit.bytes, ring_.written_),
                              read_ + std::min(max_bytes, ring_.capacity() - offset));
  overtaken_ = read_ < first_;
  if (overtaken_) end = std::min(end, first_);
  if (marks_read_ != limit.marks) {
    const Placed& placed = ring_.marks_[marks_read_ % ring_.marks_.size()];
    if (placed.position <= (std::holds_alternative<Anchor>(placed.mark) ? end : read_)) {
      ++marks_read_;
      ring_.writable_.notify_one();
      return placed.mark;
    }
    end = std::min(end, placed.position);
  }
  if (end == read_)
    return ring_.closed_ || (limit_ && read_ == limit.bytes) ? Item(Closed{}) : Item(Dry{});
  const std::span<const std::byte> bytes = memory_->bytes().subspan(offset, end - read_);
  read_ = end;
  caught_up_ =
      end == ring_.written_ && marks_read_ == ring_.marks_written_ && bytes.size() < max_bytes;
  return bytes;
}

void Ring::Reader::wait() {
  std::unique_lock lock(ring_.mutex_);
  ring_.readable_.wait(lock, [this] {
    return woken_ || ring_.closed_ || read_ != ring_.written_ ||
           marks_read_ != ring_.marks_written_;
  });
  woken_ = false;
}

void Ring::Reader::park(bool parked) {
  const std::lock_guard lock(ring_.mutex_);
  parked_ = parked;
}

bool Ring::Reader::has_neighbours() const {
  const std::lock_guard lock(ring_.mutex_);
  return ring_.readers_.size() > 1;
}

void Ring::Reader::wake() {
  const std::lock_guard lock(ring_.mutex_);
  woken_ = true;
  ring_.readable_.notify_all();
}

void Ring::Reader::close() {
  {
    const std::lock_guard lock(ring_.mutex_);
    if (!limit_)
      limit_ = {ring_.written_ + ring_.place_.at(ring_.written_).skip_bytes, ring_.marks_written_};
  }
  wake();
}

std::optional<std::chrono::steady_clock::time_point> Ring::Reader::take_arrival() {
  const std::lock_guard lock(ring_.mutex_);
  if (!timed_ || timed_->end > released_) return std::nullopt;
  return std::exchange(timed_, std::nullopt)->time;
}

std::optional<std::chrono::steady_clock::time_point> Ring::Reader::timed_arrival() const {
  const std::lock_guard lock(ring_.mutex_);
  return timed_ && !left_ ? std::optional(timed_->time) : std::nullopt;
}

bool Ring::Reader::recall(std::uint64_t position, std::span<std::byte> out) const {
  std::unique_lock lock(ring_.mutex_);
  if (position < kept_from() || position > read_ || out.size() > read_ - position) return false;
  const Memory memory = ring_.memory_;
  const bool parked = std::exchange(parked_, false);
  lock.unlock();
  std::byte* to = out.data();
  for (const auto piece : pieces(*memory, position, out.size()))
    to = std::ranges::copy(piece, to).out;
  lock.lock();
  parked_ = parked;
  return true;
}

std::uint64_t Ring::Reader::oldest() const {
  const std::lock_guard lock(ring_.mutex_);
  return kept_from();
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

std::uint64_t Ring::Reader::kept_with(std::size_t history_bytes) const {
  return std::max(first_, released_ - std::min<std::uint64_t>(history_bytes, released_));
}

double Ring::Reader::fill_locked() const {
  if (left_) return 0;
  const auto share = [](std::uint64_t used, std::size_t size) {
    return static_cast<double>(used) / static_cast<double>(size);
  };
  return std::max(
      share(ring_.written_ - std::max(released_, first_), ring_.capacity() - history_bytes_),
      share(ring_.marks_written_ - marks_read_, ring_.marks_.size()));
}

}  // namespace chirpd::io
