#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <mutex>
#include <random>

#include "io/sources/udp/kind.hpp"
#include "io/sources/udp/packet_stream.hpp"
#include "io/zmq/binding.hpp"
#include "tests/io/sockets.hpp"
#include "tests/io/sources/udp_packets.hpp"

namespace chirpd::io {
namespace {

using namespace std::chrono_literals;
using Datagrams = std::vector<std::string>;
using MakePacket = std::string (*)(std::size_t k, std::size_t size);

constexpr std::size_t kUdpPayload = 40;

Datagrams packets_of(MakePacket make, std::size_t from, std::size_t to) {
  Datagrams all;
  for (std::size_t k = from; k < to; ++k) all.push_back(make(k, kUdpPayload));
  return all;
}

/// A sender's packets after a bad network, and what a receiver should make of them.
struct Mishaps {
  Mishaps(MakePacket make, std::size_t count, std::size_t sample_bytes, unsigned one_in,
          std::mt19937& random) {
    std::vector<std::size_t> order;
    std::vector<bool> came(count, true);
    for (std::size_t k = 0; k < count; ++k) {
      if (k > 4 && k + 30 < count && random() % one_in == 0) {
        const std::size_t lost = random() % 2 == 0 ? 1 : 1 + random() % 20;
        std::fill_n(came.begin() + static_cast<std::ptrdiff_t>(k), lost, false);
        k += lost;
      }
      order.push_back(k);
    }
    for (auto at = order.begin() + 4; order.end() - at > 6; at += 6) {
      if (random() % one_in < 3) std::shuffle(at, at + 6, random);
    }
    std::size_t furthest = 0;
    for (const std::size_t k : order) {
      reordered += k < furthest ? 1 : 0;
      furthest = std::max(furthest, k);
      datagrams.push_back(make(k, kUdpPayload));
      if (k > 4 && random() % one_in == 0) {
        datagrams.push_back(datagrams[datagrams.size() - 1 - random() % 2]);
        ++repeated;
      }
    }
    expected.mark(Start{});
    std::int64_t missing = 0;
    for (std::size_t n = 0; (n + 1) * sample_bytes <= count * kUdpPayload; ++n) {
      const std::size_t first = n * sample_bytes;
      if (!came[first / kUdpPayload] || !came[(first + sample_bytes - 1) / kUdpPayload]) {
        ++missing;
        continue;
      }
      if (missing > 0)
        expected.mark(Gap{Gap::Cause::sender, static_cast<std::int64_t>(n) - missing, missing});
      missing = 0;
      expected.samples(pattern(sample_bytes, first));
    }
  }

  Datagrams datagrams;
  RecordedStream expected;
  std::uint64_t reordered = 0;
  std::uint64_t repeated = 0;
};

/// A stream of packets with a clock of the test's own.
struct PacketRig {
  explicit PacketRig(const PacketStream::Options& options = {.samples = {kCi16, 1e6}})
      : sequencer(options.samples, ClockMode::sender, out, warn),
        stream(options, sequencer, {[] { return Arrival{}; }, [](bool /*ends*/) {}}, warn) {}

  void send(Datagrams datagrams, char from = 1, std::uint32_t overflowed = 0) {
    for (std::string& bytes : datagrams) {
      const Datagram datagram{{{0, 0, from}}, bytes, std::exchange(overflowed, 0)};
      stream.take({&datagram, 1}, now);
    }
  }

  void pause(std::chrono::milliseconds time) { stream.catch_up(now += time); }

  [[nodiscard]] Counters counters() const {
    Counters counters;
    stream.read_counters(counters);
    return counters;
  }

