#include "daemon/control/control_socket.hpp"

#include <utility>

#include "daemon/control/control_commands.hpp"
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

ControlSocket::ControlSocket(const std::string& endpoint, std::shared_ptr<const io::Keyring> keys,
                             io::Warn warn)
    : zap_(context_, std::move(keys), std::move(warn)) {
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::maxmsgsize, kCutOffBytes);
  socket_.set(zmq::sockopt::rcvhwm, kRequestsQueued);
  socket_.set(zmq::sockopt::sndhwm, kRepliesQueued);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  zap_.guard(socket_);
  binding_.emplace(socket_, endpoint);
}

bool ControlSocket::take_one(const std::function<void(const Envelope&, std::string_view)>& take) {
  if ((socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) == 0) return false;
  Envelope envelope;
  zmq::message_t frame;
  std::size_t parts = 0;  // After the empty frame that ends the envelope.
  do {
    if (!socket_.recv(frame, zmq::recv_flags::dontwait)) return true;
    if (!envelope.empty() && envelope.back().empty()) {
      ++parts;
    } else if (envelope.size() < kMaxEnvelopeFrames) {
      envelope.push_back(frame.to_string());
    }
  } while (frame.more());

  if (parts == 0 || !zap_.still_allows(frame)) return true;
  if (parts == 1) {
    take(envelope, frame.to_string_view());
  } else {
    reply(envelope, refusal_reply("a request is one frame"));
  }
  return true;
}

void ControlSocket::reply(const Envelope& envelope, std::string_view text) {
  for (const std::string& frame : envelope) {
    socket_.send(zmq::buffer(frame), zmq::send_flags::sndmore | zmq::send_flags::dontwait);
  }
  socket_.send(zmq::buffer(text), zmq::send_flags::dontwait);
}

}  // namespace chirpd::daemon
