#pragma once

#include "io/sinks/sink.hpp"

namespace chirpd::io {

/// JSON at QoS 1, under the topic `chirpd/NODE/STREAM/TYPE`, and `online` or `offline` retained
/// under `chirpd/NODE/status`.
[[nodiscard]] SinkKind mqtt_sink_kind();

}  // namespace chirpd::io