  RecordedStream out;
  std::string warnings;
  Warn warn = [this](std::string_view line) { warnings += line; };
  Sequencer sequencer;
  PacketStream stream;
  PacketStream::Clock::time_point now{};
};

TEST(UdpPackets, EverySampleKeepsItsIndexWhateverTheNetworkDoes) {
  std::mt19937 random(1);
  for (const auto& [make, channels] : {std::pair<MakePacket, int>{packets::card, 3},
                                       {packets::numbered, 1},
                                       {packets::sized, 4},
                                       {packets::difi_data, 1}}) {
    for (int round = 0; round < 8; ++round) {
      const Mishaps sent(make, 420, 4 * static_cast<std::size_t>(channels), 12, random);
      PacketRig rig({.samples = {kCi16, 1e6, {}, channels}});
      rig.send(sent.datagrams);
      rig.stream.finish();
      ASSERT_EQ(rig.out.story, sent.expected.story) << channels << ' ' << round;
      EXPECT_TRUE(rig.out.bytes == sent.expected.bytes);
      EXPECT_EQ(rig.counters().packets_reordered, sent.reordered);
      EXPECT_EQ(rig.counters().packets_repeated, sent.repeated);
      EXPECT_EQ(rig.warnings, "");
    }
  }
}

TEST(UdpPackets, ADamagedPacketIsTakenOrCountedAndTheStreamGoesOn) {
  std::mt19937 random(2);
  for (const MakePacket make : {packets::card, packets::numbered, packets::difi_data}) {
    for (int round = 0; round < 150; ++round) {
      Datagrams datagrams = packets_of(make, 0, 100);
      if (make == packets::difi_data && round % 2 == 0)
        datagrams.insert(datagrams.begin() + 10, packets::difi_context(0, 1'000'000, 0));
      std::string& damaged = datagrams[10];
      damaged[random() % (damaged.size() - kUdpPayload / 2)] = static_cast<char>(random());
      if (round % 3 == 0) damaged.resize(1 + random() % damaged.size());
      PacketRig rig;
      rig.send(datagrams);
      rig.stream.finish();
      // A context that still reads may rightly change what the samples are.
      if (damaged.size() > 100 && rig.counters().messages_rejected == 0) continue;
      EXPECT_GE(rig.out.bytes.size() + rig.counters().packets_repeated * kUdpPayload,
                99 * kUdpPayload)
          << round;
      EXPECT_FALSE(
          std::ranges::search(rig.out.bytes, pattern(kUdpPayload, 99 * kUdpPayload)).empty())
          << round;
    }
  }
}

TEST(UdpPackets, AMissingPacketIsWaitedForAndThenAGap) {
  PacketRig rig;
  rig.send(packets_of(packets::card, 0, 5));
  rig.send(packets_of(packets::card, 6, 8));
  rig.pause(PacketStream::kReorderTime - 1ms);
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "200 bytes"}));
  rig.pause(1ms);
  rig.send({packets::card(5, kUdpPayload), packets::card(8, kUdpPayload)});
  EXPECT_EQ(rig.out.story,
            (Story{"first at 0", "200 bytes", "sender gap of 10 at 50", "120 bytes"}));
  EXPECT_EQ(rig.counters().packets_repeated, 1);
}

TEST(UdpPackets, ShortAndForeignPacketsAreCountedAndNamed) {
  PacketRig rig({Framing::dca1000, {}, {kCi16, 1e6}});
  rig.send(Datagrams(4, "the first sender is no card at all"), 2);
  rig.send(packets_of(packets::card, 0, 5));
  rig.send({"short", "this is no packet of a card", packets::card(9999, kUdpPayload)});
  rig.send(packets_of(packets::card, 5, 11), 2);
  rig.send({packets::card(5, kUdpPayload).substr(0, 18), packets::card(6, kUdpPayload)});
  rig.pause(2s);
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "208 bytes", "sender gap of 8 at 52", "40 bytes"}));
  EXPECT_EQ(rig.counters().packets_short, 2);
  EXPECT_EQ(rig.counters().packets_foreign, 4 + 2 + 6);
  EXPECT_EQ(rig.counters().messages_rejected, 13);
  for (const char* cause : {"no DCA1000's", "no samples", "far ahead", "another sender"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, rig.warnings);
}

TEST(UdpPackets, ASenderThatStartsAgainLosesNothing) {
  for (const MakePacket make : {packets::card, packets::sized, packets::difi_data}) {
    for (const char port : {'\1', '\2'}) {
      PacketRig rig;
      rig.send(packets_of(make, 0, 12));
      rig.send(packets_of(make, 0, 20), port);
      rig.pause(PacketStream::kTakeoverTime);
      EXPECT_EQ(rig.out.story, (Story{"first at 0", "480 bytes", "restart at 0", "800 bytes"}));
      EXPECT_EQ(rig.counters().packets_repeated + rig.counters().messages_rejected, 0);
    }
  }
}

