#pragma once

#include <span>

#include "io/sinks/sink.hpp"

namespace chirpd::io {

[[nodiscard]] std::span<const SinkKind> sink_kinds();

/// Those of every kind. Only a restart changes one.
[[nodiscard]] dsp::SettingList sink_settings();

/// Gives a sink its events on a thread of its own. Those that find the queue full are lost, and
/// `warn` says so.
[[nodiscard]] Sink queued(Sink sink, std::size_t capacity, Warn warn);

/// A sink that never waits. Throws EndpointError.
[[nodiscard]] Sink open_sink(const SinkKind& kind, const SinkOptions& options);

}  // namespace chirpd::io
