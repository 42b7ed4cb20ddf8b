#include "io/keys/curve.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <array>
#include <map>
#include <thread>
#include <utility>
#include <vector>
#include <zmq.hpp>

#include "io/system/descriptor.hpp"
#include "io/system/reminder.hpp"

namespace chirpd::io {

class ZapHandler::Handler {
 public:
  Handler(zmq::context_t& context, const Keyring& keys, Warn warn)
      : keys_(keys), warn_(std::move(warn)), socket_(context, zmq::socket_type::rep) {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.bind("inproc://zeromq.zap.01");
    thread_ = std::thread([this] { serve(); });
  }
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;

  ~Handler() {
    ::eventfd_write(stop_.get(), 1);
    thread_.join();
  }

 private:
  // A request's frames.
  static constexpr std::size_t kId = 1, kAddress = 3, kMechanism = 5, kKey = 6, kFrames = 7;
  static constexpr std::size_t kKeyBytes = 32;
  static constexpr std::size_t kRefusalsRemembered = 1024;

  void serve() {
    std::array<zmq_pollitem_t, 2> items{
        {{socket_.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, stop_.get(), ZMQ_POLLIN, 0}}};
    while (items[1].revents == 0) {
      if (zmq_poll(items.data(), items.size(), -1) < 0 && zmq_errno() != EINTR) return;
      if (const std::vector<std::string> request = receive(); !request.empty()) answer(request);
    }
  }

  /// Nothing that is done here waits, but libzmq still lets a signal interrupt it.
  template <class Call>
  static bool uninterrupted(const Call& call) {
    while (call() < 0) {
      if (zmq_errno() != EINTR) return false;
    }
    return true;
  }

  std::vector<std::string> receive() {
    std::vector<std::string> request;
    zmq::message_t frame;
    const auto next = [&] { return zmq_msg_recv(frame.handle(), socket_.handle(), ZMQ_DONTWAIT); };
    while ((request.empty() || frame.more()) && uninterrupted(next)) {
      request.push_back(frame.to_string());
    }
    return request;
  }

  void answer(std::vector<std::string> request) {
    request.resize(kFrames);
    std::array<char, 41> key{};
    if (request[kMechanism] == "CURVE" && request[kKey].size() == kKeyBytes) {
      zmq_z85_encode(key.data(), reinterpret_cast<const std::uint8_t*>(request[kKey].data()),
                     kKeyBytes);
    }
    const bool allowed = keys_.allows(key.data());
    if (!allowed) name_refusal(key.data(), request[kAddress]);
    // The version, the request's id, a status and its text, the user's id, and no metadata.
    const std::array<std::string_view, 6> reply{
        "1.0", request[kId], allowed ? "200" : "400", "", allowed ? key.data() : "", ""};
    for (const std::string_view& frame : reply) {
      const int flags = ZMQ_DONTWAIT | (&frame == &reply.back() ? 0 : ZMQ_SNDMORE);
      uninterrupted([&] { return zmq_send(socket_.handle(), frame.data(), frame.size(), flags); });
    }
  }

  void name_refusal(std::string_view key, std::string_view address) {
    if (!warn_) return;
    // Over ipc, libzmq gives `localhost:UID:GID:PID` or nothing.
    const std::string line =
        fmt::format("refused a client at {}: its key, \"{}\", is not among allowed-keys",
                    address.empty() ? "localhost" : address, key);
    if (named_.size() >= kRefusalsRemembered) named_.clear();
    if (named_[line].due()) warn_(line);
  }

  const Keyring& keys_;
  Warn warn_;
  std::map<std::string, Reminder> named_;
  Descriptor stop_{::eventfd(0, EFD_CLOEXEC), "eventfd"};
  zmq::socket_t socket_;  ///< Stays bound if the thread gives up, so that nobody gets in.
  std::thread thread_;
};

ZapHandler::ZapHandler(zmq::context_t& context, std::shared_ptr<const Keyring> keys, Warn warn)
    : keys_(std::move(keys)) {
  if (keys_ && keys_->guards()) {
    handler_ = std::make_unique<Handler>(context, *keys_, std::move(warn));
  }
}

ZapHandler::~ZapHandler() = default;

void ZapHandler::guard(zmq::socket_t& socket) {
  if (!handler_) return;
  socket.set(zmq::sockopt::zap_domain, "chirpd");
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, keys_->own().secret_key);
}

bool ZapHandler::still_allows(const zmq::message_t& frame) const {
  if (!handler_) return true;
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
