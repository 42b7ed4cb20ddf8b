#include "io/zmq/publisher.hpp"

#include <optional>
#include <utility>
#include <zmq.hpp>

#include "io/events/event_json.hpp"
#include "io/keys/curve.hpp"
#include "io/sinks/pmt/event_pmt.hpp"
#include "io/zmq/binding.hpp"
#include "io/zmq/subscribers.hpp"

namespace chirpd::io {
namespace {

constexpr int kLingerMs = 1000;
constexpr std::int64_t kMaxSubscriptionBytes = 4096;

struct Outlet {
  /// `keys` is null unless they guard.
  Outlet(zmq::context_t& context, ZapHandler& zap, const Keyring* keys, const Warn& warn,
         const std::string& endpoint, int backlog)
      : socket(context, keys != nullptr ? zmq::socket_type::xpub : zmq::socket_type::pub) {
    socket.set(zmq::sockopt::linger, kLingerMs);
    socket.set(zmq::sockopt::sndhwm, backlog);
    socket.set(zmq::sockopt::maxmsgsize, kMaxSubscriptionBytes);
    socket.set(zmq::sockopt::tcp_keepalive, 1);
    zap.guard(socket);
    if (keys != nullptr) subscribers.emplace(context, socket, *keys, warn);
    binding.emplace(socket, endpoint);
  }

  zmq::socket_t socket;
  std::optional<Subscribers> subscribers;
  std::optional<ZmqBinding> binding;
};

}  // namespace

struct ZmqPublisher::Parts {
  Parts(const std::string& endpoint, const std::shared_ptr<const Keyring>& keyring, Warn tell,
        int events)
      : backlog(events),
        keys(keyring && keyring->guards() ? keyring : nullptr),
        warn(std::move(tell)),
        zap(context, keys, warn),
        json(context, zap, keys.get(), warn, endpoint, backlog) {}

  int backlog;
  std::shared_ptr<const Keyring> keys;
  Warn warn;
  zmq::context_t context{1};
  ZapHandler zap;
  Outlet json;
  std::optional<Outlet> pmt;
};

ZmqPublisher::ZmqPublisher(const std::string& endpoint, std::string run,
                           const std::shared_ptr<const Keyring>& keys, Warn warn, int backlog)
    : parts_(std::make_unique<Parts>(endpoint, keys, std::move(warn), backlog)),
      run_(std::move(run)) {}

ZmqPublisher::~ZmqPublisher() = default;

void ZmqPublisher::add_pmt(const std::string& endpoint) {
  parts_->pmt.emplace(parts_->context, parts_->zap, parts_->keys.get(), parts_->warn, endpoint,
                      parts_->backlog);
}

void ZmqPublisher::publish(Event event) {
  const Timestamp now = wall_clock_now();
  send(event, now, to_json(event, RunStamp{run_, now}));
}

void ZmqPublisher::send(const Event& event, Timestamp wall_time, std::string_view json) {
  if (parts_->json.subscribers) parts_->json.subscribers->cut_withdrawn();
  parts_->json.socket.send(zmq::buffer(topic(event)), zmq::send_flags::sndmore);
  parts_->json.socket.send(zmq::buffer(json), zmq::send_flags::none);
  if (!parts_->pmt) return;
  if (parts_->pmt->subscribers) parts_->pmt->subscribers->cut_withdrawn();
  parts_->pmt->socket.send(zmq::buffer(to_pmt(event, RunStamp{run_, wall_time})),
                           zmq::send_flags::none);
}

}  // namespace chirpd::io
