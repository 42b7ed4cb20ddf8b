#include "io/sinks/registry.hpp"

#include "io/sinks/pmt/kind.hpp"
#include "io/sinks/queued_sink.hpp"
#include "io/sinks/zmq/kind.hpp"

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

std::unique_ptr<Sink> open_sink(const SinkKind& kind, const SinkOptions& options) {
  if (!kind.takes_time) return kind.open(options);
  return std::make_unique<QueuedSink>(kind.open(options), options.backlog, options.warn);
}

}  // namespace chirpd::io
