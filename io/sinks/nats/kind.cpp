#include "io/sinks/nats/kind.hpp"

#include "io/journal/journal_writer.hpp"
#include "io/sinks/nats/courier.hpp"
#include "io/sinks/node.hpp"

namespace chirpd::io {
namespace {

Sink open_nats(const SinkOptions& options) {
  const std::string& journal = options.values.get<JournalSettings>().path;
  const auto courier =
      std::make_shared<nats::Courier>(options.values.get<NatsSettings>(), node_name(options.values),
                                      journal.empty() ? "" : journal + "-nats");
  return with_courier(options, [courier](Outbox& outbox) { courier->serve(outbox); });
}

}  // namespace

SinkKind nats_sink_kind() {
  return {.label = "NATS",
          .settings = kNats.settings<NatsSettings>(),
          .open = open_nats,
          .check = [](const dsp::Values& values) { kNats.check(values.get<NatsSettings>()); },
          .queue = SinkKind::Queue::own};
}

}  // namespace chirpd::io