TEST(UdpPackets, ARadarsStreamStartsWithAWholeFrame) {
  PacketRig rig({.samples = {kCi16, 1e6, {}, {}, dsp::Cadence{4, 16, 1e-4, 1e-3}}});
  rig.send(packets_of(packets::card, 100, 200));
  rig.pause(1s);
  rig.send(packets_of(packets::card, 1, 70));
  rig.pause(1s);
  EXPECT_EQ(rig.out.story, (Story{"first at 1024", "3904 bytes", "restart at 64", "2544 bytes"}));
  EXPECT_TRUE(std::ranges::equal(std::span(rig.out.bytes).first(3904), pattern(3904, 4096)));
}

TEST(UdpPackets, ACardsCountGoesOnPastAShortPacketAndPastItsWrap) {
  PacketRig rig;
  constexpr std::uint64_t kWrap = std::uint64_t{1} << 32;
  rig.send(packets_of(packets::card, kWrap - 4, kWrap + 4));
  const auto card = [](std::uint64_t sequence, std::uint64_t bytes, std::size_t size) {
    return packets::little(sequence, 4) + packets::little((kWrap + 4) * kUdpPayload + bytes, 6) +
           std::string(size, 'x');
  };
  rig.send({card(5, 0, 12), card(6, 12, kUdpPayload)});
  rig.pause(1s);
  EXPECT_EQ(rig.out.story, (Story{"first at 42949672920", "372 bytes"}));
}

TEST(UdpPackets, TheKernelsLossAmongBarePacketsHasALengthIfTheyHaveOne) {
  PacketRig rig;
  rig.send(packets_of(packets::payload, 0, 4));
  rig.send({packets::payload(7, kUdpPayload), "four"}, 1, 3);
  rig.send({"more"}, 1, 2);
  rig.send({"", "", ""}, 1, 1);
  EXPECT_EQ(rig.out.story,
            (Story{"first at 0", "160 bytes", "sender gap of 30 at 40", "44 bytes",
                   "sender gap of ? at 81", "4 bytes", "sender gap of ? at 82", "end"}));
  EXPECT_EQ(rig.counters().packets_overflowed, 6);
  EXPECT_EQ(rig.counters().messages_rejected, 0);
}

TEST(UdpPackets, QuietSamplesAreNoHeaders) {
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    Datagrams datagrams(4);
    for (std::string& bytes : datagrams) {
      while (bytes.size() < kUdpPayload)
        bytes += packets::little(round == 0 ? 0 : random() % 5 - 2, 2);
    }
    PacketRig rig;
    rig.send(datagrams);
    EXPECT_EQ(rig.out.story, (Story{"first at 0", "160 bytes"}));
  }
}

