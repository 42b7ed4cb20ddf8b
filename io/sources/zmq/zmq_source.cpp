#include "io/sources/zmq/zmq_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <utility>
#include <vector>
#include <zmq.hpp>

#include "io/keys/curve.hpp"
#include "io/sources/zmq/framing.hpp"
#include "io/sources/zmq/gnuradio_stream.hpp"
#include "io/sources/zmq/kind.hpp"
#include "io/sources/zmq/zmq_valve.hpp"
#include "io/system/reminder.hpp"
#include "io/zmq/binding.hpp"
#include "io/zmq/links.hpp"

namespace chirpd::io {
namespace {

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

constexpr std::size_t kMaxDisplaced = 4;

constexpr milliseconds kRedialDelay(250);
constexpr milliseconds kRecheckInterval(50);

/// Until the log asks where the sender is. One that is listened for is often started by hand.
constexpr milliseconds kConnectPatience(2000);
constexpr milliseconds kListenPatience(10'000);

struct Message {
  /// One frame more than is allowed, to show that there were too many.
  std::array<zmq::message_t, kMaxFrames + 1> frames;
  std::size_t count = 0;
  std::size_t bytes = 0;

  /// The address of one of the connection's properties. Unlike its file descriptor, that cannot
  /// pass to a later connection while any frame from this one is held.
  const void* connection = nullptr;

  [[nodiscard]] int fd() const { return zmq_msg_get(frames[0].handle(), ZMQ_SRCFD); }

  /// Throws BadMessage.
  [[nodiscard]] Unframed read(Unframer& unframer) const {
    std::array<Frame, kMaxFrames + 1> views;
    for (std::size_t i = 0; i < count; ++i)
      views[i] = {frames[i].data<std::byte>(), frames[i].size()};
    return unframer.read(std::span(views).first(count));
  }
};

/// Whose samples are being taken.
struct Sender {
  const void* connection = nullptr;
  int fd = -1;
  bool closed = false;    ///< Some of its messages may still be queued.
  bool released = false;  ///< It has ended, left or stalled, so another may take over.
  zmq::message_t held{};  ///< Keeps `connection` unique.
  bool ended = false;
  std::string name{};       ///< As its first header gave it.
  dsp::SampleFacts told{};  ///< Kept here only while another has taken over.
};

const ZmqSettings& zmq_of(const SourceOptions& options) {
  return options.values.get<ZmqSettings>();
}

zmq::socket_t make_socket(zmq::context_t& context, const SourceOptions& options) {
  zmq::socket_t socket(context,
                       zmq_of(options).subscribe ? zmq::socket_type::sub : zmq::socket_type::pull);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::rcvhwm, kQueueBackstop);
  socket.set(zmq::sockopt::maxmsgsize,
             static_cast<std::int64_t>(zmq_of(options).max_message_bytes + kOversizeAllowance));
  // These notice a dead peer in 25 s. ZeroMQ's own heartbeats abort when a queue is full.
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 10);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  socket.set(zmq::sockopt::tcp_keepalive_cnt, 3);
  if (zmq_of(options).subscribe) socket.set(zmq::sockopt::subscribe, zmq_of(options).key);
  return socket;
}

/// What to tell the operator of a connection that closed in its handshake; empty if the ZAP handler
/// has spoken. A peer can hang up before libzmq has learnt why, so some answers name two causes.
std::string handshake_advice(const SourceOptions& options, ZmqLinks::Refusal refusal) {
  using enum ZmqLinks::Refusal;
  const bool curve = options.keys && (options.address().bind ? options.keys->guards()
                                                             : !options.server_key.empty());
  if (refusal == client_key) {
    if (options.address().bind || !curve) return "";
    return fmt::format("the sender does not allow chirpd's key, \"{}\"",
                       options.keys->own().public_key);
  }
  if (refusal == server_key && options.address().bind) {
    return "refused a sender that has the wrong public key for this daemon";
  }
  if (refusal == mechanism && options.address().bind) {
    return curve ? "refused a sender with no key; it needs CURVE, and a key among allowed-keys"
                 : "refused a sender that uses CURVE; for that, set secret-key and allowed-keys";
  }
  if (refusal == mechanism) {
    return curve ? "the sender does not use CURVE; leave out server-key"
                 : "the sender asks for CURVE; set secret-key, and server-key to its certificate";
  }
  const std::string_view kind =
      zmq_of(options).subscribe
          ? "the peer is no ZeroMQ PUB socket; if it is a PUSH, set socket to pull"
          : "the peer is no ZeroMQ PUSH socket; if it is a PUB, set socket to sub";
  if (!curve) return fmt::format("{}. Or it uses CURVE, and chirpd has no keys for it", kind);
  return fmt::format(
      "the handshake failed: either {}, or {}",
      options.address().bind ? "the sender has no key" : "server-key is not the sender's", kind);
}

class ZmqSource final : public Source {
 public:
  ZmqSource(const SourceOptions& options, Warn warn)
      : Source(options, zmq_of(options).subscribe, warn, [this] { valve_.close(); }),
        options_(options),
        zmq_(zmq_of(options)),
        warn_(std::move(warn)),
        zap_(valve_.context(), options.address().bind ? options.keys : nullptr, warn_),
        socket_(make_socket(valve_.context(), options)),
        links_(valve_.context(), socket_),
        unframer_(options.settings().framing, zmq_of(options).key),
        gnuradio_(sequencer(), zmq_of(options).item_bytes, warn_) {
    if (options.address().bind) {
      zap_.guard(socket_);
      binding_.emplace(socket_, options.address().endpoint);
    } else {
      if (options.keys && !options.server_key.empty()) {
        present_keys(socket_, options.keys->own(), options.server_key);
      }
      connect_to(socket_, options.address().endpoint);
    }
    valve_.close();  // Nobody reads the queue until start().
  }
  ~ZmqSource() override { join(); }

