#include "tools/bench/system/traffic.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <list>
#include <stdexcept>
#include <thread>

#include "tools/chirpctl/client/client_socket.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::bench {
namespace {

using namespace chirpctl;
using namespace std::chrono_literals;

/// False once the socket's context has been shut down.
bool take_frame(zmq::socket_t& socket, zmq::message_t& frame) {
  while (zmq_msg_recv(frame.handle(), socket.handle(), 0) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

/// For a socket that never makes its sender wait, or has just shown that it has room.
void put_text(zmq::socket_t& socket, std::string_view text, int flags) {
  while (zmq_send(socket.handle(), text.data(), text.size(), flags) < 0 && errno == EINTR) {
  }
}

/// A sleep may overrun by more than the time between messages, so its last part is spent awake.
void pace_until(Exchange::Time due) {
  std::this_thread::sleep_until(due - 200us);
  while (Exchange::Time::clock::now() < due) std::this_thread::yield();
}

class Pusher {
 public:
  explicit Pusher(const std::string& endpoint) {
    socket_.set(zmq::sockopt::reconnect_ivl, 5);
    connect(socket_, endpoint);
  }

  std::vector<Exchange::Time> play(const Playlist& list, const std::stop_token& stop) {
    std::vector<Exchange::Time> sent;
    const std::int64_t messages = list.plays * list.messages_a_play();
    if (list.bytes_per_s > 0) sent.reserve(messages);
    const auto start = Exchange::Time::clock::now();
    for (std::int64_t i = 0; i < messages && !stop.stop_requested(); ++i) {
      if (list.bytes_per_s > 0) {
        const std::chrono::duration<double> after(static_cast<double>(i * list.message_bytes) /
                                                  list.bytes_per_s);
        pace_until(start + std::chrono::duration_cast<Exchange::Time::duration>(after));
        sent.push_back(Exchange::Time::clock::now());
      }
      const std::byte* data = &list.bytes[i % list.messages_a_play() * list.message_bytes];
      while (zmq_send_const(socket_.handle(), data, list.message_bytes, ZMQ_DONTWAIT) < 0) {
        if (!await_room(stop)) return sent;
      }
    }
    if (await_room(stop)) {
      put_text(socket_, R"({"end":true})", ZMQ_SNDMORE);
      put_text(socket_, "", 0);
    }
    return sent;
  }

 private:
  bool await_room(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (ready(socket_, ZMQ_POLLOUT, 50ms)) return true;
    }
    return false;
  }

  zmq::context_t context_;
  zmq::socket_t socket_ = client_socket(context_, zmq::socket_type::push);
};

}  // namespace

struct TrafficClient::Sockets {
  std::function<void()> check;
  std::list<Pusher> pushers;
  zmq::context_t context;
  zmq::socket_t events = client_socket(context, zmq::socket_type::sub);

  /// Waits for `count` events whose topic starts with `last`.
  void receive_until(std::string_view last, std::size_t count, Exchange& exchange) {
    constexpr std::chrono::seconds kPatience(120);
    auto heard = Exchange::Time::clock::now();
    for (zmq::message_t topic, json; count > 0;) {
      if (interrupted()) throw std::runtime_error("interrupted");
      if (Exchange::Time::clock::now() > heard + kPatience) {
        throw std::runtime_error(fmt::format("no {} event came in {} s.", last, kPatience.count()));
      }
      if (zmq_msg_recv(topic.handle(), events.handle(), ZMQ_DONTWAIT) < 0) {
        if (!ready(events, ZMQ_POLLIN, 50ms)) check();
        continue;
      }
      if (topic.more()) take_frame(events, json);
      if (topic.to_string_view().starts_with(last)) --count;
      if (!topic.to_string_view().starts_with("detection/")) continue;
      heard = Exchange::Time::clock::now();
      exchange.detections.push_back({heard, json.to_string()});
    }
  }
};

TrafficClient::TrafficClient(const std::vector<std::string>& sources,
                             const std::vector<std::string>& publishers,
                             std::function<void()> check)
    : sockets_(std::make_unique<Sockets>()) {
  sockets_->check = std::move(check);
  sockets_->events.set(zmq::sockopt::rcvhwm, 0);
  sockets_->events.set(zmq::sockopt::reconnect_ivl, 5);
  sockets_->events.set(zmq::sockopt::subscribe, "");
  for (const std::string& endpoint : publishers) connect(sockets_->events, endpoint);
  Exchange none;
  sockets_->receive_until("health", publishers.size(), none);
  for (const std::string& endpoint : sources) sockets_->pushers.emplace_back(endpoint);
}

TrafficClient::~TrafficClient() = default;

Exchange TrafficClient::play(const Playlist& playlist) {
  Exchange exchange;
  std::vector<std::jthread> senders;
  for (Pusher& pusher : sockets_->pushers) {
    senders.emplace_back([&, first = senders.empty()](const std::stop_token& stop) {
      auto sent = pusher.play(playlist, stop);
      if (first) exchange.sent = std::move(sent);
    });
  }
  sockets_->receive_until("end", senders.size(), exchange);
  senders.clear();
  return exchange;
}

struct BareLoop::Parts {
  std::vector<std::byte> ring;
  Answer answer;
  zmq::context_t context;
  zmq::context_t event_context;
  zmq::socket_t samples = client_socket(context, zmq::socket_type::pull);
  zmq::socket_t events = client_socket(event_context, zmq::socket_type::xpub);
  std::thread thread;

  void publish(std::string_view topic, std::string_view json) {
    put_text(events, topic, ZMQ_SNDMORE);
    put_text(events, json, 0);
  }

  void run() {
    zmq::message_t frame;
    if (!take_frame(events, frame)) return;  // The subscription.
    publish("health/", "{}");
    std::size_t at = 0;
    for (std::int64_t message = 0; take_frame(samples, frame);) {
      if (frame.more()) {
        if (take_frame(samples, frame)) publish("end/", "{}");
        message = 0;
        continue;
      }
      if (at + frame.size() > ring.size()) at = 0;
      std::memcpy(&ring[at], frame.data(), std::min(frame.size(), ring.size()));
      at += frame.size();
      if (const std::int64_t sample = answer ? answer(message++) : kNoAnswer; sample != kNoAnswer) {
        publish("detection/", fmt::format(R"({{"sample":{}}})", sample));
      }
    }
  }
};

BareLoop::BareLoop(const std::string& source, const std::string& publisher, std::size_t ring_bytes,
                   Answer answer)
    : parts_(std::make_unique<Parts>()) {
  parts_->ring.resize(ring_bytes);
  parts_->answer = std::move(answer);
  parts_->samples.bind(source);
  parts_->events.bind(publisher);
  parts_->thread = std::thread([this] { parts_->run(); });
}

BareLoop::~BareLoop() {
  parts_->context.shutdown();
  parts_->event_context.shutdown();
  parts_->thread.join();
}

}  // namespace chirpd::bench
