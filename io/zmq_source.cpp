#include "io/zmq_source.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <thread>
#include <utility>
#include <vector>
#include <zmq.hpp>

#include "io/descriptor.hpp"
#include "io/zmq_binding.hpp"
#include "io/zmq_links.hpp"
#include "io/zmq_valve.hpp"

namespace chirpd::io {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

/// The valve closes when this much has been read without the queue running dry, since the I/O
/// thread is then the faster of the two. Each message counts for a little more than its bytes.
constexpr std::size_t kBurstBytes = std::size_t{4} << 20;
constexpr std::size_t kMessageOverheadBytes = 1024;

/// The high-water mark. The valve keeps the queue far below it.
constexpr int kQueueBackstop = 1 << 17;

/// A sender that is held back may have finished long before its last message is read. Within these
/// bounds, the messages of the next one wait for that rather than being rejected.
constexpr std::size_t kGraceBytes = std::size_t{16} << 20;
constexpr milliseconds kGraceTime(2000);

constexpr milliseconds kRedialDelay(250);
constexpr milliseconds kRecheckInterval(50);

struct Message {
  /// One frame more than is allowed, to show that there were too many.
  std::array<zmq::message_t, kMaxFrames + 1> frames;
  std::size_t count = 0;
  std::size_t bytes = 0;

  /// The address of one of the connection's properties. Unlike its file descriptor, that cannot
  /// pass to a later connection while any frame from this one is held.
  const void* connection = nullptr;

  [[nodiscard]] int fd() const { return zmq_msg_get(frames[0].handle(), ZMQ_SRCFD); }
};

/// Whose samples are being taken.
struct Sender {
  const void* connection = nullptr;
  int fd = -1;
  bool closed = false;    ///< Some of its messages may still be queued.
  bool released = false;  ///< It has ended, left or stalled, so another may take over.
  zmq::message_t held{};  ///< Keeps `connection` unique.
};

zmq::socket_t make_socket(zmq::context_t& context, const ZmqSourceOptions& options) {
  zmq::socket_t socket(context, options.subscribe ? zmq::socket_type::sub : zmq::socket_type::pull);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvhwm, kQueueBackstop);
  socket.set(zmq::sockopt::maxmsgsize,
             static_cast<std::int64_t>(options.max_message_bytes + kOversizeAllowance));
  // These notice a dead peer in 25 s. ZeroMQ's own heartbeats abort when a queue is full.
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  socket.set(zmq::sockopt::tcp_keepalive_cnt, 3);
  if (options.subscribe) socket.set(zmq::sockopt::subscribe, options.key);
  return socket;
}

}  // namespace

class ZmqSource::Receiver {
 public:
  Receiver(const ZmqSourceOptions& options, Warn warn)
      : options_(options),
        warn_(std::move(warn)),
        ring_(options.buffer_bytes, options.memory),
        socket_(make_socket(valve_.context(), options)),
        links_(valve_.context(), socket_),
        unframer_(options.framing, options.key),
        writer_(ring_, options.when_full, [this] { valve_.close(); }),
        sequencer_(options.samples, options.clock, writer_, warn_) {
    if (options.bind) {
      binding_.emplace(socket_, options.endpoint);
    } else {
      connect_to(socket_, options.endpoint);
    }
    valve_.close();  // Nobody reads the queue until start().
  }
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  ~Receiver() {
    stop();
    if (thread_.joinable()) thread_.join();
  }

  Ring& ring() { return ring_; }

  void start(std::function<void(std::string_view)> on_failure) {
    thread_ = std::thread([this, on_failure = std::move(on_failure)] {
      pthread_setname_np(pthread_self(), "source");
      try {
        receive_until_stopped();
      } catch (const std::exception& error) {
        on_failure(error.what());
      }
      sequencer_.take({.end = true}, {});
      ring_.close();
    });
  }

  void stop() {
    stopping_ = true;
    eventfd_write(wake_.get(), 1);
  }

  [[nodiscard]] Counters counters() const {
    Counters counters;
    writer_.read_counters(counters);
    counters.messages_rejected = rejected_;
    if (const double offset_s = clock_offset_s_; !std::isnan(offset_s)) {
      counters.clock_offset_s = offset_s;
    }
    return counters;
  }

 private:
  void receive_until_stopped() {
    for (bool last = false; !last;) {
      last = stopping_;
      if (last) valve_.close();
      empty_queue();
      settle_senders();
      if (last) break;
      check_stall();
      redial();
      writer_.flush();
      valve_.open();
      sleep();
    }
  }

