#pragma once

#include <span>

#include "io/sinks/sink.hpp"

namespace chirpd::io {

[[nodiscard]] std::span<const SinkKind> sink_kinds();

/// `node`, and those of every kind. Only a restart changes one.
[[nodiscard]] dsp::SettingList sink_settings();

/// Gives a sink its events on a thread of its own. Those that find the queue full are lost, and
/// the log says so.
[[nodiscard]] Sink queued(Sink sink, const SinkOptions& options);

/// A sink that never waits. Throws EndpointError.
[[nodiscard]] Sink open_sink(const SinkKind& kind, const SinkOptions& options);

}  // namespace chirpd::io
