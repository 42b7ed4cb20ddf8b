#include "io/sinks/zmq/kind.hpp"

#include "io/zmq/endpoint.hpp"
#include "io/zmq/publisher.hpp"

namespace chirpd::io {
namespace {

Sink open_json(const SinkOptions& options) {
  const auto publisher = std::make_shared<Publisher>(options.values.get<PublishSettings>().endpoint,
                                                     options.backlog, options.keys, options.warn);
  return [publisher](const Published& published) {
    publisher->send(topic(published.event), published.json);
  };
}

}  // namespace

SinkKind zmq_sink_kind() {
  return {.label = "events",
          .settings =
              {
                  {"publish", "ENDPOINT", "Where the daemon publishes events (PUB).",
                   stored_in(&PublishSettings::endpoint, bound_endpoint())},
              },
          .open = open_json,
          .binds = true,
          .queue = SinkKind::Queue::none};
}

}  // namespace chirpd::io