  void empty_queue() {
    std::size_t burst_bytes = 0;
    for (Message message; receive(message);) {
      if (burst_bytes > kBurstBytes) valve_.close();
      burst_bytes += message.bytes + kMessageOverheadBytes;
      admit(message);
    }
  }

  bool receive(Message& message) {
    if (!socket_.recv(message.frames[0], zmq::recv_flags::dontwait)) return false;
    message.connection = zmq_msg_gets(message.frames[0].handle(), "Socket-Type");
    message.bytes = message.frames[0].size();
    message.count = 1;
    while (message.frames[message.count - 1].more()) {
      message.count = std::min(message.count + 1, message.frames.size());
      zmq::message_t& frame = message.frames[message.count - 1];
      if (!socket_.recv(frame, zmq::recv_flags::dontwait)) break;
      message.bytes += frame.size();
    }
    return true;
  }

  /// ZeroMQ takes turns among connections, so a newcomer's first message can overtake the last ones
  /// of a sender that has already ended or left. It is set aside until the queue is dry.
  void admit(Message& message) {
    if (is_current(message) || (is_free() && aside_.empty())) {
      take(message);
      return;
    }
    if (aside_.empty()) {
      aside_since_ = Clock::now();
      aside_bytes_ = 0;
    }
    aside_bytes_ += message.bytes + kMessageOverheadBytes;
    aside_.push_back(std::move(message));
  }

  [[nodiscard]] bool is_current(const Message& message) const {
    return sender_ && sender_->connection == message.connection;
  }
  [[nodiscard]] bool is_free() const { return !sender_ || sender_->released; }

  /// Call it when the queue is dry.
  void settle_senders() {
    if (links_changed_ || !aside_.empty()) update_links();
    while (sender_ && sender_->closed && !sender_->released) {
      // It may have sent more between the queue running dry and its closing.
      const void* const leaving = sender_->connection;
      empty_queue();
      if (sender_->connection == leaving) sender_->released = true;
    }
    while (!aside_.empty()) {
      if (!is_free() && !has_been_replaced()) {
        if (may_be_finishing()) return;
        reject("another sender is in the middle of its stream, and a source takes one at a time",
               aside_.size());
        aside_.clear();
        return;
      }
      // The first in line takes over, and the rest wait to see whether it has finished too.
      const void* const first = aside_.front().connection;
      for (Message& message : aside_) {
        if (message.connection == first) take(message);
      }
      std::erase_if(aside_, [first](const Message& m) { return m.connection == first; });
      if (!aside_.empty() && sender_ && sender_->closed) return;
    }
  }

  [[nodiscard]] bool may_be_finishing() const {
    return writer_.held_back() && !stopping_ && aside_bytes_ <= kGraceBytes &&
           Clock::now() < aside_since_ + kGraceTime;
  }

  /// Two open connections cannot have one descriptor.
  [[nodiscard]] bool has_been_replaced() const {
    return std::ranges::any_of(aside_, [this](const Message& m) { return m.fd() == sender_->fd; });
  }

  void update_links() {
    links_changed_ = false;
    for (const int fd : links_.update()) {
      if (sender_ && sender_->fd == fd) sender_->closed = true;
    }
  }

  void take(Message& message) {
    if (message.bytes > options_.max_message_bytes) {
      reject(fmt::format("it has {} bytes, and max-message is {}", message.bytes,
                         options_.max_message_bytes));
      if (is_current(message)) sequencer_.interrupt(Gap::Cause::sender);
      return;
    }
    std::array<Frame, kMaxFrames + 1> frames;
    for (std::size_t i = 0; i < message.count; ++i) {
      frames[i] = {message.frames[i].data<std::byte>(), message.frames[i].size()};
    }
    Unframed content;
    try {
      content = unframer_.read(std::span(frames).first(message.count));
      sequencer_.check(content.header, content.payload.size());
    } catch (const BadMessage& problem) {
      reject(problem.what());
      return;
    }

    if (!is_current(message)) adopt(message);
    sender_->held.copy(message.frames[0]);
    sender_->released = ended_ = content.header.end;
    if (std::exchange(stalled_, false)) writer_.mark(Resumed{});
    sequencer_.take(content.header, content.payload, {wall_clock_now(), writer_.held_back()});
    clock_offset_s_ = sequencer_.clock_offset_s().value_or(kUnknown);
    heard_ = Clock::now();
  }

