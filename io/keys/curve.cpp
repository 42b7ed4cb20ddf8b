#include "io/keys/curve.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <array>
#include <utility>
#include <vector>

namespace chirpd::io {
namespace {

// A request's frames.
constexpr std::size_t kId = 1, kAddress = 3, kMechanism = 5, kKey = 6, kFrames = 7;
constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kRefusalsRemembered = 1024;

/// Nothing that is done here waits, but libzmq still lets a signal interrupt it.
template <class Call>
bool uninterrupted(const Call& call) {
  while (call() < 0) {
    if (zmq_errno() != EINTR) return false;
  }
  return true;
}

std::vector<std::string> receive_request(zmq::socket_t& socket) {
  std::vector<std::string> request;
  zmq::message_t frame;
  const auto next = [&] { return zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT); };
  while ((request.empty() || frame.more()) && uninterrupted(next)) {
    request.push_back(frame.to_string());
  }
  return request;
}

}  // namespace

ZapHandler::ZapHandler(zmq::context_t& context, std::shared_ptr<const Keyring> keys, Warn warn)
    : keys_(std::move(keys)), warn_(std::move(warn)) {
  if (!keys_ || !keys_->guards()) return;
  stop_.emplace(::eventfd(0, EFD_CLOEXEC), "eventfd");
  socket_ = {context, zmq::socket_type::rep};
  socket_.set(zmq::sockopt::linger, 0);
  socket_.bind("inproc://zeromq.zap.01");
  thread_ = std::jthread([this] { serve(); });
}

ZapHandler::~ZapHandler() {
  if (stop_) ::eventfd_write(stop_->get(), 1);
}

void ZapHandler::serve() {
  std::array<zmq_pollitem_t, 2> items{
      {{socket_.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, stop_->get(), ZMQ_POLLIN, 0}}};
  while (items[1].revents == 0) {
    if (zmq_poll(items.data(), items.size(), -1) < 0 && zmq_errno() != EINTR) return;
    if (const std::vector<std::string> request = receive_request(socket_); !request.empty())
      answer(request);
  }
}

void ZapHandler::answer(std::vector<std::string> request) {
  request.resize(kFrames);
  std::array<char, 41> key{};
  if (request[kMechanism] == "CURVE" && request[kKey].size() == kKeyBytes) {
    zmq_z85_encode(key.data(), reinterpret_cast<const std::uint8_t*>(request[kKey].data()),
                   kKeyBytes);
  }
  const bool allowed = keys_->allows(key.data());
  if (!allowed) name_refusal(key.data(), request[kAddress]);
  // The version, the request's id, a status and its text, the user's id, and no metadata.
  const std::array<std::string_view, 6> reply{
      "1.0", request[kId], allowed ? "200" : "400", "", allowed ? key.data() : "", ""};
  for (const std::string_view& frame : reply) {
    const int flags = ZMQ_DONTWAIT | (&frame == &reply.back() ? 0 : ZMQ_SNDMORE);
    uninterrupted([&] { return zmq_send(socket_.handle(), frame.data(), frame.size(), flags); });
  }
}

void ZapHandler::name_refusal(std::string_view key, std::string_view address) {
  if (!warn_) return;
  // Over ipc, libzmq gives `localhost:UID:GID:PID` or nothing.
  const std::string line =
      fmt::format("refused a client at {}: its key, \"{}\", is not among allowed-keys",
                  address.empty() ? "localhost" : address, key);
  if (named_.size() >= kRefusalsRemembered) named_.clear();
  if (named_[line].due()) warn_(line);
}

void ZapHandler::guard(zmq::socket_t& socket) {
  if (!stop_) return;
  socket.set(zmq::sockopt::zap_domain, "chirpd");
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, keys_->own().secret_key);
}

bool ZapHandler::still_allows(const zmq::message_t& frame) const {
  if (!stop_) return true;
  // libzmq puts the handler's properties before those that a peer claims for itself.
  const char* const key = zmq_msg_gets(frame.handle(), "User-Id");
  return key != nullptr && keys_->allows(key);
}

void present_keys(zmq::socket_t& socket, const KeyPair& own, const std::string& server_key) {
  socket.set(zmq::sockopt::curve_serverkey, server_key);
  socket.set(zmq::sockopt::curve_publickey, own.public_key);
  socket.set(zmq::sockopt::curve_secretkey, own.secret_key);
}

}  // namespace chirpd::io
