#pragma once

#include "io/sinks/broker/settings.hpp"
#include "io/sinks/sink.hpp"

namespace chirpd::io {

struct NatsSettings : BrokerSettings {};

inline constexpr BrokerProtocol kNats{
    {"nats", 4222},
    {"tls", 4222},
    "publish-nats",
    "nats-credentials",
    "nats-ca",
    "nats-cert",
    "nats-key",
    "NATS servers whose JetStream stream CHIRPD keeps a fleet's events, once each and in order.",
    "A NATS user's .creds file, or a file with one line: USER:PASSWORD, or a token."};

/// JSON in JetStream, under the subject `chirpd.NODE.STREAM.TYPE`.
[[nodiscard]] SinkKind nats_sink_kind();

}  // namespace chirpd::io
