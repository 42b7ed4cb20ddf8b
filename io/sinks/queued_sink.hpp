#pragma once

#include "io/sinks/sink.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {

/// Gives another sink its events on a thread of its own. Those that find the queue full are lost,
/// and `warn` says so.
class QueuedSink final : public Sink {
 public:
  QueuedSink(std::unique_ptr<Sink> sink, std::size_t capacity, Warn warn);
  ~QueuedSink() override;

  void send(const Published& published) override;

 private:
  std::unique_ptr<Sink> sink_;
  Warn warn_;
  Worker worker_;
};

}  // namespace chirpd::io
