#include "io/formats/dca1000/dca1000.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "io/formats/dca1000/packet.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kStoredHeader = 14;  ///< A packet's, with a u32 length after its sequence.
constexpr std::size_t kPcapHeader = 24;
constexpr std::size_t kPcapRecordHeader = 16;
constexpr std::size_t kMostPcapRecord = 1 << 20;
constexpr std::uint64_t kLongestLoss = std::uint64_t{64} << 20;

struct Payload {
  std::uint64_t offset = 0;  ///< Of its first byte in the capture.
  std::string bytes;
};

/// With times in microseconds or in nanoseconds.
bool is_pcap_magic(std::uint64_t magic) { return magic == 0xa1b2c3d4 || magic == 0xa1b23c4d; }

bool is_pcap(InputFile& file) {
  const std::string_view start = file.peek(4);
  return start.size() == 4 &&
         (is_pcap_magic(little_endian(start, 0, 4)) || is_pcap_magic(big_endian(start, 0, 4)));
}

/// One header could be quiet samples, so it takes two that agree.
bool has_stored_headers(InputFile& file) {
  std::string_view bytes = file.peek(kStoredHeader);
  if (bytes.size() < kStoredHeader) return false;
  const std::uint64_t first = little_endian(bytes, 0, 4);
  const std::uint64_t length = little_endian(bytes, 4, 4);
  if (!Dca1000Packet{first, little_endian(bytes, 8, 6), length}.is_in_step()) return false;
  const std::size_t next = kStoredHeader + length;
  bytes = file.peek(next + kStoredHeader);
  return bytes.size() == next + kStoredHeader && little_endian(bytes, next, 4) != first &&
         Dca1000Packet{little_endian(bytes, next, 4), little_endian(bytes, next + 8, 6), length}
             .is_in_step();
}

/// Puts a file's packets in order.
class PacketRecording : public Recording {
 public:
  using Recording::Recording;

  /// Throws RecordingError if there are no samples to start with.
  void start() {
    gather();
    if (waiting_.empty())
      refuse(fmt::format("this is {}, with no data packets of a DCA1000.", what()));
    if (const std::uint64_t first = waiting_.begin()->first; first > kLongestLoss) {
      refuse(fmt::format("its packets start {} bytes into a capture. Join the earlier files to it.",
                         first));
    }
  }

 protected:
  [[nodiscard]] virtual std::string_view what() const = 0;
  /// Empty at the end of the file, or at a fault.
  virtual std::optional<Payload> next_packet() = 0;

  /// Empty, with a warning, if the file ends among them. It may end before them if `may_end`.
  std::optional<std::string> take_whole(std::size_t count, bool may_end) {
    std::string bytes = file_.take(count);
    if (bytes.size() == count) return bytes;
    if (!may_end || !bytes.empty())
      stop(fmt::format("the file is truncated: it ends at byte {}.", file_.position()));
    return std::nullopt;
  }

  void stop(std::string_view problem) {
    truncated_ = true;
    warn(problem);
  }
  void stop_at_length(std::uint64_t length) {
    stop(fmt::format(
        "the file is damaged: a packet before byte {} claims {} bytes. The rest is not read.",
        file_.position(), length));
  }

 private:
  void gather() {
    while (!ended_ && waiting_.size() <= kReorderPackets) {
      std::optional<Payload> packet = next_packet();
      ended_ = !packet;
      if (ended_ || packet->bytes.empty()) continue;
      if (!waiting_.emplace(packet->offset, std::move(packet->bytes)).second) ++left_out_;
    }
  }

  /// Makes the next packet the current one. False at the end.
  bool advance() {
    for (gather(); !waiting_.empty(); gather()) {
      auto next = waiting_.extract(waiting_.begin());
      if (next.key() < position_) {
        ++left_out_;
      } else if (next.key() - position_ > kLongestLoss) {
        stop(
            fmt::format("the packets jump from byte {} of the capture to {}. The rest is not read.",
                        position_, next.key()));
        ended_ = true;
        waiting_.clear();
      } else {
        lost_bytes_ += next.key() - position_;
        current_ = {next.key(), std::move(next.mapped())};
        return true;
      }
    }
    if (const std::uint64_t lost = std::exchange(lost_bytes_, 0); lost > 0)
      warn(fmt::format("{} bytes were in packets that are missing, and are read as zeros.", lost));
    if (const std::uint64_t count = std::exchange(left_out_, 0); count > 0)
      warn(
          fmt::format("packets left out as repeated, too late or of a second capture: {}.", count));
    return false;
  }

  std::size_t read_samples(std::span<std::byte> buffer) final {
    std::size_t filled = 0;
    while (filled < buffer.size() &&
           (position_ < current_.offset + current_.bytes.size() || advance())) {
      const bool lost = position_ < current_.offset;
      const std::uint64_t end = current_.offset + (lost ? 0 : current_.bytes.size());
      const std::size_t count = std::min<std::uint64_t>(end - position_, buffer.size() - filled);
      if (lost) {
        std::memset(&buffer[filled], 0, count);
      } else {
        std::memcpy(&buffer[filled], &current_.bytes[position_ - current_.offset], count);
      }
      filled += count;
      position_ += count;
    }
    return filled;
  }

  [[nodiscard]] std::optional<std::uint64_t> bytes_left() const final {
    std::optional<std::uint64_t> left = Recording::bytes_left();
    const std::uint64_t reached = waiting_.empty()
                                      ? current_.offset + current_.bytes.size()
                                      : waiting_.rbegin()->first + waiting_.rbegin()->second.size();
    if (left && reached > position_) *left += std::min(reached - position_, kLongestLoss);
    return left;
  }

