#include "io/sinks/queued_sink.hpp"

#include <fmt/core.h>

#include <chrono>

namespace chirpd::io {

QueuedSink::QueuedSink(std::unique_ptr<Sink> sink, std::size_t capacity, Warn warn)
    : sink_(std::move(sink)), warn_(std::move(warn)), worker_("sink", capacity) {}

QueuedSink::~QueuedSink() {
  std::ignore = worker_.finish(std::chrono::steady_clock::now() + std::chrono::milliseconds(500));
}

void QueuedSink::send(const Published& published) {
  const bool queued =
      worker_.add([this, event = published.event, run = std::string(published.stamp.run),
                   wall_time = published.stamp.wall_time, json = std::string(published.json)] {
        try {
          sink_->send({event, {run, wall_time}, json});
        } catch (const std::exception& error) {
          warn_(fmt::format("event {} of stream {} was lost: {}", event.seq, event.stream,
                            error.what()));
        }
      });
  if (!queued)
    warn_(fmt::format("event {} of stream {} was lost: the queue is full", published.event.seq,
                      published.event.stream));
}

}  // namespace chirpd::io
