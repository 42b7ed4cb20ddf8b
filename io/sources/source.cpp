#include "io/sources/source.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace chirpd::io {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kMaxReceipts = 16;

Source::Clock::duration stall_timeout_of(const SourceOptions& options) {
  return std::chrono::duration_cast<Source::Clock::duration>(
      std::chrono::duration<double>(options.settings().stall_timeout_s));
}

}  // namespace

Source::Source(const SourceOptions& options, bool lossy, const Warn& warn,
               std::function<void()> before_wait)
    : stall_timeout_(stall_timeout_of(options)),
      ring_(options.buffer_bytes, options.memory),
      stop_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"),
      writer_(ring_, options.when_full(), std::move(before_wait)),
      watch_(writer_, warn, lossy ? SourceWatch::Link::lossy : SourceWatch::Link::reliable),
      sequencer_(options.samples(), options.settings().clock, watch_, warn),
      clock_offset_s_(kUnknown),
      handover_(options.handover) {}

void Source::start(std::function<void(std::string_view)> on_failure) {
  thread_ = std::thread([this, on_failure = std::move(on_failure)] {
    pthread_setname_np(pthread_self(), "source");
    try {
      if (handover_) sequencer_.take_over(*handover_);
      receive_until_stopped();
    } catch (const std::exception& error) {
      on_failure(error.what());
    }
    sequencer_.take({.end = true}, {});
    ring_.close();
  });
}

void Source::stop() {
  stopping_ = true;
  eventfd_write(stop_.get(), 1);
}

void Source::join() {
  stop();
  if (thread_.joinable()) thread_.join();
}

Counters Source::counters() const {
  Counters counters;
  {
    // First, so that the counts include all that a receipt names.
    const std::lock_guard lock(receipt_mutex_);
    counters.receipts = receipts_;
  }
  writer_.read_counters(counters);
  counters.messages_rejected = rejected_;
  read_own_counters(counters);
  counters.clipped_share = watch_.clipped();
  counters.samples_overdue = watch_.overdue();
  if (const double offset_s = clock_offset_s_; !std::isnan(offset_s)) {
    counters.clock_offset_s = offset_s;
  }
  return counters;
}

void Source::write_receipt(const std::string& sender, std::string_view reason) {
  if (sender.empty()) return;
  const std::lock_guard lock(receipt_mutex_);
  if (const auto known = std::ranges::find(receipts_, sender, &Receipt::sender);
      known != receipts_.end()) {
    std::rotate(known, known + 1, receipts_.end());
  } else {
    if (receipts_.size() == kMaxReceipts) receipts_.erase(receipts_.begin());
    receipts_.push_back({sender});
  }
  Receipt& receipt = receipts_.back();
  ++(reason.empty() ? receipt.taken : receipt.rejected);
  if (!reason.empty()) receipt.reason = reason;
}

void Source::reconfigure(const SourceOptions& options, const Ring::Memory& memory) {
  const std::lock_guard lock(change_mutex_);
  change_ = options;
  if (memory) next_memory_ = memory;
  changing_ = true;
  eventfd_write(stop_.get(), 1);
}

std::optional<SourceOptions> Source::take_options(
    const std::function<void(const SourceOptions&)>& before) {
  if (!changing_) return std::nullopt;
  std::unique_lock lock(change_mutex_);
  if (next_memory_ && ring_.move_to(next_memory_)) next_memory_.reset();
  changing_ = next_memory_ != nullptr;
  std::optional<SourceOptions> next = std::exchange(change_, std::nullopt);
  if (!next) return next;
  eventfd_t wakes = 0;
  eventfd_read(stop_.get(), &wakes);
  lock.unlock();
  if (stopping_) stop();
  if (before) before(*next);
  stall_timeout_ = stall_timeout_of(*next);
  writer_.set_when_full(next->when_full());
  sequencer_.presume(next->samples(), next->settings().clock);
  return next;
}

Arrival Source::begin_message() {
  if (std::exchange(stalled_, false)) watch_.mark(Resumed{});
  return {wall_clock_now(), writer_.held_back()};
}

void Source::end_message(bool ends_stream) {
  streaming_ = !ends_stream;
  clock_offset_s_ = sequencer_.clock_offset_s().value_or(kUnknown);
  heard_ = Clock::now();
  watch_.arrived(heard_, writer_.held_back());
}

std::optional<Source::Clock::time_point> Source::stall_time() const {
  if (!streaming_ || stalled_) return std::nullopt;
  return heard_ + stall_timeout_;
}

bool Source::check_stall() {
  const std::optional<Clock::time_point> due = stall_time();
  if (!due || Clock::now() < *due) return false;
  stalled_ = true;
  watch_.mark(Stalled{});
  return true;
}

}  // namespace chirpd::io
