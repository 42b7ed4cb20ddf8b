#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/events/event.hpp"
#include "io/sources/udp/datagram.hpp"
#include "io/sources/udp/packet_framing.hpp"
#include "io/stream/sequencer.hpp"
#include "io/system/reminder.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Turns datagrams into one sender's samples, in order, with a gap for each that is missing.
///
/// A packet that is early *waits* for those before it. One that is another sender's, or behind the
/// stream, is *set aside*: it is rejected if the stream goes on, and else starts a new one.
class PacketStream {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kReorderTime{100};
  /// The silence after which another sender takes over. A radar may also miss two frames.
  static constexpr std::chrono::seconds kTakeoverTime{1};

  struct Options {
    Framing framing = Framing::automatic;
    std::optional<std::uint32_t> vita_stream{};
    dsp::SampleFacts samples{};
  };

  /// As Source's begin_message() and end_message().
  struct Brackets {
    std::function<Arrival()> begin;
    std::function<void(bool ends_stream)> end;
  };

  PacketStream(const Options& options, Sequencer& sequencer, Brackets brackets, Warn warn);

  /// The stream restarts if its packets would be placed otherwise.
  void change(const Options& options);

  /// The latest packet's shape, while the next ones are likely to follow it. It has no `room`.
  [[nodiscard]] Landing landing() const;

  /// What has landed must lie at the ring's next byte, beyond the sequencer's partial sample.
  void take(std::span<const Datagram> datagrams, Clock::time_point now);

  /// The kernel has dropped so many datagrams since the last one.
  void overflow(std::uint32_t datagrams);

  /// Call it when no datagram is queued, and again soon for as long as it gives true.
  bool catch_up(Clock::time_point now);

  /// Hands on all that it still holds.
  void finish();

  /// Fills in the packets' counters and messages_rejected. For any thread.
  void read_counters(Counters& counters) const;

 private:
  struct Waiting {
    Packet packet;
    std::string samples;
    Clock::time_point since;
  };
  struct Aside {
    std::vector<std::string> datagrams;
    Clock::time_point since;
    std::size_t bytes = 0;
    // For the present sender's.
    std::optional<std::int64_t> furthest{};
    std::size_t rising = 0;
    bool from_zero = false;
  };

  [[nodiscard]] Circumstances circumstances() const;
  [[nodiscard]] std::size_t take_landed(std::span<const Datagram> datagrams);
  void take_one(const Peer& from, std::string_view datagram);
  void take_samples(const Packet& packet, std::string_view datagram);
  void release_first();
  void release_following();
  void deliver(const Packet& packet, std::span<const std::byte> samples);
  void break_off();
  void end();

  Aside& set_aside(const Peer& from, std::string_view datagram);
  void take_newcomer(const Peer& from, std::string_view datagram);
  void take_behind(const Packet& packet, std::string_view datagram);
  [[nodiscard]] bool may_be_replaced() const;
  void adopt(Peer from);
  void reject_aside(Peer from);
  void reject_all_aside();
  void reject(const Peer& from, const Packet& packet, std::uint64_t count = 1);

  Options options_;
  Sequencer& sequencer_;
  Brackets brackets_;
  Warn warn_;
  Clock::time_point now_;

  std::optional<Peer> sender_;
  std::optional<Peer> ended_;  ///< The sender before, which may say more than once that it has.
  PacketFraming framing_;
  Clock::time_point heard_;
  Clock::time_point progressed_;  ///< When a packet last came in its turn.
  std::optional<Clock::time_point> stranger_heard_;
  Landing shape_;
  std::uint64_t overflowed_lately_ = 0;

  // Offsets, as in Packet.
  std::int64_t next_ = 0;
  std::optional<std::int64_t> given_;  ///< To the sequencer. Empty before a stream's first sample.
  std::map<std::int64_t, Waiting> waiting_;
  std::map<Peer, Aside> aside_;
  std::map<std::string_view, Reminder> reminders_;

  std::atomic<std::uint64_t> rejected_ = 0;
  std::atomic<std::uint64_t> reordered_ = 0;
  std::atomic<std::uint64_t> repeated_ = 0;
  std::atomic<std::uint64_t> short_ = 0;
  std::atomic<std::uint64_t> foreign_ = 0;
  std::atomic<std::uint64_t> overflowed_ = 0;
};

}  // namespace chirpd::io
