#include "io/sinks/zmq/kind.hpp"

#include "io/zmq/endpoint.hpp"
#include "io/zmq/publisher.hpp"

namespace chirpd::io {
namespace {

class JsonSink final : public Sink {
 public:
  explicit JsonSink(const SinkOptions& options)
      : publisher_(options.values.get<PublishSettings>().endpoint, options.backlog, options.keys,
                   options.warn) {}

  void send(const Published& published) override {
    publisher_.send(topic(published.event), published.json);
  }

 private:
  Publisher publisher_;
};

}  // namespace

SinkKind zmq_sink_kind() {
  return {.label = "events",
          .settings =
              {
                  {"publish", "ENDPOINT", "Where the daemon publishes events (PUB).",
                   stored_in(&PublishSettings::endpoint, bound_endpoint())},
              },
          .open = [](const SinkOptions& options) -> std::unique_ptr<Sink> {
            return std::make_unique<JsonSink>(options);
          },
          .binds = true,
          .takes_time = false};
}

}  // namespace chirpd::io
