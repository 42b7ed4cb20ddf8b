#include "io/sources/udp/packet_framing.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "io/formats/input_file.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kNumberBytes = 8;
constexpr std::uint64_t kMaxPacketNumber = std::uint64_t{1} << 44;

/// Samples do not count up from one datagram to the next. A lone datagram must be number 1.
std::optional<NumberedFraming> numbering_of(std::span<const std::string> datagrams) {
  std::set<std::uint64_t> numbers;
  std::size_t longest = 0;
  std::size_t count = 0;
  bool sized = true;
  for (const std::string& datagram : datagrams.first(std::min(datagrams.size(), kReorderPackets))) {
    if (datagram.empty()) continue;
    if (datagram.size() <= kNumberBytes) return std::nullopt;
    numbers.insert(little_endian(datagram, 0, kNumberBytes));
    longest = std::max(longest, datagram.size());
    ++count;
    sized = sized && datagram.size() > 2 * kNumberBytes &&
            little_endian(datagram, kNumberBytes, 2) == datagram.size();
  }
  if (count == 0 || 2 * numbers.size() < count) return std::nullopt;
  const std::uint64_t low = *numbers.begin();
  const std::uint64_t high = *numbers.rbegin();
  if (high >= kMaxPacketNumber || high - low > 2 * kReorderPackets || (low == high && low != 1))
    return std::nullopt;
  return NumberedFraming{sized ? 2 * kNumberBytes : kNumberBytes, longest, low == 0 ? 0U : 1U};
}

/// Whether a framing of fixed kind takes over half of them.
bool fits_most(PacketFraming framing, std::span<const std::string> datagrams) {
  const dsp::SampleFacts none;
  const auto fits = [&](const std::string& datagram) {
    if (auto* vita = std::get_if<Vita49Framing>(&framing)) *vita = Vita49Framing({});
    return read_packet(framing, datagram, {none}).fits_framing();
  };
  return 2 * std::ranges::count_if(datagrams, fits) > std::ssize(datagrams);
}

}  // namespace

Packet BareFraming::read(std::string_view datagram, const Circumstances& known) {
  if (datagram.empty()) return {Packet::Kind::end};
  uneven_ = uneven_ || (length_ != 0 && datagram.size() != length_);
  length_ = datagram.size();
  const bool measurable = !uneven_ && !known.crowded;
  if (measurable) next_ += static_cast<std::int64_t>(known.overflowed * length_);
  const Packet packet{
      .offset = next_, .bytes = length_, .after_loss = known.overflowed > 0 && !measurable};
  next_ += std::ssize(datagram);
  return packet;
}

Packet NumberedFraming::read(std::string_view datagram, const Circumstances& /*known*/) const {
  if (datagram.empty()) return {Packet::Kind::end};
  if (datagram.size() <= header_bytes)
    return {Packet::Kind::cut_short, "it has no samples after its sequence number"};
  const std::uint64_t earlier = little_endian(datagram, 0, kNumberBytes) - first_number;
  if (earlier >= kMaxPacketNumber || datagram.size() > datagram_bytes)
    return {Packet::Kind::foreign, "its size or its sequence number is unlike the sender's others"};
  return {.offset = static_cast<std::int64_t>(earlier * (datagram_bytes - header_bytes)),
          .first = header_bytes,
          .bytes = datagram.size() - header_bytes,
          .partial = datagram.size() < datagram_bytes};
}

Packet Dca1000Framing::read(std::string_view datagram, const Circumstances& /*known*/) {
  const std::optional<Dca1000Packet> packet = Dca1000Packet::in(datagram);
  if (!packet || packet->length == 0)
    return {Packet::Kind::cut_short, "it has no samples after a DCA1000's header"};
  // The card sends what it has when the sensor pauses, and its count is out of step from then on.
  const auto is_near_latest = [&] {
    constexpr auto kMost = static_cast<std::int64_t>(Dca1000Packet::kMostPayload);
    const std::int64_t packets = static_cast<std::int32_t>(packet->sequence - latest_->sequence);
    const auto bytes = static_cast<std::int64_t>(packet->offset - latest_->offset);
    const auto [least, most] = std::minmax({packets, packets * kMost});
    return bytes >= least && bytes <= most && std::abs(packets) < 1 << 20 &&
           packet->length <= Dca1000Packet::kMostPayload;
  };
  if (!packet->is_in_step() && !(latest_ && is_near_latest()))
    return {Packet::Kind::foreign, "its sequence number and its count of bytes are no DCA1000's"};
  latest_ = packet;
  full_length_ = std::max(full_length_, packet->length);
  return {.offset = static_cast<std::int64_t>(packet->offset),
          .first = Dca1000Packet::kHeaderBytes,
          .bytes = packet->length,
          .partial = packet->length < full_length_};
}

Packet read_packet(PacketFraming& framing, std::string_view datagram, const Circumstances& known) {
  return std::visit([&](auto& kind) { return kind.read(datagram, known); }, framing);
}

PacketFraming framing_for(std::span<const std::string> datagrams, Framing asked,
                          std::optional<std::uint32_t> vita_stream) {
  const auto is = [&](Framing kind, const PacketFraming& framing) {
    return asked == kind || (asked == Framing::automatic && fits_most(framing, datagrams));
  };
  const Vita49Framing vita(vita_stream);
  if (is(Framing::vita49, vita)) return vita;
  if (is(Framing::dca1000, Dca1000Framing())) return Dca1000Framing();
  if (const std::optional<NumberedFraming> numbered = numbering_of(datagrams)) return *numbered;
  return BareFraming();
}

}  // namespace chirpd::io
