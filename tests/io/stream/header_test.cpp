#include "io/stream/header.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "dsp/core/search.hpp"
#include "io/sources/zmq/framing.hpp"
#include "tests/io/recorded_stream.hpp"

namespace chirpd::io {
namespace {

std::string complaint(std::string_view json) {
  try {
    (void)parse_header(json);
  } catch (const BadMessage& problem) {
    return problem.what();
  }
  return "accepted";
}

TEST(Header, ReadsEveryKey) {
  EXPECT_EQ(parse_header(R"({"sample": 4611686018427387903, "time": "1970-01-01T00:00:02Z",
                             "format": "sc16", "sample_rate": 2400000, "center_freq": -1.5e3,
                             "end": true, "frame_start": true})"),
            (Header{dsp::kMaxSampleIndex - 1, Timestamp{2, 0}, kCi16, 2.4e6, -1500, true, true}));
}

TEST(Header, PassesOverUnknownKeysNullsAndWhatIsNested) {
  EXPECT_EQ(parse_header(R"({"x": {"sample": -1, "y": [{"end": 3}]}, "time": null, "z": "t",
                             "sample": 1e3, "w": [], "v": false})"),
            Header{.sample = 1000});
}

TEST(Header, ARefusalNamesTheKeyAndItsValue) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not JSON"},
      {"{", "not JSON"},
      {"{} {}", "not JSON"},
      {R"({"sample_rate": NaN})", "not JSON"},
      {R"({"sample_rate": 1e999})", "not JSON"},
      {"[1]", "not a JSON object"},
      {"null", "not a JSON object"},
      {"7", "not a JSON object"},
      {R"({"sample": -1})", "sample is -1"},
      {R"({"sample": 1.5})", "sample is 1.5"},
      {R"({"sample": 1e17})", "sample is 1e+17"},
      {R"({"sample": 4611686018427387905})", "sample is 4611686018427387905"},
      {R"({"sample": "x"})", R"(sample is "x")"},
      {R"({"sample": {}})", "sample is an object"},
      {R"({"format": "cf33"})", R"(format is "cf33")"},
      {R"({"format": "\u001b[2J"})", R"(format is "\u001b[2J")"},
      {R"({"sample_rate": 0})", "sample_rate is 0"},
      {R"({"sample_rate": true})", "sample_rate is true"},
      {R"({"center_freq": 1e16})", "center_freq is 1e+16"},
      {R"({"time": "noon"})", R"(time is "noon")"},
      {R"({"time": [1]})", "time is an array"},
      {R"({"end": 1})", "end is 1"},
  };
  for (const auto& [json, words] : cases) {
    EXPECT_NE(complaint(json).find(words), std::string::npos) << json << ": " << complaint(json);
  }
}

TEST(Header, SizeAndDepthHaveLimits) {
  const auto nested = [](std::size_t depth) {
    return R"({"a":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_EQ(complaint(nested(kMaxHeaderDepth)), "accepted");
  EXPECT_EQ(complaint(nested(kMaxHeaderDepth + 1)), "the header is nested more than 64 deep");
  EXPECT_EQ(complaint(std::string("{}").insert(0, kMaxHeaderBytes - 2, ' ')), "accepted");
  EXPECT_EQ(complaint(std::string("{}").insert(0, kMaxHeaderBytes - 1, ' ')),
            "the header has 1048577 bytes, and the limit is 1048576");
}

Header random_header(std::mt19937_64& random) {
  const auto coin = [&random] { return random() % 2 == 0; };
  std::uniform_real_distribution<double> hertz(1, 1e10);
  Header header{.end = coin(), .frame_start = coin()};
  if (coin()) header.sample = static_cast<std::int64_t>(random() >> 2);
  if (coin()) header.time = {static_cast<std::int64_t>(random() >> 28), 123'456'789};
  if (coin()) header.format = coin() ? kCi16 : kCu8;
  if (coin()) header.sample_rate_hz = hertz(random);
  if (coin()) header.center_freq_hz = -hertz(random);
  return header;
}

TEST(Header, WhatIsWrittenReadsBackExactly) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Header header = random_header(random);
    ASSERT_EQ(parse_header(write_header(header)), header) << write_header(header);
  }
}

TEST(Header, DamageGivesAValidHeaderOrAPrintableComplaint) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 4000; ++i) {
    std::string json = write_header(random_header(random));
    json[random() % json.size()] = static_cast<char>(random());
    const std::string words = complaint(json);
    ASSERT_TRUE(std::ranges::all_of(words, [](char c) { return c >= ' ' && c <= '~'; })) << words;
    if (words == "accepted") {
      ASSERT_EQ(parse_header(write_header(parse_header(json))), parse_header(json));
    }
  }
}

Unframed unframe(Unframer& unframer, std::initializer_list<std::string_view> texts) {
  std::vector<Frame> frames;
  for (const std::string_view text : texts) frames.push_back(std::as_bytes(std::span(text)));
  return unframer.read(frames);
}

TEST(Framing, AKeyIsRemovedOnlyWhereItIsTheWholeFirstFrame) {
  Unframer unframer(Framing::automatic, "iq");
  EXPECT_EQ(unframe(unframer, {"iq", "abcd"}).payload.size(), 4);
  EXPECT_EQ(unframe(unframer, {"iq", R"({"sample": 5})", "ab"}).header.sample, 5);
  EXPECT_EQ(unframe(unframer, {"iqiq"}).payload.size(), 4);
  EXPECT_TRUE(unframe(unframer, {"iq"}).payload.empty());
  EXPECT_THROW(unframe(unframer, {"iq2", "abcd"}), BadMessage);
  EXPECT_THROW(unframe(unframer, {"iq2", "{}", "abcd"}), BadMessage);
}

TEST(Framing, GnuRadioTagsAreNotMistakenForSamples) {
  const std::string tagged = std::string("\xF0\x5F\x01").append(24, '\0');
  Unframer automatic(Framing::automatic, "");
  EXPECT_EQ(unframe(automatic, {tagged}).payload.size(), 8);
  EXPECT_THROW(unframe(automatic, {"samples with no tags before them"}), BadMessage);
  EXPECT_TRUE(unframe(automatic, {R"({"end": true})", ""}).header.end);
  Unframer decided(Framing::automatic, "");
  unframe(decided, {"the first samples decide"});
  EXPECT_EQ(unframe(decided, {tagged}).payload.size(), tagged.size());
  EXPECT_NE(unframe(decided, {tagged}).doubt, "");
  Unframer bare(Framing::bare, "");
  EXPECT_EQ(unframe(bare, {tagged}).payload.size(), tagged.size());
}

}  // namespace
}  // namespace chirpd::io