  std::optional<Handover> hand_over() override {
    join();
    return sequencer().hand_over();
  }

 private:
  void receive_until_stopped() override {
    for (bool last = false; !last;) {
      last = stopping();
      take_change();
      if (last) valve_.close();
      empty_queue();
      settle_senders();
      if (last) break;
      if (check_stall()) sender_->released = true;
      redial();
      name_absence();
      flush();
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
    if (!zap_.still_allows(message.frames[0])) {
      reject(message, "its sender's key is no longer among allowed-keys");
      if (is_current(message) && !std::exchange(sender_->released, true)) {
        sequencer().interrupt(Gap::Cause::sender);
        sequencer().mark_left();
      }
      return;
    }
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
    if (sender_ && sender_->closed) sequencer().mark_left();
    while (!aside_.empty()) {
      if (!is_free() && !has_been_replaced()) {
        if (may_be_finishing()) return;
        constexpr std::string_view kBusy =
            "another sender is in the middle of its stream, and a source takes one at a time";
        for (const Message& message : aside_) write_receipt(name_in(message), kBusy);
        reject(kBusy, aside_.size());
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
    return held_back() && !stopping() && aside_bytes_ <= kGraceBytes &&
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
      std::erase_if(displaced_, [fd](const Sender& sender) { return sender.fd == fd; });
    }
    if (links_.take_refusal() && refusals_[links_.refusal()].due()) {
      const std::string advice = handshake_advice(options_, links_.refusal());
      if (!advice.empty()) warn_(advice);
    }
  }

  void take_change() {
    const std::optional<SourceOptions> next = take_options();
    if (!next) return;
    if (next->settings().framing != options_.settings().framing || zmq_of(*next).key != zmq_.key)
      unframer_ = {next->settings().framing, zmq_of(*next).key};
    gnuradio_.set_item_bytes(zmq_of(*next).item_bytes);
    displaced_.clear();
    options_ = *next;
    zmq_ = zmq_of(options_);
  }

  void take(Message& message) {
    take_change();
    if (message.bytes > zmq_.max_message_bytes) {
      reject(message, fmt::format("it has {} bytes, and max-message is {}", message.bytes,
                                  zmq_.max_message_bytes));
      if (is_current(message)) sequencer().interrupt(Gap::Cause::sender);
      return;
    }
    const std::optional<Unframed> checked =
        is_current(message) ? read(message) : read_newcomer(message);
    if (!checked) return;
    const Unframed& content = *checked;
    sender_->held.copy(message.frames[0]);
    sender_->released = sender_->ended = content.header.end;
    if (!content.doubt.empty() && doubt_.due()) warn_(content.doubt);
    const Arrival arrival = begin_message();
    if (content.gnuradio) {
      gnuradio_.take(*content.gnuradio, content.payload, arrival);
    } else {
      if (content.header.sample) gnuradio_.lose_place();
      sequencer().take(content.header, content.payload, arrival);
    }
    end_message(content.header.end);
    write_receipt(content.header.sender);
  }

  /// Empty if it is rejected.
  std::optional<Unframed> read(const Message& message) {
    try {
      Unframed content = message.read(unframer_);
      check(content);
      return content;
    } catch (const BadMessage& problem) {
      reject(message, problem.what());
      return std::nullopt;
    }
  }

  void check(const Unframed& content) {
    if (content.gnuradio) {
      gnuradio_.check(*content.gnuradio, content.payload.size());
    } else {
      sequencer().check(content.header, content.payload.size());
    }
  }

  /// Its sender takes over, unless it is rejected. What the last one said of its samples goes with
  /// that one, unless the index shows this to be the same over a new connection.
  std::optional<Unframed> read_newcomer(const Message& message) {
    const dsp::SampleFacts last = sequencer().told();
    const auto back = std::ranges::find(displaced_, message.connection, &Sender::connection);
    try {
      Unframer unframer(options_.settings().framing, zmq_.key);
      Unframed content = message.read(unframer);
      const bool same = !sender_ || carries_on(content);
      if (back != displaced_.end()) {
        sequencer().set_told(back->told);
      } else if (!same) {
        sequencer().set_told({});
      }
      check(content);
      if (!same) gnuradio_.forget_tags();
      unframer_ = std::move(unframer);
      if (back != displaced_.end()) displaced_.erase(back);
      adopt(message, last);
      sender_->name = content.header.sender;
      return content;
    } catch (const BadMessage& problem) {
      sequencer().set_told(last);
      reject(message, problem.what());
      return std::nullopt;
    }
  }

  [[nodiscard]] bool carries_on(const Unframed& content) {
    if (content.gnuradio) return gnuradio_.is_carried_on_by(*content.gnuradio);
    return content.header.sender == sender_->name &&
           sequencer().is_carried_on_by(content.header.sample.value_or(-1));
  }

  void adopt(const Message& message, const dsp::SampleFacts& last) {
    if (sender_) sequencer().interrupt(Gap::Cause::reconnect);
    update_links();
    if (sender_ && !sender_->closed && !sender_->ended) {
      sender_->told = last;
      if (displaced_.size() == kMaxDisplaced) displaced_.erase(displaced_.begin());
      displaced_.push_back(std::move(*sender_));
    }
    sender_.emplace();
    sender_->connection = message.connection;
    sender_->fd = message.fd();
    sender_->closed = !links_.is_open(sender_->fd);
  }

  /// Empty if its header gives none, or cannot be read.
  [[nodiscard]] std::string name_in(const Message& message) const {
    try {
      Unframer unframer(Framing::bare, zmq_.key);
      return message.read(unframer).header.sender;
    } catch (const BadMessage&) {
      return {};
    }
  }

  void reject(const Message& message, std::string_view reason) {
    write_receipt(name_in(message), reason);
    reject(reason);
  }

  void reject(std::string_view reason, std::size_t messages = 1) {
    count_rejected(messages);
    warn_(messages == 1 ? fmt::format("rejected a message: {}", reason)
                        : fmt::format("rejected {} messages: {}", messages, reason));
  }

  /// When to say that no sender has been found: once at first, and once each time that a connecting
  /// socket loses its peer. A peer of the wrong kind is named in its own words.
  [[nodiscard]] std::optional<Clock::time_point> absence_time() const {
    const Clock::time_point since = links_.changed();
    if (since == absence_named_ || links_.refused()) return std::nullopt;
    if (!options_.address().bind && !links_.any_open()) return since + kConnectPatience;
    return sender_ ? std::nullopt : std::optional(since + kListenPatience);
  }

  void name_absence() {
    const std::optional<Clock::time_point> due = absence_time();
    if (!due || Clock::now() < *due) return;
    absence_named_ = links_.changed();
    if (!links_.any_open()) {
      warn_(options_.address().bind
                ? "no sender has connected yet; for one that binds, as GNU Radio's sinks "
                  "do, use input in place of listen"
                : "nothing is listening there, and chirpd keeps trying; start the "
                  "sender, or use listen in place of input if it connects too");
    } else if (zmq_.subscribe && !zmq_.key.empty()) {
      warn_("a sender is connected, but no samples have come; is key the same as its own?");
    } else {
      warn_("a sender is connected, but no samples have come; is it running?");
    }
  }

  /// libzmq gets this long, with the valve open, to show that it will reconnect by itself.
  [[nodiscard]] Clock::time_point redial_time() const {
    return std::max(links_.loss()->when, heard()) + kRedialDelay;
  }

  void redial() {
    if (!links_.loss() || Clock::now() < redial_time()) return;
    update_links();
    if (!links_.loss()) return;
    if (links_.loss()->after_handshake) {
      reject(fmt::format("it was far larger than max-message, {} bytes, or was not ZeroMQ",
                         zmq_.max_message_bytes));
    }
    links_.forget_loss();
    zmq_disconnect(socket_.handle(),
                   options_.address().endpoint.c_str());  // Fails if libzmq has let go.
    connect_to(socket_, options_.address().endpoint);
  }

  void sleep() {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = stall_time().value_or(now + std::chrono::hours(1));
    due = std::min(due, absence_time().value_or(due));
    if (links_.loss()) due = std::min(due, redial_time());
    const bool leaving = sender_ && sender_->closed && !sender_->released;
    if (dropping() || !aside_.empty() || leaving) due = std::min(due, now + kRecheckInterval);
    const milliseconds timeout = std::clamp<milliseconds>(
        std::chrono::ceil<milliseconds>(due - now), {}, std::chrono::hours(1));

    std::array<zmq_pollitem_t, 3> items{{{socket_.handle(), 0, ZMQ_POLLIN, 0},
                                         {links_.monitor().handle(), 0, ZMQ_POLLIN, 0},
                                         {nullptr, stop_fd(), ZMQ_POLLIN, 0}}};
    if (zmq_poll(items.data(), items.size(), timeout.count()) < 0 && zmq_errno() != EINTR) {
      throw zmq::error_t();
    }
    links_changed_ = items[1].revents != 0;
  }

  SourceOptions options_;
  ZmqSettings zmq_;
  Warn warn_;
  ZmqValve valve_;
  ZapHandler zap_;
  zmq::socket_t socket_;
  ZmqLinks links_;
  std::optional<ZmqBinding> binding_;
  Unframer unframer_;
  GnuRadioStream gnuradio_;

  std::optional<Sender> sender_;
  std::vector<Sender> displaced_;  ///< Stalled, still connected, and since taken over from.
  std::vector<Message> aside_;
  std::size_t aside_bytes_ = 0;
  Clock::time_point aside_since_;
  bool links_changed_ = false;
  std::optional<Clock::time_point> absence_named_;
  std::map<ZmqLinks::Refusal, Reminder> refusals_;
  Reminder doubt_;
};

}  // namespace

std::unique_ptr<Source> open_zmq_source(const SourceOptions& options, const Warn& warn) {
  return std::make_unique<ZmqSource>(options, warn);
}

}  // namespace chirpd::io
