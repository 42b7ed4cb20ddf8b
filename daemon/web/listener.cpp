#include "daemon/web/listener.hpp"

#include <fmt/core.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <mutex>
#include <sstream>
#include <tuple>
#include <utility>  // Boost 1.74's Asio needs it first.
#include <vector>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "io/zmq/binding.hpp"

namespace chirpd::daemon::web {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

// Asio's default executor can stand for any other, which doubles the time to compile this file.
using LoopExecutor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, LoopExecutor>;
using TcpAcceptor = asio::basic_socket_acceptor<tcp, LoopExecutor>;
using LoopTimer =
    asio::basic_waitable_timer<std::chrono::steady_clock,
                               asio::wait_traits<std::chrono::steady_clock>, LoopExecutor>;

/// Closing a socket with unread input resets it, which can destroy the answer on its way.
constexpr std::chrono::seconds kLingerTime(2);
constexpr std::size_t kMaxDiscardedBytes = 1 << 20;
constexpr std::chrono::milliseconds kAcceptPause(250);
/// Keeps the kernel from queueing megabytes of stale pictures for a slow viewer.
constexpr int kUnsentBytes = 128 << 10;

constexpr auto kFixedFields = std::to_array<HeaderField>({
    {"Connection", "close"},
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
});

std::string header_text(const Response& response) {
  http::response<http::empty_body> message(response.code, 11);
  message.set(http::field::content_type, std::string(response.type));
  if (!response.flow || response.flow_bytes) {
    message.content_length(response.flow_bytes.value_or(response.body.size()));
  }
  if (response.field) message.set(response.field->name, response.field->value);
  for (const auto& [name, value] : kFixedFields) message.set(name, value);
  std::ostringstream text;
  text << message.base();
  return text.str();
}

std::string_view standard_view(boost::beast::string_view text) {
  return {text.data(), text.size()};
}

/// Takes kMaxRequestBytes in all. The parser's own limit leaves out what it has already consumed.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): Beast takes its buffer by type.
struct RequestBuffer : boost::beast::flat_buffer {
  std::size_t received = 0;

  [[nodiscard]] std::size_t max_size() const { return size() + kMaxRequestBytes - received; }
  void commit(std::size_t bytes) {
    received += bytes;
    boost::beast::flat_buffer::commit(bytes);
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

tcp::endpoint endpoint_to_bind(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) throw io::EndpointError(address + " has no port.");
  std::string host = address.substr(0, colon);
  if (host == "*") host = "0.0.0.0";
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), &address[colon + 1], &hints, &found)) {
    throw io::EndpointError(fmt::format("{} cannot be bound: {}.", address, ::gai_strerror(error)));
  }
  tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), found->ai_addr,
              std::min<std::size_t>(found->ai_addrlen, endpoint.capacity()));
  ::freeaddrinfo(found);
  return endpoint;
}

