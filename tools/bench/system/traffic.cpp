#include "tools/bench/system/traffic.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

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

bool await_room(zmq::socket_t& socket, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (ready(socket, ZMQ_POLLOUT, 50ms)) return true;
  }
  return false;
}

std::vector<Exchange::Time> push(zmq::socket_t& socket, const Playlist& list,
                                 const std::stop_token& stop) {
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
    while (zmq_send_const(socket.handle(), data, list.message_bytes, ZMQ_DONTWAIT) < 0) {
      if (!await_room(socket, stop)) return sent;
    }
  }
  if (await_room(socket, stop)) {
    put_text(socket, R"({"end":true})", ZMQ_SNDMORE);
    put_text(socket, "", 0);
  }
  return sent;
}

}  // namespace

void TrafficClient::receive_until(std::string_view last, std::size_t count, Exchange& exchange) {
  constexpr std::chrono::seconds kPatience(120);
  auto heard = Exchange::Time::clock::now();
  for (zmq::message_t topic, json; count > 0;) {
    if (interrupted()) throw std::runtime_error("interrupted");
    if (Exchange::Time::clock::now() > heard + kPatience) {
      throw std::runtime_error(fmt::format("no {} event came in {} s.", last, kPatience.count()));
    }
    if (zmq_msg_recv(topic.handle(), events_.handle(), ZMQ_DONTWAIT) < 0) {
      if (!ready(events_, ZMQ_POLLIN, 50ms)) check_();
      continue;
    }
    if (topic.more()) take_frame(events_, json);
    if (topic.to_string_view().starts_with(last)) --count;
    if (topic.to_string_view().starts_with("end/")) exchange.end = json.to_string();
    if (!topic.to_string_view().starts_with("detection/")) continue;
    heard = Exchange::Time::clock::now();
    exchange.detections.push_back({heard, json.to_string()});
  }
}

TrafficClient::TrafficClient(const std::vector<std::string>& sources,
                             const std::vector<std::string>& publishers,
                             std::function<void()> check)
    : check_(std::move(check)) {
  events_.set(zmq::sockopt::rcvhwm, 0);
  events_.set(zmq::sockopt::reconnect_ivl, 5);
  events_.set(zmq::sockopt::subscribe, "");
  for (const std::string& endpoint : publishers) connect(events_, endpoint);
  Exchange none;
  receive_until("health", publishers.size(), none);
  for (const std::string& endpoint : sources) {
    zmq::socket_t& socket = pushers_.emplace_back().socket;
    socket.set(zmq::sockopt::reconnect_ivl, 5);
    connect(socket, endpoint);
  }
}

Exchange TrafficClient::play(const Playlist& playlist) {
  Exchange exchange;
  std::vector<std::jthread> senders;
  for (Pusher& pusher : pushers_) {
    senders.emplace_back([&, first = senders.empty()](const std::stop_token& stop) {
      auto sent = push(pusher.socket, playlist, stop);
      if (first) exchange.sent = std::move(sent);
    });
  }
  receive_until("end", senders.size(), exchange);
  senders.clear();
  return exchange;
}

void BareLoop::publish(std::string_view topic, std::string_view json) {
  put_text(events_, topic, ZMQ_SNDMORE);
  put_text(events_, json, 0);
}

void BareLoop::run() {
  zmq::message_t frame;
  if (!take_frame(events_, frame)) return;  // The subscription.
  publish("health/", "{}");
  std::size_t at = 0;
  for (std::int64_t message = 0; take_frame(samples_, frame);) {
    if (frame.more()) {
      if (take_frame(samples_, frame)) publish("end/", "{}");
      message = 0;
      continue;
    }
    if (at + frame.size() > ring_.size()) at = 0;
    std::memcpy(&ring_[at], frame.data(), std::min(frame.size(), ring_.size()));
    at += frame.size();
    if (const std::int64_t sample = answer_ ? answer_(message++) : kNoAnswer; sample != kNoAnswer) {
      publish("detection/", fmt::format(R"({{"sample":{}}})", sample));
    }
  }
}

BareLoop::BareLoop(const std::string& source, const std::string& publisher, std::size_t ring_bytes,
                   Answer answer)
    : ring_(ring_bytes), answer_(std::move(answer)) {
  samples_.bind(source);
  events_.bind(publisher);
  thread_ = std::thread([this] { run(); });
}

BareLoop::~BareLoop() {
  context_.shutdown();
  event_context_.shutdown();
  thread_.join();
}

}  // namespace chirpd::bench
