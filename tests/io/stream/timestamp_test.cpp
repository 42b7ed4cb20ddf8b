#include "io/stream/timestamp.hpp"

#include <gtest/gtest.h>

#include <array>
#include <ctime>
#include <random>

namespace chirpd::io {
namespace {

TEST(Timestamp, ReadsEverySpellingOfOneInstant) {
  for (const char* text :
       {"2026-03-01T12:30:15.25Z", "2026-03-01t12:30:15.250000000z", "2026-03-01 13:30:15.25+01:00",
        "2026-02-28T23:00:15.25-13:30", "2026-03-01T12:30:15.2500000009999Z",
        "2026-03-01T12:30:15.25+0000", "2026-03-01T07:00:15,25-0530", "2026-03-01 14:30:15.25+02",
        "2026-03-01 13:30:15.25 +0100", "2026-03-01 12:30:15.25 UTC",
        "2026-03-01T12:30:15.25+00:00Z", "20260301T123015.25Z"}) {
    EXPECT_EQ(parse_timestamp(text), (Timestamp{1'772'368'215, 250'000'000})) << text;
  }
}

TEST(Timestamp, ALeapSecondReadsAsTheNext) {
  EXPECT_EQ(parse_timestamp("2016-12-31T23:59:60Z"), (Timestamp{1'483'228'800, 0}));
}

TEST(Timestamp, RefusesWhatNamesNoSingleInstant) {
  for (const char* text :
       {"", "noon", "2026-03-01", "2026-03-01T12:30:15", "2026-02-29T00:00:00Z",
        "2026-00-01T00:00:00Z", "2026-03-01T24:00:00Z", "2026-03-01T12:30:15.Z",
        "2026-03-01T12:30:15Z ", "2026-3-1T12:30:15Z", "2026-03-01T12:30:15+010",
        "2026-03-01T12:30:15+01:", "2026-03-01T12:30:15+01:00Z", "2026-03-01T12:30:15 CST",
        "2026-03-01T12:30:15 UTC+1", "2026-0301T12:30:15Z", "9999-12-31T23:59:59-01:00",
        "0000-01-01T00:00:00+00:01"}) {
    EXPECT_FALSE(parse_timestamp(text)) << text;
  }
}

TEST(Timestamp, WritesWhatTheCLibraryDoesAndReadsItBack) {
  std::mt19937_64 random(1);
  std::uniform_int_distribution<std::int64_t> years_1000_to_9999(-30'610'224'000, 253'402'300'799);
  for (int i = 0; i < 2000; ++i) {
    const Timestamp time{years_1000_to_9999(random), static_cast<std::int32_t>(random() % 1000)};
    const std::time_t seconds = time.seconds;
    std::tm fields{};
    std::array<char, 32> expected{};
    std::strftime(expected.data(), expected.size(), "%FT%T.000000", gmtime_r(&seconds, &fields));
    const std::string text = to_string(time);
    ASSERT_TRUE(text.starts_with(expected.data()) && text.size() == 30) << text;
    ASSERT_EQ(parse_timestamp(text), time);
  }
}

TEST(Timestamp, DamagedTextIsRefusedOrReadsAsAValidTime) {
  std::mt19937 random(2);
  for (int i = 0; i < 20'000; ++i) {
    std::string text = "2026-03-01T12:30:15.25+01:00";
    text[random() % text.size()] = static_cast<char>(i % 2 == 0 ? random() : '0' + random() % 10);
    if (i % 5 == 0) text.resize(random() % text.size());
    if (const auto time = parse_timestamp(text)) {
      ASSERT_EQ(parse_timestamp(to_string(*time)), time) << text;
    }
  }
}

TEST(Timestamp, AdvancesExactlyWhereADoubleCannot) {
  // 2^62 = 4611686018427387904 samples of a nanosecond each.
  EXPECT_EQ(advance({0, 1}, std::int64_t{1} << 62, 1e9), (Timestamp{4'611'686'018, 427'387'905}));
  // A century and one sample at 2.4 MHz, where a sample is 416.67 ns.
  constexpr std::int64_t kCentury = 3'155'760'000;
  EXPECT_EQ(advance({}, kCentury * 2'400'000 + 1, 2.4e6), (Timestamp{kCentury, 417}));
  EXPECT_EQ(advance({10, 0}, -1, 2.4e6), (Timestamp{9, 999'999'583}));
  EXPECT_EQ(advance({0, 999'999'999}, 3, 0.5), (Timestamp{6, 999'999'999}));
  EXPECT_EQ(advance({}, 999'999'999'999, 1e12), (Timestamp{1, 0}));
}

TEST(Timestamp, ARadarsSamplesAdvanceByItsPeriodsExactlyForCenturies) {
  const dsp::Cadence radar{128, 256, 184e-6, 0.033333};
  constexpr std::int64_t kFrame = std::int64_t{128} * 256;
  constexpr std::int64_t kLate = 300'000'000'000 * kFrame + 3 * 256 + 5;
  const Timestamp late{9'999'900'007, 3 * 184'000 + 5 * 400};
  EXPECT_EQ(advance({7, 0}, 0, kLate, 2.5e6, radar), late);
  EXPECT_EQ(advance(late, kLate, 0, 2.5e6, radar), (Timestamp{7, 0}));
  EXPECT_EQ(advance({7, 0}, 0, -kFrame + 1, 2.5e6, radar), (Timestamp{6, 966'667'400}));
  EXPECT_FALSE(advance({7, 0}, 0, std::int64_t{1} << 62, 2.5e6, radar));
}

TEST(Timestamp, ATimeBeyondItsYearsIsUnknown) {
  EXPECT_FALSE(advance({}, std::int64_t{1} << 62, 1e-3));
  EXPECT_FALSE(advance({}, -(std::int64_t{1} << 62), 1e6));
  EXPECT_FALSE(advance({}, 1, 0));
}

}  // namespace
}  // namespace chirpd::io
