#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tools/chirpctl/client/client_socket.hpp"

// Both ends of a benchmark's ZeroMQ traffic.
namespace chirpd::bench {

/// What each sender sends, as bare samples that it does not copy, and then `end`.
struct Playlist {
  std::span<const std::byte> bytes;  ///< A whole number of messages.
  std::size_t message_bytes = 0;
  std::int64_t plays = 1;
  double bytes_per_s = 0;  ///< 0 is as fast as they are taken.

  [[nodiscard]] std::int64_t messages_a_play() const {
    return static_cast<std::int64_t>(bytes.size() / message_bytes);
  }
};

struct Exchange {
  using Time = std::chrono::steady_clock::time_point;
  struct Detection {
    Time received;
    std::string json;
  };

  std::vector<Time> sent;  ///< Of each of the first sender's messages, if they were paced.
  std::vector<Detection> detections;
  std::string end;  ///< The JSON of the last `end`.
};

/// A sender for each of `sources`, with a thread and an I/O thread of its own, and one subscriber
/// to all of `publishers`.
class TrafficClient {
 public:
  /// Waits for an event from each publisher. `check` is called during any silence, and may throw.
  /// Each call throws std::runtime_error after an interrupt or a long silence.
  TrafficClient(const std::vector<std::string>& sources, const std::vector<std::string>& publishers,
                std::function<void()> check);

  /// Returns when the `end` of every source has been published.
  [[nodiscard]] Exchange play(const Playlist& playlist);

 private:
  struct Pusher {
    zmq::context_t context;
    zmq::socket_t socket = chirpctl::client_socket(context, zmq::socket_type::push);
  };

  /// Waits for `count` events whose topic starts with `last`.
  void receive_until(std::string_view last, std::size_t count, Exchange& exchange);

  std::function<void()> check_;
  std::list<Pusher> pushers_;
  zmq::context_t context_;
  zmq::socket_t events_ = chirpctl::client_socket(context_, zmq::socket_type::sub);
};

/// The least that a daemon could do: receive each message, and copy it once into a ring.
class BareLoop {
 public:
  /// The `sample` of the detection that a message completes, or kNoAnswer.
  using Answer = std::function<std::int64_t(std::int64_t message)>;
  static constexpr std::int64_t kNoAnswer = -1;

  /// Binds both. It counts messages from each `end`, which it publishes.
  BareLoop(const std::string& source, const std::string& publisher, std::size_t ring_bytes,
           Answer answer = {});
  ~BareLoop();

 private:
  void publish(std::string_view topic, std::string_view json);
  void run();

  std::vector<std::byte> ring_;
  Answer answer_;
  zmq::context_t context_;
  zmq::context_t event_context_;
  zmq::socket_t samples_ = chirpctl::client_socket(context_, zmq::socket_type::pull);
  zmq::socket_t events_ = chirpctl::client_socket(event_context_, zmq::socket_type::xpub);
  std::thread thread_;
};

}  // namespace chirpd::bench
