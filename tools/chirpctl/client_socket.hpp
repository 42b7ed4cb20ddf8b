#pragma once

#include <chrono>
#include <string>
#include <vector>
#include <zmq.hpp>

// ZeroMQ calls for a client that must neither hang on exit nor fail on a signal.
namespace chirpd::chirpctl {

[[nodiscard]] zmq::socket_t client_socket(zmq::context_t& context, zmq::socket_type type);

/// Takes an endpoint as the daemon binds it: every interface is reached through loopback.
void connect(zmq::socket_t& socket, const std::string& endpoint);

/// Whether `event` (ZMQ_POLLIN or ZMQ_POLLOUT) came within `limit` and before any signal.
[[nodiscard]] bool ready(zmq::socket_t& socket, short event, std::chrono::milliseconds limit);

/// One message's frames; none if ready() is false.
[[nodiscard]] std::vector<std::string> receive(zmq::socket_t& socket,
                                               std::chrono::milliseconds limit);

}  // namespace chirpd::chirpctl
