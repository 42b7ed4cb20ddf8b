#include "io/sinks/pmt/kind.hpp"

#include "io/sinks/pmt/event_pmt.hpp"
#include "io/zmq/endpoint.hpp"
#include "io/zmq/publisher.hpp"

namespace chirpd::io {
namespace {

class PmtSink final : public Sink {
 public:
  explicit PmtSink(const SinkOptions& options)
      : publisher_(options.values.get<PmtSettings>().endpoint, options.backlog, options.keys,
                   options.warn) {}

  void send(const Published& published) override {
    publisher_.send("", to_pmt(published.event, published.stamp));
  }

 private:
  Publisher publisher_;
};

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
      .open = [](const SinkOptions& options) -> std::unique_ptr<Sink> {
        return std::make_unique<PmtSink>(options);
      },
      .binds = true};
}

}  // namespace chirpd::io
