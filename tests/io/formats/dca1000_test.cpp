#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "tests/io/formats/reading.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kPayloadBytes = 64;

class Dca1000 : public testing::Test {
 protected:
  Dca1000() {
    for (char& byte : capture_) byte = static_cast<char>(random_());
    std::iota(all_.begin(), all_.end(), 0);
  }

  static std::string big(std::uint64_t value, int bytes) {
    std::string text = test::number(value, bytes);
    std::ranges::reverse(text);
    return text;
  }

  [[nodiscard]] std::string stored(const std::vector<std::size_t>& packets) const {
    std::string file;
    for (const std::size_t k : packets) {
      const std::string payload = capture_.substr(k * kPayloadBytes, kPayloadBytes);
      file += test::number(k + 1, 4) + test::number(payload.size(), 4) +
              test::number(k * kPayloadBytes, 6) + payload;
    }
    return file;
  }

  /// Each data packet follows one of the card's replies.
  [[nodiscard]] std::string pcap(const std::vector<std::size_t>& packets, int link = 1,
                                 const std::string& link_header = big(0, 8) + big(0x800, 6),
                                 std::string (*word)(std::uint64_t, int) = test::number) const {
    std::string file =
        word(0xa1b2c3d4, 4) + word(2, 2) + word(4, 2) + word(0, 8) + word(65535, 4) + word(link, 4);
    const auto send = [&](int port, const std::string& data) {
      const std::string frame = link_header + big(0x4500, 2) + big(28 + data.size(), 2) +
                                big(0x4000, 4) + big(0x4011, 2) + big(0, 2) +
                                big(0xc0000201c0000202, 8) + big(1024, 2) + big(port, 2) +
                                big(8 + data.size(), 2) + big(0, 2) + data + "pad";
      file += word(0, 8) + word(frame.size(), 4) + word(frame.size(), 4) + frame;
    };
    for (const std::size_t k : packets) {
      send(4096, test::number(0xeeaa00000005a55a, 8) + std::string(30, '\0'));
      send(4098, test::number(k + 1, 4) + test::number(k * kPayloadBytes, 6) +
                     capture_.substr(k * kPayloadBytes, kPayloadBytes));
    }
    return file;
  }

  [[nodiscard]] test::Contents read(const std::string& file) const {
    return test::read_all(folder_.write("adc_data_Raw_0.bin", file), 97);
  }

  test::FreshFolder folder_;
  std::mt19937 random_{1};
  std::string capture_ = std::string(599 * kPayloadBytes + 8, '\0');
  std::vector<std::size_t> all_ = std::vector<std::size_t>(600);
};

TEST_F(Dca1000, PacketsGiveTheCardsBytesFromEveryKindOfFile) {
  for (const std::string& file :
       {stored(all_), pcap(all_),
        pcap(all_, 1, big(0, 8) + big(0, 4) + big(0x810000070800, 6), big),
        pcap(all_, 113, big(0, 8) + big(0x800, 8)),
        pcap(all_, 276, big(0x800, 2) + std::string(18, '\0'))}) {
    const test::Contents got = read(file);
    EXPECT_TRUE(got.bytes == capture_);
    EXPECT_EQ(got.warnings, "");
  }
  EXPECT_EQ(test::read_piped(stored({0, 1})).bytes, capture_.substr(0, 2 * kPayloadBytes));
}

TEST_F(Dca1000, EveryByteKeepsItsPlaceWhenPacketsAreLostLateOrRepeated) {
  for (int round = 0; round < 20; ++round) {
    std::vector<std::size_t> packets;
    std::string expected = capture_;
    for (const std::size_t k : all_) {
      if (k == 0 || (k < 599 && random_() % 20 == 0)) {
        expected.replace(k * kPayloadBytes, kPayloadBytes, kPayloadBytes, '\0');
      } else {
        packets.push_back(k);
      }
    }
    for (auto run = packets.begin(); packets.end() - run > 50; run += 50)
      std::shuffle(run, run + 50, random_);
    packets.push_back(packets[random_() % packets.size()]);
    const test::Contents got = read(round % 2 == 0 ? stored(packets) : pcap(packets));
    EXPECT_TRUE(got.bytes == expected) << round;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "read as zeros", got.warnings);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "second capture: 1.", got.warnings);
  }
}

TEST_F(Dca1000, WhatCannotBeReadIsNamed) {
  const auto refusal = [&](const std::string& file) {
    return test::refusal_of(folder_.write("a.pcap", file));
  };
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no data packets", refusal(pcap({})));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "link type 105", refusal(pcap(all_, 105)));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a pcap header", refusal("some samples"));
  const std::string two = stored({0, 1});
  const auto header = [](std::uint64_t sequence, std::uint64_t length) {
    return test::number(sequence, 4) + test::number(length, 4) +
           test::number((sequence - 1) * kPayloadBytes, 6);
  };
  const std::string far = header(1 << 24, kPayloadBytes) + std::string(kPayloadBytes, 'x');
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "earlier files",
                      refusal(far + header((1 << 24) + 1, 0)));
  for (const auto& [rest, phrase] :
       {std::pair{far, "jump"}, {header(3, 9999), "damaged"}, {header(3, 8), "truncated"}}) {
    const test::Contents got = read(two + rest);
    EXPECT_EQ(got.bytes, capture_.substr(0, 2 * kPayloadBytes));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, phrase, got.warnings);
  }
}

TEST_F(Dca1000, SamplesThatStartLikeAHeaderStaySamples) {
  const std::string samples = stored({0}) + capture_;
  EXPECT_TRUE(read(samples).bytes == samples);
}

TEST_F(Dca1000, ADamagedFileIsReadOrRefusedWithItsName) {
  int whole = 0;
  for (int i = 0; i < 600; ++i) {
    std::string file = i % 2 == 0 ? stored({0, 1, 2}) : pcap({0, 1, 2});
    file[random_() % file.size()] = static_cast<char>(random_());
    const std::string path = folder_.write("a.bin", file);
    try {
      whole += test::read_all(path, 1 << 16).bytes.size() == 3 * kPayloadBytes ? 1 : 0;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, path, error.what());
    }
  }
  EXPECT_GT(whole, 300);
}

}  // namespace
}  // namespace chirpd::io