/// Its deadline is always set, and that wait keeps it alive until it is closed.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(TcpSocket socket, Listener::Handle handle)
      : socket_(std::move(socket)), deadline_(socket_.get_executor()), handle_(std::move(handle)) {}

  void start() {
    const int on = 1;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kUnsentBytes,
                 sizeof(kUnsentBytes));
    allow(kRequestTime);
    parser_.header_limit(kMaxRequestBytes);
    http::async_read_header(socket_, request_, parser_,
                            [self = shared_from_this()](const error_code& error, std::size_t) {
                              if (self->is_open()) self->on_header(error);
                            });
  }

  void close() {
    stage_ = Stage::closed;
    flow_ = nullptr;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    deadline_.cancel(ignored);
  }

  [[nodiscard]] bool is_open() const { return stage_ != Stage::closed; }

 private:
  enum class Stage : std::uint8_t { asking, answering, lingering, closed };

  void allow(std::chrono::seconds time) {
    deadline_.expires_after(time);
    deadline_.async_wait([self = shared_from_this()](const error_code& error) {
      if (!error && self->deadline_.expiry() <= std::chrono::steady_clock::now()) self->time_out();
    });
  }

  void time_out() {
    if (stage_ != Stage::asking || request_.received == 0) return close();
    stage_ = Stage::answering;
    respond(text_response(Code::request_timeout,
                          fmt::format("A request must be whole in {} s.", kRequestTime.count())));
  }

  void on_header(const error_code& error) {
    if (error == http::error::end_of_stream || error == http::error::partial_message) {
      return on_discarded(asio::error::eof, 0);
    }
    if (error && error.category() != make_error_code(http::error::bad_method).category()) {
      return close();
    }
    if (stage_ == Stage::asking) take_request(error);
    discard();
  }

  /// Reads on after the request, to see the client leave.
  void discard() {
    socket_.async_read_some(asio::buffer(input_),
                            [self = shared_from_this()](const error_code& error, std::size_t size) {
                              if (self->is_open()) self->on_discarded(error, size);
                            });
  }

  void on_discarded(const error_code& error, std::size_t size) {
    if (error) {
      // A client may shut its side after the request, and still read an answer that has an end.
      input_ended_ = true;
      if (error != asio::error::eof || stage_ != Stage::answering || endless_) close();
      return;
    }
    discarded_ += size;
    if (discarded_ > kMaxDiscardedBytes) return close();
    discard();
  }

  [[nodiscard]] std::optional<Response> refusal(const error_code& error) const {
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return text_response(Code::request_header_fields_too_large,
                           fmt::format("A request may have {} bytes.", kMaxRequestBytes));
    }
    if (error && error != http::error::body_limit) {
      return text_response(Code::bad_request,
                           fmt::format("This is not HTTP: {}.", error.message()));
    }
    const auto& message = parser_.get();
    if (!head_ && message.method() != http::verb::get) {
      return text_response(Code::method_not_allowed, "Only GET and HEAD are served.",
                           HeaderField{"Allow", "GET, HEAD"});
    }
    if (error || !parser_.is_done()) {
      return text_response(Code::payload_too_large, "A request may have no body.");
    }
    const std::size_t hosts = message.count(http::field::host);
    if (hosts > 1 || (hosts == 0 && message.version() > 10)) {
      return text_response(Code::bad_request, "A request needs one Host field.");
    }
    return std::nullopt;
  }

  void take_request(const error_code& error) {
    stage_ = Stage::answering;
    const auto& message = parser_.get();
    head_ = message.method() == http::verb::head;
    if (auto response = refusal(error)) return respond(std::move(*response));
    std::optional<std::string_view> host;
    if (message.count(http::field::host) > 0) host = standard_view(message[http::field::host]);
    auto request = decode_request(standard_view(message.target()), host,
                                  standard_view(message[http::field::authorization]));
    if (!request) {
      return respond(text_response(
          Code::bad_request, "A path starts with /, and has two hexadecimal digits after each %."));
    }
    request->head = head_;
    allow(kIdleTime);
    handle_(*request, [weak = weak_from_this()](Response response) {
      if (const auto self = weak.lock()) self->respond(std::move(response));
    });
  }

  void respond(Response response) {
    if (!is_open()) return;
    std::string text = header_text(response);
    if (!head_) {
      text += response.body;
      flow_ = std::move(response.flow);
      endless_ = flow_ && !response.flow_bytes;
    }
    send(std::move(text));
  }

  void send(std::string piece) {
    if (!is_open()) return;
    if (piece.empty()) return finish();
    output_ = std::move(piece);
    sent_ = 0;
    write();
  }

  void write() {
    allow(kIdleTime);
    socket_.async_write_some(
        asio::buffer(output_) + sent_,
        [self = shared_from_this()](const error_code& error, std::size_t size) {
          if (self->is_open()) self->on_written(error, size);
        });
  }

  void on_written(const error_code& error, std::size_t size) {
    if (error) return close();
    sent_ += size;
    if (sent_ < output_.size()) return write();
    if (!flow_) return finish();
    flow_([weak = weak_from_this()](std::string piece) {
      if (const auto self = weak.lock()) self->send(std::move(piece));
    });
  }

  void finish() {
    if (input_ended_) return close();
    stage_ = Stage::lingering;
    flow_ = nullptr;
    ::shutdown(socket_.native_handle(), SHUT_WR);
    allow(kLingerTime);
  }

  TcpSocket socket_;
  LoopTimer deadline_;
  Listener::Handle handle_;
  Stage stage_ = Stage::asking;

  RequestBuffer request_;
  http::request_parser<http::empty_body> parser_;
  std::array<char, 4096> input_{};
  std::size_t discarded_ = 0;
  bool input_ended_ = false;
  bool head_ = false;

  std::string output_;
  std::size_t sent_ = 0;
  Flow flow_;
  bool endless_ = false;
};

