#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "io/events/event.hpp"
#include "io/events/event_json.hpp"
#include "tests/io/recorded_stream.hpp"

namespace chirpd::daemon {

/// Keeps events. For any thread.
class RecordedEvents final : public io::EventSink {
 public:
  void publish(io::Event event) override {
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
  }

  [[nodiscard]] std::vector<io::Event> all() const {
    const std::lock_guard lock(mutex_);
    return events_;
  }

  template <class Body>
  [[nodiscard]] std::vector<Body> only() const {
    std::vector<Body> bodies;
    for (const io::Event& event : all()) {
      if (const auto* body = std::get_if<Body>(&event.body)) bodies.push_back(*body);
    }
    return bodies;
  }

  [[nodiscard]] io::Story story() const {
    io::Story story;
    for (const io::Event& event : all()) story.push_back(in_words(event));
    return story;
  }

 private:
  static std::string in_words(const io::Event& event) {
    if (const auto* found = std::get_if<io::DetectionEvent>(&event.body)) {
      return "track " + std::to_string(found->detection.track) + " at " +
             std::to_string(found->detection.sample);
    }
    if (const auto* start = std::get_if<io::StartEvent>(&event.body)) {
      return io::in_words(start->start);
    }
    if (const auto* gap = std::get_if<io::Gap>(&event.body)) return io::in_words(*gap);
    if (const auto* end = std::get_if<io::EndEvent>(&event.body)) {
      return "end after " + std::to_string(end->samples);
    }
    return std::string(io::type_name(event));
  }

  mutable std::mutex mutex_;
  std::vector<io::Event> events_;
};

}  // namespace chirpd::daemon
