#include "io/zmq_publisher.hpp"

#include <optional>
#include <utility>
#include <zmq.hpp>

#include "io/event_json.hpp"
#include "io/zmq_binding.hpp"

namespace chirpd::io {
namespace {

constexpr int kLingerMs = 1000;
constexpr std::int64_t kMaxSubscriptionBytes = 4096;

}  // namespace

struct ZmqPublisher::Parts {
  zmq::context_t context{1};
  zmq::socket_t socket{context, zmq::socket_type::pub};
  std::optional<ZmqBinding> binding;
};

ZmqPublisher::ZmqPublisher(const std::string& endpoint, std::string run)
    : parts_(std::make_unique<Parts>()), run_(std::move(run)) {
  parts_->socket.set(zmq::sockopt::linger, kLingerMs);
  parts_->socket.set(zmq::sockopt::sndhwm, kSubscriberBacklog);
  parts_->socket.set(zmq::sockopt::maxmsgsize, kMaxSubscriptionBytes);
  parts_->socket.set(zmq::sockopt::tcp_keepalive, 1);
  parts_->binding.emplace(parts_->socket, endpoint);
}

ZmqPublisher::~ZmqPublisher() = default;

void ZmqPublisher::publish(Event event) {
  const std::string json = to_json(event, RunStamp{run_, wall_clock_now()});
  parts_->socket.send(zmq::buffer(topic(event)), zmq::send_flags::sndmore);
  parts_->socket.send(zmq::buffer(json), zmq::send_flags::none);
}

}  // namespace chirpd::io
