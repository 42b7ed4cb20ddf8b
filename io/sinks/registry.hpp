#pragma once

#include <span>

#include "io/sinks/sink.hpp"

namespace chirpd::io {

[[nodiscard]] std::span<const SinkKind> sink_kinds();

/// Those of every kind. Only a restart changes one.
[[nodiscard]] dsp::SettingList sink_settings();

/// A sink whose send() never waits. Throws EndpointError.
[[nodiscard]] std::unique_ptr<Sink> open_sink(const SinkKind& kind, const SinkOptions& options);

}  // namespace chirpd::io
