#include "io/sinks/pmt/kind.hpp"

#include "io/sinks/pmt/event_pmt.hpp"
#include "io/zmq/endpoint.hpp"
#include "io/zmq/publisher.hpp"

namespace chirpd::io {
namespace {

Sink open_pmt(const SinkOptions& options) {
  const auto publisher = std::make_shared<Publisher>(options.values.get<PmtSettings>().endpoint,
                                                     options.backlog, options.keys, options.warn);
  return [publisher](const Published& published) {
    publisher->send("", to_pmt(published.event, published.stamp));
  };
}

}  // namespace

SinkKind pmt_sink_kind() {
  return {
      .label = "PMTs",
      .settings =
          {
              {"publish-pmt", "ENDPOINT",
               "Where the daemon also publishes events as PMT dictionaries, for GNU Radio's ZMQ "
               "SUB Message Source.",
               stored_in(&PmtSettings::endpoint, bound_endpoint())},
          },
      .open = open_pmt,
      .binds = true};
}

}  // namespace chirpd::io