TEST(Vita49, ContextGivesTheRateTheFrequencyAndTheFormatFromItsTimeOn) {
  PacketRig rig({Framing::vita49});
  rig.send({packets::difi_data(0, kUdpPayload), packets::difi_context(10, 1'000'000, 915'000'000)});
  rig.send(packets_of(packets::difi_data, 1, 12));
  rig.send({packets::difi_context(140, 1'000'000, 868'000'000), packets::difi(5, 0, 0, "vers", 9),
            packets::difi(1, 3, 120, "else", 8)});
  rig.send(packets_of(packets::difi_data, 12, 16));
  rig.send({packets::difi_context(160, 500'000, 868'000'000), packets::difi_data(16, kUdpPayload),
            packets::difi(1, 18, 200, std::string(kUdpPayload, 'x'))});
  rig.pause(1s);
  EXPECT_EQ(rig.out.story,
            (Story{"first at 0", "520 bytes", "retune at 130", "80 bytes", "rate at 150",
                   "40 bytes", "sender gap of 10 at 160", "40 bytes"}));
  const dsp::SampleFormat format = dsp::parse_sample_format("ci16_be").value();
  EXPECT_EQ(
      rig.out.layouts,
      (std::vector<dsp::Input>{{format, 1e6, 915e6}, {format, 1e6, 868e6}, {format, 5e5, 868e6}}));
  EXPECT_EQ(rig.out.anchors.at(0).time, (Timestamp{packets::kEpochS, 10'000}));
  EXPECT_EQ(rig.out.anchors.size(), 3);
  EXPECT_EQ(rig.counters().packets_foreign, 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no context packet", rig.warnings);
}

TEST(Vita49, ValuesOfEveryWidthComeAtFullScale) {
  for (unsigned bits = 4; bits <= 16; ++bits) {
    std::string body;
    std::string wide;
    for (unsigned n = 0; n < 32 * bits; ++n) {
      if (n % 8 == 0) body += '\0';
      const unsigned value = n / bits * 2731 % (1U << bits);
      body.back() = static_cast<char>(body.back() << 1 | (value >> (bits - 1 - n % bits) & 1U));
      if (n % bits == 0)
        wide += bits == 8 ? packets::big(value, 1) : packets::big(value << (16 - bits), 2);
    }
    PacketRig rig({.samples = {}});
    rig.send({packets::difi_context(0, 1'000'000, 0, bits), packets::difi(1, 0, 0, body)});
    rig.stream.finish();
    EXPECT_TRUE(std::ranges::equal(rig.out.bytes, std::as_bytes(std::span(wide)))) << bits;
    EXPECT_EQ(dsp::to_string(rig.out.layouts.at(0).format), bits == 8 ? "ci8" : "ci16_be");
  }
}

TEST(Vita49, TimesShowALossOnlyIfTheyHaveKeptStepWithTheSamples) {
  std::mt19937 random(4);
  PacketRig exact;
  PacketRig stamped;
  for (std::size_t k = 0; k < 40; ++k) {
    const auto due_us = static_cast<std::int64_t>(k * 1000);
    const std::string body(4000, 'x');
    exact.send({packets::difi(1, k, due_us + (k < 20 ? 0 : 333), body)});
    if (k < 20 || k >= 30)
      stamped.send({packets::difi(1, k, due_us + static_cast<std::int64_t>(random() % 900), body)});
  }
  exact.pause(1s);
  stamped.pause(1s);
  EXPECT_EQ(exact.out.story,
            (Story{"first at 0", "80000 bytes", "sender gap of 333 at 20000", "80000 bytes"}));
  EXPECT_EQ(stamped.out.story,
            (Story{"first at 0", "80000 bytes", "sender gap of 10000 at 20000", "40000 bytes"}));
}

/// The real socket. What is sent before start() waits in the kernel, so no test depends on pace.
class UdpInput : public testing::Test {
 protected:
  void open(const std::string& host = "127.0.0.1") {
    to_.sin_family = AF_INET;
    ::inet_pton(AF_INET, host.c_str(), &to_.sin_addr);
    const std::string scheme_and_host = "udp://" + host + ":";
    for (std::uint32_t tries = 0; !source_; ++tries) {
      const auto port = static_cast<std::uint16_t>(20'000 + (::getpid() + 97 * tries) % 10'000);
      to_.sin_port = htons(port);
      options_.values.edit<SourceAddress>() = {scheme_and_host + std::to_string(port), false};
      try {
        source_ = udp_source_kind().open(options_, [this](std::string_view line) {
          const std::lock_guard lock(mutex_);
          warnings_ += line;
        });
      } catch (const EndpointError&) {
        if (tries == 50) throw;
      }
    }
    reader_.emplace(source_->ring());
  }

  void send(const Datagrams& datagrams) const {
    for (const std::string& bytes : datagrams) {
      ASSERT_EQ(::sendto(sender_.get(), bytes.data(), bytes.size(), 0,
                         reinterpret_cast<const sockaddr*>(&to_), sizeof to_),
                std::ssize(bytes));
    }
  }

  void start() {
    source_->start([](std::string_view failure) { ADD_FAILURE() << failure; });
  }

  bool reads(std::size_t bytes) {
    return eventually(
        [&] { return read_available(*reader_, *out_) && out_->bytes.size() >= bytes; });
  }

  void stop() {
    source_->stop();
    while (read_available(*reader_, *out_)) reader_->wait();
  }

  SourceOptions options_{.values = {}, .buffer_bytes = 4096};
  dsp::SampleFacts& samples_ = options_.values.edit<dsp::SampleFacts>() = {kCi16, 1e6};
  SourceSettings& settings_ = options_.values.edit<SourceSettings>() = {.stall_timeout_s = 1000};
  Descriptor sender_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"};
  sockaddr_in to_{};
  std::mutex mutex_;
  std::string warnings_;
  std::unique_ptr<RecordedStream> out_ = std::make_unique<RecordedStream>();
  std::unique_ptr<io::Source> source_;
  std::optional<Ring::Reader> reader_;
};

TEST_F(UdpInput, PacketsLandInTheRingInOrderAcrossItsSeam) {
  std::mt19937 random(5);
  for (int round = 0; round < 12; ++round) {
    const bool card = round % 2 == 0;
    samples_.channels = card ? 3 : 1;
    const Mishaps sent(card ? packets::card : packets::difi_data, 300, card ? 12 : 4,
                       round < 2 ? 1'000'000 : 200, random);
    open();
    send(sent.datagrams);
    start();
    ASSERT_TRUE(reads(sent.expected.bytes.size()));
    EXPECT_EQ(out_->story, sent.expected.story) << round;
    EXPECT_TRUE(out_->bytes == sent.expected.bytes) << round;
    stop();
    EXPECT_EQ(source_->counters().packets_repeated, sent.repeated);
    reader_.reset();
    source_.reset();
    out_ = std::make_unique<RecordedStream>();
  }
}

TEST_F(UdpInput, WhatTheKernelDropsIsCountedAtOnceAndIsAGapOfItsLength) {
  options_.values.edit<UdpSettings>().socket_bytes = 8192;
  open();
  send(packets_of(packets::payload, 0, 100));
  start();
  ASSERT_TRUE(eventually([&] { return source_->counters().packets_overflowed > 0; }));
  const std::size_t dropped = source_->counters().packets_overflowed;
  const std::size_t kept = 100 - dropped;
  send(packets_of(packets::payload, 100, 101));
  ASSERT_TRUE(reads((kept + 1) * kUdpPayload));
  stop();
  EXPECT_EQ(out_->story, (Story{"first at 0", std::to_string(kept * kUdpPayload) + " bytes",
                                "sender gap of " + std::to_string(10 * dropped) + " at " +
                                    std::to_string(10 * kept),
                                "40 bytes", "end"}));
  EXPECT_EQ(source_->counters().packets_overflowed, dropped);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "net.core.rmem_max", warnings_);
}

TEST_F(UdpInput, SilenceIsAStallAndNewSettingsStartTheCountAnew) {
  open();
  send(packets_of(packets::card, 0, 4));
  start();
  ASSERT_TRUE(reads(160));
  samples_.channels = 2;
  settings_.stall_timeout_s = 1e-3;
  source_->reconfigure(options_, nullptr);
  ASSERT_TRUE(eventually([&] { return reads(0) && out_->story.back() == "stalled"; }));
  settings_.stall_timeout_s = 1000;
  source_->reconfigure(options_, nullptr);
  send(packets_of(packets::card, 4, 8));
  stop();
  EXPECT_EQ(out_->story, (Story{"first at 0", "160 bytes", "stalled", "resumed", "restart at 20",
                                "160 bytes", "end"}));
}

TEST_F(UdpInput, AMulticastGroupIsJoinedOnItsInterface) {
  options_.values.edit<UdpSettings>().multicast_interface = "lo";
  const in_addr loopback{htonl(INADDR_LOOPBACK)};
  const int no_hops = 0;
  ASSERT_EQ(::setsockopt(sender_.get(), IPPROTO_IP, IP_MULTICAST_IF, &loopback, sizeof loopback),
            0);
  ASSERT_EQ(::setsockopt(sender_.get(), IPPROTO_IP, IP_MULTICAST_TTL, &no_hops, sizeof no_hops), 0);
  open("239.255.77.1");
  send(packets_of(packets::payload, 0, 4));
  start();
  ASSERT_TRUE(reads(160));
  EXPECT_TRUE(out_->bytes == pattern(160));
}

}  // namespace
}  // namespace chirpd::io