/// The way to the loop for threads that may outlive it.
struct Mailbox {
  std::mutex mutex;
  asio::io_context* context = nullptr;
};

class TcpListener final : public Listener, public std::enable_shared_from_this<TcpListener> {
 public:
  TcpListener(asio::io_context& context, const std::string& address, Handle handle, io::Warn warn)
      : acceptor_(context.get_executor()),
        pause_(context.get_executor()),
        alarm_(context.get_executor()),
        endpoint_(endpoint_to_bind(address)),
        handle_(std::move(handle)),
        warn_(std::move(warn)) {
    try {
      acceptor_ = TcpAcceptor(context.get_executor(), endpoint_);
    } catch (const boost::system::system_error& error) {
      throw io::EndpointError(
          fmt::format("{} cannot be bound: {}.", address, error.code().message()));
    }
    mailbox_->context = &context;
  }
  TcpListener(const TcpListener&) = delete;
  TcpListener& operator=(const TcpListener&) = delete;

  ~TcpListener() override {
    for (const auto& connection : connections_) connection->close();
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->context = nullptr;
  }

  void accept() {
    acceptor_.async_accept([weak = weak_from_this()](const error_code& error, TcpSocket socket) {
      if (const auto self = weak.lock()) self->on_accepted(error, std::move(socket));
    });
  }

  [[nodiscard]] bool on_loopback() const override { return endpoint_.address().is_loopback(); }

  [[nodiscard]] Post poster() const override {
    return [mailbox = mailbox_](std::function<void()> work) {
      const std::lock_guard lock(mailbox->mutex);
      if (mailbox->context != nullptr) asio::post(*mailbox->context, std::move(work));
    };
  }

  void after(std::chrono::milliseconds delay, std::function<void()> then) override {
    call_after(alarm_, delay, std::move(then));
  }

 private:
  void call_after(LoopTimer& timer, std::chrono::milliseconds delay, std::function<void()> then) {
    timer.expires_after(delay);
    timer.async_wait([weak = weak_from_this(), then = std::move(then)](const error_code& error) {
      if (!error && !weak.expired()) then();
    });
  }

  void on_accepted(const error_code& error, TcpSocket socket) {
    if (error) {
      // With no descriptor to spare the client stays queued, and another try would fail at once.
      if (!std::exchange(failing_, true)) warn_("cannot take a connection: " + error.message());
      return call_after(pause_, kAcceptPause, [this] { accept(); });
    }
    failing_ = false;
    std::erase_if(connections_, [](const auto& connection) { return !connection->is_open(); });
    if (connections_.size() < kMaxConnections) {
      connections_.push_back(std::make_shared<Connection>(std::move(socket), handle_));
      connections_.back()->start();
    } else {
      turn_away(socket);
    }
    accept();
  }

  /// Holds on to nothing, so that a crowd cannot use up the daemon's descriptors.
  void turn_away(TcpSocket& socket) const {
    const std::string line = fmt::format("All {} connections are in use.", kMaxConnections);
    const Response response =
        text_response(Code::service_unavailable, line, HeaderField{"Retry-After", "5"});
    const std::string text = header_text(response) + response.body;
    ::recv(socket.native_handle(), nullptr, kMaxRequestBytes, MSG_DONTWAIT | MSG_TRUNC);
    ::send(socket.native_handle(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    warn_(line);
  }

  TcpAcceptor acceptor_;
  LoopTimer pause_;
  LoopTimer alarm_;
  tcp::endpoint endpoint_;
  Handle handle_;
  io::Warn warn_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::vector<std::shared_ptr<Connection>> connections_;
  bool failing_ = false;
};

}  // namespace

std::shared_ptr<Listener> open_listener(asio::io_context& context, const std::string& address,
                                        Listener::Handle handle, io::Warn warn) {
  auto listener =
      std::make_shared<TcpListener>(context, address, std::move(handle), std::move(warn));
  listener->accept();
  return listener;
}

}  // namespace chirpd::daemon::web