  void adopt(const Message& message) {
    if (sender_) sequencer_.interrupt(Gap::Cause::reconnect);
    update_links();
    sender_.emplace();
    sender_->connection = message.connection;
    sender_->fd = message.fd();
    sender_->closed = !links_.is_open(sender_->fd);
  }

  void reject(std::string_view reason, std::size_t messages = 1) {
    rejected_ += messages;
    warn_(messages == 1 ? fmt::format("rejected a message: {}", reason)
                        : fmt::format("rejected {} messages: {}", messages, reason));
  }

  /// Silence is a stall only in the middle of a stream: not before it, and not after its end.
  [[nodiscard]] std::optional<Clock::time_point> stall_time() const {
    if (!sender_ || stalled_ || ended_) return std::nullopt;
    return heard_ + std::chrono::duration_cast<Clock::duration>(
                        std::chrono::duration<double>(options_.stall_timeout_s));
  }

  void check_stall() {
    const std::optional<Clock::time_point> due = stall_time();
    if (!due || Clock::now() < *due) return;
    stalled_ = true;
    sender_->released = true;
    writer_.mark(Stalled{});
  }

  /// libzmq gets this long, with the valve open, to show that it will reconnect by itself.
  [[nodiscard]] Clock::time_point redial_time() const {
    return std::max(links_.loss()->when, heard_) + kRedialDelay;
  }

  void redial() {
    if (!links_.loss() || Clock::now() < redial_time()) return;
    update_links();
    if (!links_.loss()) return;
    if (links_.loss()->after_handshake) {
      reject(fmt::format("it was far larger than max-message, {} bytes, or was not ZeroMQ",
                         options_.max_message_bytes));
    } else if (!std::exchange(told_of_mismatch_, true)) {
      warn_(fmt::format("the peer is no ZeroMQ {} socket; is socket set right?",
                        options_.subscribe ? "PUB" : "PUSH"));
    }
    links_.forget_loss();
    zmq_disconnect(socket_.handle(), options_.endpoint.c_str());  // Fails if libzmq has let go.
    connect_to(socket_, options_.endpoint);
  }

  void sleep() {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = stall_time().value_or(now + std::chrono::hours(1));
    if (links_.loss()) due = std::min(due, redial_time());
    if (writer_.dropping() || !aside_.empty()) due = std::min(due, now + kRecheckInterval);
    const milliseconds timeout = std::clamp<milliseconds>(
        std::chrono::ceil<milliseconds>(due - now), {}, std::chrono::hours(1));

    std::array<zmq_pollitem_t, 3> items{{{socket_.handle(), 0, ZMQ_POLLIN, 0},
                                         {links_.monitor().handle(), 0, ZMQ_POLLIN, 0},
                                         {nullptr, wake_.get(), ZMQ_POLLIN, 0}}};
    if (zmq_poll(items.data(), items.size(), timeout.count()) < 0 && zmq_errno() != EINTR) {
      throw zmq::error_t();
    }
    links_changed_ = items[1].revents != 0;
  }

  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  ZmqSourceOptions options_;
  Warn warn_;
  Ring ring_;
  Descriptor wake_{eventfd(0, EFD_CLOEXEC), "eventfd"};
  ZmqValve valve_;
  zmq::socket_t socket_;
  ZmqLinks links_;
  std::optional<ZmqBinding> binding_;
  Unframer unframer_;
  RingWriter writer_;
  Sequencer sequencer_;

  std::optional<Sender> sender_;
  std::vector<Message> aside_;
  std::size_t aside_bytes_ = 0;
  Clock::time_point aside_since_;
  Clock::time_point heard_;
  bool ended_ = false;
  bool stalled_ = false;
  bool links_changed_ = false;
  bool told_of_mismatch_ = false;

  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> rejected_ = 0;
  std::atomic<double> clock_offset_s_ = kUnknown;
  std::thread thread_;
};

ZmqSource::ZmqSource(const ZmqSourceOptions& options, Warn warn)
    : receiver_(std::make_unique<Receiver>(options, std::move(warn))) {}

ZmqSource::~ZmqSource() = default;

Ring& ZmqSource::ring() { return receiver_->ring(); }

void ZmqSource::start(std::function<void(std::string_view)> on_failure) {
  receiver_->start(std::move(on_failure));
}

void ZmqSource::stop() { receiver_->stop(); }

Counters ZmqSource::counters() const { return receiver_->counters(); }

}  // namespace chirpd::io
