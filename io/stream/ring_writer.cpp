#include "io/stream/ring_writer.hpp"

#include <algorithm>
#include <utility>

namespace chirpd::io {
namespace {

using Clock = std::chrono::steady_clock;

/// A long wait is taken in slices, so that the counter moves while it lasts.
constexpr std::chrono::milliseconds kWaitSlice(100);
constexpr std::chrono::seconds kBacklogTime(1);

}  // namespace

RingWriter::RingWriter(Ring& ring, WhenFull when_full, std::function<void()> before_wait)
    : ring_(ring), when_full_(when_full), before_wait_(std::move(before_wait)) {}

void RingWriter::mark(const Mark& mark) {
  if (const auto* anchor = std::get_if<Anchor>(&mark); anchor != nullptr && dropping_) {
    const std::optional<double> earlier_s = anchor_ ? anchor_->step_s : std::nullopt;
    anchor_ = *anchor;
    if (earlier_s) anchor_->step_s = *earlier_s + anchor->step_s.value_or(0);
    return;
  }
  if (const auto* frame = std::get_if<FrameStart>(&mark); frame != nullptr && dropping_) {
    frame_start_ = *frame;
    return;
  }
  announce_drop();
  if (const auto* start = std::get_if<Start>(&mark)) {
    next_ = start->anchor.sample;
    sample_bytes_ = start->layout.sample_bytes();
  } else if (const auto* gap = std::get_if<Gap>(&mark); gap != nullptr && gap->samples) {
    next_ += *gap->samples;
    missing_ += static_cast<std::uint64_t>(*gap->samples);
  }
  put(mark);
}

void RingWriter::samples(std::span<const std::byte> bytes) {
  const std::size_t count = bytes.size() / sample_bytes_;
  received_ += count;
  if (when_full_ == WhenFull::drop) ring_.overtake_parked(bytes.size());
  dropping_ = when_full_ == WhenFull::drop && must_drop(bytes.size());
  if (dropping_) {
    dropped_ += count;
    unannounced_ += static_cast<std::int64_t>(count);
  } else {
    announce_drop();
    while (!(bytes = bytes.subspan(ring_.write(bytes))).empty()) wait();
  }
  next_ += static_cast<std::int64_t>(count);
}

void RingWriter::flush() {
  if (dropping_ && !must_drop(0)) {
    dropping_ = false;
    announce_drop();
  }
  ring_.flush();
}

bool RingWriter::held_back() const {
  return last_wait_ && Clock::now() - *last_wait_ < kBacklogTime;
}

void RingWriter::read_counters(Counters& counters) const {
  counters.samples_dropped = dropped_;
  counters.samples_received = received_;
  counters.samples_missing = missing_;
  counters.held_back_s = held_back_s_;
}

bool RingWriter::must_drop(std::size_t bytes) const {
  const Ring::Room room = ring_.room();
  const std::size_t half = room.bytes_when_empty / 2;
  if (dropping_) return room.bytes < half || room.marks < ring_.mark_capacity() / 2;
  return room.bytes < std::min(bytes, half) || room.marks < ring_.mark_capacity() / 4;
}

void RingWriter::announce_drop() {
  if (unannounced_ > 0) put(Gap{Gap::Cause::overload, next_ - unannounced_, unannounced_});
  unannounced_ = 0;
  if (anchor_) put(*anchor_);
  anchor_.reset();
  if (frame_start_) put(*frame_start_);
  frame_start_.reset();
}

void RingWriter::put(const Mark& mark) {
  while (!ring_.write(mark)) wait();
}

void RingWriter::wait() {
  before_wait_();
  const Clock::time_point began = Clock::now();
  ring_.wait_for_room(kWaitSlice);
  last_wait_ = Clock::now();
  held_back_s_ = held_back_s_ + std::chrono::duration<double>(*last_wait_ - began).count();
}

}  // namespace chirpd::io
