#pragma once

#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "io/events/event.hpp"

namespace chirpd::chirpctl {

/// Prints events in order, a batch at a time. A large batch is printed by a thread of its own while
/// the search goes on, since that can take as long as finding it did.
class EventPrinter {
 public:
  explicit EventPrinter(std::function<void(const io::Event&)> print) : print_(std::move(print)) {}

  void add(io::Event event) { waiting_.push_back(std::move(event)); }

  /// Starts on what has been added. Both throw what printing threw.
  void send();
  /// Returns once all of it is out.
  void finish();

 private:
  void print_batch();

  std::function<void(const io::Event&)> print_;
  std::vector<io::Event> waiting_;
  std::vector<io::Event> batch_;
  std::future<void> printing_;  ///< Last, since its destructor waits for the thread.
};

}  // namespace chirpd::chirpctl
