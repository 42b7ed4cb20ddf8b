#include "io/sinks/registry.hpp"

#include <fmt/core.h>

#include <tuple>

#include "io/sinks/mqtt/kind.hpp"
#include "io/sinks/nats/kind.hpp"
#include "io/sinks/node.hpp"
#include "io/sinks/pmt/kind.hpp"
#include "io/sinks/zmq/kind.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {

std::span<const SinkKind> sink_kinds() {
  static const std::vector kinds{zmq_sink_kind(), pmt_sink_kind(), nats_sink_kind(),
                                 mqtt_sink_kind()};
  return kinds;
}

dsp::SettingList sink_settings() {
  dsp::SettingList all{node_setting()};
  for (const SinkKind& kind : sink_kinds()) all = dsp::joined({all, kind.settings});
  for (dsp::Setting& setting : all) setting.reload = dsp::Reload::restart;
  return under(dsp::Topic::outputs, dsp::Scope::process, all);
}

Sink queued(Sink sink, const SinkOptions& options) {
  struct Queue {
    Sink sink;
    Warn warn;
    std::shared_ptr<SinkMeter> meter;
    Worker worker;

    Queue(Sink to, const SinkOptions& given)
        : sink(std::move(to)),
          warn(given.warn),
          meter(given.meter),
          worker("sink", given.backlog) {}
    ~Queue() { std::ignore = worker.finish(Worker::Clock::now() + std::chrono::milliseconds(500)); }

    void lose(const Event& event, std::string_view why) const {
      meter->lose(1);
      warn(fmt::format("event {} of stream {} was lost: {}", event.seq, event.stream, why));
    }
  };
  const auto queue = std::make_shared<Queue>(std::move(sink), options);
  return [queue](const Published& published) {
    queue->meter->change_waiting(1);
    const bool taken = queue->worker.add(
        [own = queue.get(), event = published.event, run = std::string(published.stamp.run),
         wall_time = published.stamp.wall_time, node = std::string(published.stamp.node),
         json = std::string(published.json)] {
          try {
            own->sink({event, {run, wall_time, node}, json});
            own->meter->deliver(1);
          } catch (const std::exception& error) {
            own->lose(event, error.what());
          }
          own->meter->change_waiting(-1);
        });
    if (taken) return;
    queue->meter->change_waiting(-1);
    queue->lose(published.event, "the queue is full");
  };
}

Sink open_sink(const SinkKind& kind, const SinkOptions& options) {
  if (kind.queue != SinkKind::Queue::given) return kind.open(options);
  return queued(kind.open(options), options);
}

}  // namespace chirpd::io
