#pragma once

#include <string>

#include "io/sinks/sink.hpp"

namespace chirpd::io {

struct PublishSettings {
  std::string endpoint = "tcp://127.0.0.1:5556";
};

/// JSON on a PUB socket, under the topic `TYPE/STREAM/`.
[[nodiscard]] SinkKind zmq_sink_kind();

}  // namespace chirpd::io
