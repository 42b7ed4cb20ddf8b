#include "daemon/control/control_socket.hpp"

#include <optional>
#include <utility>
#include <zmq.hpp>

#include "daemon/control/control_commands.hpp"
#include "io/keys/curve.hpp"
#include "io/zmq/binding.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::daemon {
namespace {

/// A request past the limit and within this gets an answer that says so; past this, none.
constexpr std::int64_t kCutOffBytes = 16 * kMaxRequestBytes;
constexpr int kRequestsQueued = 16;
constexpr int kRepliesQueued = 128;
constexpr std::size_t kMaxEnvelopeFrames = 16;

}  // namespace

dsp::SettingList control_settings() {
  return under(dsp::Topic::outputs, dsp::Scope::process,
               {
                   {.name = "control",
                    .value_name = "ENDPOINT",
                    .help = "Where the daemon answers requests such as status.",
                    .value = stored_in(&ControlSettings::endpoint, io::bound_endpoint()),
                    .reload = dsp::Reload::restart},
               });
}

struct ControlSocket::Parts {
  Parts(std::shared_ptr<const io::Keyring> keys, io::Warn warn)
      : zap(context, std::move(keys), std::move(warn)) {}

  zmq::context_t context{1};
  io::ZapHandler zap;
  zmq::socket_t socket{context, zmq::socket_type::router};
  std::optional<io::ZmqBinding> binding;
};

ControlSocket::ControlSocket(const std::string& endpoint, std::shared_ptr<const io::Keyring> keys,
                             io::Warn warn)
    : parts_(std::make_unique<Parts>(std::move(keys), std::move(warn))) {
  parts_->socket.set(zmq::sockopt::linger, 0);
  parts_->socket.set(zmq::sockopt::maxmsgsize, kCutOffBytes);
  parts_->socket.set(zmq::sockopt::rcvhwm, kRequestsQueued);
  parts_->socket.set(zmq::sockopt::sndhwm, kRepliesQueued);
  parts_->socket.set(zmq::sockopt::tcp_keepalive, 1);
  parts_->zap.guard(parts_->socket);
  parts_->binding.emplace(parts_->socket, endpoint);
}

ControlSocket::~ControlSocket() = default;

int ControlSocket::fd() const { return parts_->socket.get(zmq::sockopt::fd); }

bool ControlSocket::take_one(const std::function<void(const Envelope&, std::string_view)>& take) {
  zmq::socket_t& socket = parts_->socket;
  if ((socket.get(zmq::sockopt::events) & ZMQ_POLLIN) == 0) return false;
  Envelope envelope;
  zmq::message_t frame;
  std::size_t parts = 0;  // After the empty frame that ends the envelope.
  do {
    if (!socket.recv(frame, zmq::recv_flags::dontwait)) return true;
    if (!envelope.empty() && envelope.back().empty()) {
      ++parts;
    } else if (envelope.size() < kMaxEnvelopeFrames) {
      envelope.push_back(frame.to_string());
    }
  } while (frame.more());

  if (parts == 0 || !parts_->zap.still_allows(frame)) return true;
  if (parts == 1) {
    take(envelope, frame.to_string_view());
  } else {
    reply(envelope, refusal_reply("a request is one frame"));
  }
  return true;
}

void ControlSocket::reply(const Envelope& envelope, std::string_view text) {
  for (const std::string& frame : envelope) {
    parts_->socket.send(zmq::buffer(frame), zmq::send_flags::sndmore | zmq::send_flags::dontwait);
  }
  parts_->socket.send(zmq::buffer(text), zmq::send_flags::dontwait);
}

}  // namespace chirpd::daemon