  std::vector<Extent> locate_samples(std::size_t /*most*/) final {
    refuse("SigMF cannot describe a file of packets.");
  }

  std::map<std::uint64_t, std::string> waiting_;  ///< By offset.
  Payload current_;
  std::uint64_t position_ = 0;  ///< In the capture.
  std::uint64_t lost_bytes_ = 0;
  std::uint64_t left_out_ = 0;
  bool ended_ = false;
};

class StoredPackets final : public PacketRecording {
 public:
  explicit StoredPackets(InputFile file)
      : PacketRecording(std::move(file), {.kind = "DCA1000 packets", .card_packets = true}) {}

 private:
  [[nodiscard]] std::string_view what() const override { return "a file of packets"; }

  std::optional<Payload> next_packet() override {
    const auto header = take_whole(kStoredHeader, true);
    if (!header) return std::nullopt;
    const std::uint64_t length = little_endian(*header, 4, 4);
    if (length > Dca1000Packet::kMostPayload) {
      stop_at_length(length);
      return std::nullopt;
    }
    auto bytes = take_whole(length, false);
    if (!bytes) return std::nullopt;
    return Payload{little_endian(*header, 8, 6), std::move(*bytes)};
  }
};

/// The first UDP packet that is in step picks the card and the port. All others are passed over.
class PcapPackets final : public PacketRecording {
 public:
  explicit PcapPackets(InputFile file)
      : PacketRecording(std::move(file), {.kind = "DCA1000 pcap", .card_packets = true}) {
    const std::string header = file_.take(kPcapHeader);
    if (header.size() < kPcapHeader) refuse("this is a pcap file that ends within its header.");
    big_endian_ = is_pcap_magic(big_endian(header, 0, 4));
    // Ethernet, and the two forms of Linux's "any" device.
    const std::uint64_t link = word(header, 20) & 0xffffU;
    if (link != 1 && link != 113 && link != 276)
      refuse(fmt::format("this is a pcap file of link type {}. Capture on Ethernet.", link));
    type_at_ = link == 1 ? 12 : link == 113 ? 14 : 0;
    link_bytes_ = link == 276 ? 20 : type_at_ + 2;
  }

 private:
  [[nodiscard]] std::string_view what() const override { return "a pcap file"; }

  [[nodiscard]] std::uint64_t word(std::string_view bytes, std::size_t at) const {
    return big_endian_ ? big_endian(bytes, at, 4) : little_endian(bytes, at, 4);
  }

  std::optional<Payload> next_packet() override {
    while (const auto header = take_whole(kPcapRecordHeader, true)) {
      const std::uint64_t length = word(*header, 8);
      if (length > kMostPcapRecord) {
        stop_at_length(length);
        break;
      }
      const auto frame = take_whole(length, false);
      if (!frame) break;
      if (auto packet = packet_in(ip_in(*frame))) return packet;
    }
    return std::nullopt;
  }

  /// Empty for anything but IPv4.
  [[nodiscard]] std::string_view ip_in(std::string_view frame) const {
    if (frame.size() < link_bytes_ + 4) return {};
    const bool tagged = big_endian(frame, type_at_, 2) == 0x8100;
    if (big_endian(frame, tagged ? link_bytes_ + 2 : type_at_, 2) != 0x0800) return {};
    return frame.substr(link_bytes_ + (tagged ? 4 : 0));
  }

  std::optional<Payload> packet_in(std::string_view ip) {
    constexpr std::size_t kUdpHeader = 8;
    if (ip.size() < 20 || ip[9] != 17 || (big_endian(ip, 6, 2) & 0x3fffU) != 0) return std::nullopt;
    const std::string_view udp = ip.substr(std::min(4 * (big_endian(ip, 0, 1) & 15U), ip.size()));
    if (udp.size() < kUdpHeader) return std::nullopt;
    const std::size_t length = big_endian(udp, 4, 2);
    if (length < kUdpHeader || length > udp.size()) return std::nullopt;
    const std::string_view data = udp.substr(kUdpHeader, length - kUdpHeader);
    const std::optional<Dca1000Packet> packet = Dca1000Packet::in(data);
    if (!packet) return std::nullopt;
    const std::pair flow{big_endian(ip, 12, 4), big_endian(udp, 2, 2)};
    if (!flow_ && packet->is_in_step()) flow_ = flow;
    if (flow_ != flow) return std::nullopt;
    return Payload{packet->offset, std::string(data.substr(Dca1000Packet::kHeaderBytes))};
  }

  bool big_endian_ = false;
  std::size_t type_at_ = 0;
  std::size_t link_bytes_ = 0;
  std::optional<std::pair<std::uint64_t, std::uint64_t>>
      flow_;  ///< The sender, and the port sent to.
};

}  // namespace

bool is_dca1000(Candidate& candidate) {
  InputFile& file = candidate.file();
  return is_pcap(file) || has_stored_headers(file);
}

std::unique_ptr<Recording> open_dca1000(Candidate& candidate) {
  InputFile& file = candidate.file();
  std::unique_ptr<PacketRecording> recording;
  if (is_pcap(file)) {
    recording = std::make_unique<PcapPackets>(std::move(file));
  } else {
    recording = std::make_unique<StoredPackets>(std::move(file));
  }
  recording->start();
  return recording;
}

}  // namespace chirpd::io
