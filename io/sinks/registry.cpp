#include "io/sinks/registry.hpp"

#include <fmt/core.h>

#include <tuple>

#include "io/sinks/pmt/kind.hpp"
#include "io/sinks/zmq/kind.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {

std::span<const SinkKind> sink_kinds() {
  static const std::vector kinds{zmq_sink_kind(), pmt_sink_kind()};
  return kinds;
}

dsp::SettingList sink_settings() {
  dsp::SettingList all;
  for (const SinkKind& kind : sink_kinds()) all = dsp::joined({all, kind.settings});
  for (dsp::Setting& setting : all) setting.reload = dsp::Reload::restart;
  return under(dsp::Topic::outputs, dsp::Scope::process, all);
}

Sink queued(Sink sink, std::size_t capacity, Warn warn) {
  struct Queue {
    Sink sink;
    Warn warn;
    Worker worker;

    Queue(Sink to, std::size_t most, Warn on_loss)
        : sink(std::move(to)), warn(std::move(on_loss)), worker("sink", most) {}
    ~Queue() { std::ignore = worker.finish(Worker::Clock::now() + std::chrono::milliseconds(500)); }

    void lose(const Event& event, std::string_view why) const {
      warn(fmt::format("event {} of stream {} was lost: {}", event.seq, event.stream, why));
    }
  };
  const auto queue = std::make_shared<Queue>(std::move(sink), capacity, std::move(warn));
  return [queue](const Published& published) {
    const bool taken = queue->worker.add(
        [own = queue.get(), event = published.event, run = std::string(published.stamp.run),
         wall_time = published.stamp.wall_time, json = std::string(published.json)] {
          try {
            own->sink({event, {run, wall_time}, json});
          } catch (const std::exception& error) {
            own->lose(event, error.what());
          }
        });
    if (!taken) queue->lose(published.event, "the queue is full");
  };
}

Sink open_sink(const SinkKind& kind, const SinkOptions& options) {
  if (!kind.takes_time) return kind.open(options);
  return queued(kind.open(options), options.backlog, options.warn);
}

}  // namespace chirpd::io
