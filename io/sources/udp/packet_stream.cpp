#include "io/sources/udp/packet_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "io/sources/udp/udp_socket.hpp"

namespace chirpd::io {
namespace {

/// So many packets show a sender's framing, or that its count has started again from 0.
constexpr std::size_t kTellingPackets = 4;

/// So many in a row behind the stream are no repeats, even if the first of their count is missing.
constexpr std::size_t kLongestEcho = 64;

constexpr std::size_t kMostSendersAside = 8;
constexpr std::size_t kMostBytesAside = std::size_t{8} << 20;  ///< Of each.

std::span<const std::byte> samples_in(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace

PacketStream::PacketStream(const Options& options, Sequencer& sequencer, Brackets brackets,
                           Warn warn)
    : options_(options),
      sequencer_(sequencer),
      brackets_(std::move(brackets)),
      warn_(std::move(warn)) {}

void PacketStream::change(const Options& options) {
  const auto placing = [](const Options& of) {
    return std::tie(of.framing, of.vita_stream, of.samples.format, of.samples.channels,
                    of.samples.cadence);
  };
  if (placing(options) != placing(options_) ||
      options.samples.sample_rate_hz.has_value() != options_.samples.sample_rate_hz.has_value()) {
    finish();
    sender_.reset();
  }
  options_ = options;
}

Landing PacketStream::landing() const {
  const bool steady = given_ == next_ && waiting_.empty() && aside_.empty();
  return steady && overflowed_lately_ == 0 ? shape_ : Landing{};
}

Circumstances PacketStream::circumstances() const {
  return {options_.samples, overflowed_lately_,
          stranger_heard_ && now_ - *stranger_heard_ < kTakeoverTime};
}

void PacketStream::take(std::span<const Datagram> datagrams, Clock::time_point now) {
  now_ = now;
  for (const Datagram& datagram : datagrams.subspan(take_landed(datagrams))) {
    overflow(datagram.overflowed);
    take_one(datagram.from, datagram.bytes());
  }
}

/// Hands on the first datagrams in one piece, as far as they have landed where they belong, and
/// says how many those were. The rest are gathered before the ring is written to.
std::size_t PacketStream::take_landed(std::span<const Datagram> datagrams) {
  std::optional<Packet> first;
  std::size_t count = 0;
  const Circumstances known = circumstances();
  for (const Datagram& datagram : datagrams) {
    if (datagram.landed.empty() || datagram.from != sender_ || datagram.overflowed > 0) break;
    PacketFraming tried = framing_;
    const Packet packet = read_packet(tried, datagram.bytes(), known);
    if (packet.kind != Packet::Kind::samples || packet.first != shape_.first ||
        packet.bytes != shape_.bytes || packet.packed_bits != 0 || packet.recounted ||
        packet.offset != next_ + static_cast<std::int64_t>(count * shape_.bytes) ||
        (first && packet.facts != first->facts)) {
      break;
    }
    framing_ = tried;
    if (!first) first = packet;
    ++count;
  }
  for (const Datagram& datagram : datagrams.subspan(count)) datagram.gather();
  if (first) {
    heard_ = progressed_ = now_;
    deliver(*first, {datagrams.front().landed.data(), count * shape_.bytes});
  }
  return count;
}

void PacketStream::overflow(std::uint32_t datagrams) {
  if (datagrams == 0) return;
  overflowed_ += datagrams;
  overflowed_lately_ += datagrams;
}

void PacketStream::take_one(const Peer& from, std::string_view datagram) {
  if (from != sender_) return take_newcomer(from, datagram);
  Packet packet = read_packet(framing_, datagram, circumstances());
  if (packet.kind == Packet::Kind::samples) {
    const dsp::SampleFacts facts = packet.facts.over(options_.samples);
    if (facts.format && facts.sample_rate_hz) return take_samples(packet, datagram);
    packet = {Packet::Kind::undescribed, "its samples are unknown; set format and sample-rate"};
  }
  if (packet.kind == Packet::Kind::end) return end();
  if (packet.kind != Packet::Kind::notice) reject(from, packet);
}

void PacketStream::take_samples(const Packet& packet, std::string_view datagram) {
  if (packet.recounted) break_off();
  if (packet.offset < next_) return take_behind(packet, datagram);
  heard_ = now_;
  reject_all_aside();
  if (waiting_.contains(packet.offset)) {
    ++repeated_;
    return;
  }
  if (packet.partial) ++short_;
  const bool in_turn = packet.offset == next_;
  // A lone packet far ahead of a stream that goes on is none of its own.
  if (in_turn && waiting_.size() == 1 &&
      waiting_.begin()->first - next_ > static_cast<std::int64_t>(kReorderPackets * packet.bytes)) {
    waiting_.clear();
    reject(*sender_, {Packet::Kind::foreign, "it is far ahead of the sender's others"});
  }
  if (!waiting_.empty() && packet.offset < waiting_.rbegin()->first) ++reordered_;

  std::string_view samples = datagram.substr(packet.first);
  const std::string wide =
      packet.packed_bits != 0 ? widen_values(samples, packet.packed_bits, packet.bytes) : "";
  samples = wide.empty() ? samples.substr(0, packet.bytes) : wide;
  shape_ = wide.empty() && !packet.partial ? Landing{packet.first, packet.bytes} : Landing{};
  if (in_turn) {
    progressed_ = now_;
    deliver(packet, samples_in(samples));
    release_following();
  } else {
    waiting_.emplace(packet.offset, Waiting{packet, std::string(samples), now_});
  }
  // What the kernel has dropped will not come.
  const std::size_t most = std::exchange(overflowed_lately_, 0) > 0 ? 0 : kReorderPackets;
  while (waiting_.size() > most) release_first();
}

/// Gives up on what is missing before the first packet that waits.
void PacketStream::release_first() {
  next_ = waiting_.begin()->first;
  release_following();
}

void PacketStream::release_following() {
  while (!waiting_.empty() && waiting_.begin()->first <= next_) {
    const auto first = waiting_.extract(waiting_.begin());
    if (first.key() < next_) {
      ++repeated_;
    } else {
      deliver(first.mapped().packet, samples_in(first.mapped().samples));
    }
  }
}

void PacketStream::deliver(const Packet& packet, std::span<const std::byte> samples) {
  const dsp::SampleFacts facts = packet.facts.over(options_.samples);
  const auto sample_bytes = static_cast<std::int64_t>(facts.input().sample_bytes());
  next_ = packet.offset + std::ssize(samples);
  // A stream goes on with a whole sample, and starts with a whole frame: the sender's count does.
  const std::int64_t unit =
      given_ == packet.offset
          ? 1
          : sample_bytes * (facts.cadence && !given_ ? facts.cadence->frame_samples() : 1);
  const std::int64_t skipped = (unit - packet.offset % unit) % unit;
  if (skipped >= std::ssize(samples)) return;

  const Arrival arrival = brackets_.begin();
  const std::int64_t from = packet.offset + skipped;
  if (!given_) {
    sequencer_.restart(from / sample_bytes);
    if (from > 0) {
      warn_(fmt::format("the sender's first packets were missed, so the stream starts at sample {}",
                        from / sample_bytes));
    }
  } else if (given_ != from) {
    sequencer_.skip_to(from / sample_bytes);
  } else if (packet.after_loss) {
    sequencer_.interrupt(Gap::Cause::sender);
  }
  given_ = next_;
  sequencer_.take({.time = skipped == 0 ? packet.time : std::nullopt,
                   .format = packet.facts.format,
                   .sample_rate_hz = packet.facts.sample_rate_hz,
                   .center_freq_hz = packet.facts.center_freq_hz},
                  samples.subspan(static_cast<std::size_t>(skipped)), arrival);
  brackets_.end(false);
}

/// The next samples start a new stream.
void PacketStream::break_off() {
  while (!waiting_.empty()) release_first();
  if (std::exchange(overflowed_lately_, 0) > 0 && given_) sequencer_.interrupt(Gap::Cause::sender);
  next_ = 0;
  given_.reset();
}

void PacketStream::end() {
  reject_aside(*sender_);
  break_off();
  ended_ = std::exchange(sender_, std::nullopt);
  const Arrival arrival = brackets_.begin();
  sequencer_.take({.end = true}, {}, arrival);
  brackets_.end(true);
}

void PacketStream::finish() {
  if (!sender_ && !aside_.empty()) adopt(aside_.begin()->first);
  reject_all_aside();
  break_off();
}

bool PacketStream::catch_up(Clock::time_point now) {
  now_ = now;
  while (!waiting_.empty() &&
         now - std::max(waiting_.begin()->second.since, progressed_) >= kReorderTime) {
    release_first();
  }
  const auto due = std::ranges::find_if(aside_, [&](const auto& entry) {
    const bool lasted = now - entry.second.since >= kTakeoverTime;
    if (entry.first == sender_) return lasted;
    return (lasted || entry.second.datagrams.size() >= kTellingPackets) && may_be_replaced();
  });
  if (due != aside_.end()) due->first == sender_ ? reject_aside(due->first) : adopt(due->first);
  return !waiting_.empty() || !aside_.empty();
}

PacketStream::Aside& PacketStream::set_aside(const Peer& from, std::string_view datagram) {
  if (!aside_.contains(from) && aside_.size() == kMostSendersAside) {
    reject_aside(std::ranges::min_element(aside_, {}, [](const auto& entry) {
                   return entry.second.bytes;
                 })->first);
  }
  Aside& aside = aside_.try_emplace(from, Aside{{}, now_}).first->second;
  aside.datagrams.emplace_back(datagram);
  aside.bytes += sizeof(std::string) + datagram.size();
  return aside;
}

void PacketStream::take_newcomer(const Peer& from, std::string_view datagram) {
  if (datagram.empty() && !aside_.contains(from)) {
    if (from != ended_) reject(from, {Packet::Kind::cut_short, "it is empty"});
    return;
  }
  const Aside& aside = set_aside(from, datagram);
  const bool full = aside.bytes >= kMostBytesAside;
  // A sender's silence is judged by catch_up(), since its packets may still be in the queue.
  if (sender_ ? full && may_be_replaced()
              : aside.datagrams.size() >= kTellingPackets || datagram.empty()) {
    adopt(from);
  } else if (full) {
    reject_aside(from);
  }
}

void PacketStream::take_behind(const Packet& packet, std::string_view datagram) {
  const Peer from = *sender_;
  Aside& aside = set_aside(from, datagram);
  if (packet.offset > aside.furthest) {
    aside.furthest = packet.offset;
    ++aside.rising;
  }
  aside.from_zero = aside.from_zero || packet.offset <= 0;
  if (aside.rising >= (aside.from_zero ? kTellingPackets : kLongestEcho)) {
    adopt(from);
  } else if (aside.bytes >= kMostBytesAside) {
    reject_aside(from);
  }
}

bool PacketStream::may_be_replaced() const {
  const std::optional<dsp::Cadence>& cadence = options_.samples.cadence;
  return !sender_ ||
         now_ - heard_ >= kTakeoverTime + std::chrono::duration<double>(
                                              cadence ? 2 * cadence->frame_period_s : 0);
}

/// Starts a stream with what is set aside, if the framing takes any of it.
void PacketStream::adopt(Peer from) {
  const std::vector<std::string> datagrams = std::move(aside_.extract(from).mapped().datagrams);
  if (from == sender_) {
    if (auto* vita = std::get_if<Vita49Framing>(&framing_)) vita->recount();
  } else {
    const PacketFraming framing = framing_for(datagrams, options_.framing, options_.vita_stream);
    const auto reading = [&](const std::string& datagram) {
      PacketFraming tried = framing;
      return read_packet(tried, datagram, {options_.samples});
    };
    if (std::ranges::none_of(datagrams, &Packet::fits_framing, reading)) {
      for (const std::string& datagram : datagrams) reject(from, reading(datagram));
      return;
    }
    if (sender_) {
      reject_aside(*sender_);
      warn_(fmt::format("{} takes over from {}, which is silent", to_string(from),
                        to_string(*sender_)));
    }
    framing_ = framing;
  }
  // The kernel's latest drops lie after these.
  const std::uint64_t overflowed = std::exchange(overflowed_lately_, 0);
  break_off();
  sender_ = from;
  heard_ = now_;
  for (const std::string& datagram : datagrams) take_one(from, datagram);
  overflowed_lately_ = overflowed;
}

void PacketStream::reject_aside(Peer from) {
  const auto entry = aside_.extract(from);
  if (!entry) return;
  const std::size_t count = entry.mapped().datagrams.size();
  if (from == sender_) {
    repeated_ += count;
  } else {
    reject(from, {Packet::Kind::foreign, "another sender has the stream"}, count);
  }
}

void PacketStream::reject_all_aside() {
  while (!aside_.empty()) reject_aside(aside_.begin()->first);
}

void PacketStream::reject(const Peer& from, const Packet& packet, std::uint64_t count) {
  rejected_ += count;
  if (packet.kind == Packet::Kind::cut_short) short_ += count;
  if (packet.kind == Packet::Kind::foreign) {
    foreign_ += count;
    stranger_heard_ = now_;
  }
  if (reminders_[packet.problem].due(now_))
    warn_(fmt::format("a packet from {} is rejected: {}", to_string(from), packet.problem));
}

void PacketStream::read_counters(Counters& counters) const {
  counters.messages_rejected = rejected_;
  counters.packets_reordered = reordered_;
  counters.packets_repeated = repeated_;
  counters.packets_short = short_;
  counters.packets_foreign = foreign_;
  counters.packets_overflowed = overflowed_;
}

}  // namespace chirpd::io
