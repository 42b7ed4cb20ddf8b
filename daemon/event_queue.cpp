#include "daemon/event_queue.hpp"

#include <algorithm>
#include <utility>

#include "daemon/picture_merging.hpp"

namespace chirpd::daemon {

EventQueue::EventQueue(std::function<void()> on_first) : on_first_(std::move(on_first)) {}

void EventQueue::publish(io::Event event) {
  std::unique_lock lock(mutex_);
  has_room_.wait(
      lock, [this] { return closed_ || (events_.size() < kCapacity && pictures_ < kMaxPictures); });
  add(std::move(event), std::move(lock));
}

void EventQueue::offer(const std::string& stream, const dsp::Picture& picture) {
  std::unique_lock lock(mutex_);
  if (events_.size() >= kCapacity / 2 || pictures_ >= kMaxPictures / 2) {
    const auto last = std::find_if(events_.rbegin(), events_.rend(), [&](const io::Event& event) {
      return (is_for_viewers(event) || std::holds_alternative<io::StartEvent>(event.body)) &&
             event.stream == stream;
    });
    if (last != events_.rend() && is_for_viewers(*last)) {
      std::visit(
          [&]<class Kind>(Kind& into) {
            if (const auto* later = std::get_if<Kind>(&picture)) merge(into, *later);
          },
          std::get<io::SpectrumEvent>(last->body).picture);
      return;
    }
    if (events_.size() >= kCapacity || pictures_ >= kMaxPictures) return;
  }
  add({stream, 0, 0, io::SpectrumEvent{picture}}, std::move(lock));
}

void EventQueue::add(io::Event event, std::unique_lock<std::mutex> lock) {
  if (closed_) return;
  if (std::holds_alternative<io::SpectrumEvent>(event.body)) ++pictures_;
  events_.push_back(std::move(event));
  const bool first = events_.size() == 1;
  lock.unlock();
  if (first) on_first_();
}

void EventQueue::take(std::vector<io::Event>& events) {
  events.clear();
  const std::lock_guard lock(mutex_);
  events.swap(events_);
  pictures_ = 0;
  has_room_.notify_all();
}

void EventQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_room_.notify_all();
}

}  // namespace chirpd::daemon
