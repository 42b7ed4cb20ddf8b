#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <zmq.hpp>

#include "tests/scratch_folder.hpp"

namespace chirpd::io {

inline constexpr int kPatienceMs = 30'000;

/// Whether it came true within a time that only a fault could use up.
inline bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kPatienceMs);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

/// A folder for a test's ipc endpoints, and the context of its own ends of them.
class Sockets {
 public:
  [[nodiscard]] std::string path(const std::string& name) const { return folder_.path(name); }
  [[nodiscard]] std::string endpoint(const std::string& name) const {
    return "ipc://" + path(name);
  }

  zmq::socket_t open(zmq::socket_type type) {
    zmq::socket_t socket(context_, type);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::sndtimeo, kPatienceMs);
    socket.set(zmq::sockopt::rcvtimeo, kPatienceMs);
    return socket;
  }

  zmq::socket_t connect(zmq::socket_type type, const std::string& name) {
    zmq::socket_t socket = open(type);
    if (type == zmq::socket_type::sub) socket.set(zmq::sockopt::subscribe, "");
    socket.connect(endpoint(name));
    return socket;
  }

 private:
  test::ScratchFolder folder_;
  zmq::context_t context_;
};

template <class Frame>
void send_frames(zmq::socket_t& socket, const Frame& last) {
  if (!socket.send(zmq::const_buffer(last.data(), last.size()))) {
    throw std::runtime_error("the send timed out");
  }
}

template <class Second, class... Rest>
void send_frames(zmq::socket_t& socket, const std::string& first, const Second& second,
                 const Rest&... rest) {
  if (!socket.send(zmq::buffer(first), zmq::send_flags::sndmore)) {
    throw std::runtime_error("the send timed out");
  }
  send_frames(socket, second, rest...);
}

}  // namespace chirpd::io
