#include "io/recording/sigmf.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tests/io/recording/reading.hpp"

namespace chirpd::io {
namespace {

using testing::IsSubstring;

std::string meta(const std::string& global, const std::string& captures = "") {
  return R"({"annotations": [{"core:sample_start": 1, "captures": [{}]}], "captures": [)" +
         captures + R"(], "global": {)" + global + "}}";
}

class Sigmf : public testing::Test {
 protected:
  Sigmf() { folder_.write("r.1.sigmf-data", "RIFF0000WAVE"); }

  test::Contents read(const std::string& text) {
    return test::read_all(folder_.write("r.1.sigmf-meta", text));
  }

  test::ScratchFolder folder_;
};

TEST_F(Sigmf, EitherNameOpensThePair) {
  folder_.write("r.1.sigmf-meta", "\ufeff" + meta(R"("core:datatype": "ci16_be",
      "core:sample_rate": 2.5e6, "core:num_channels": 3, "other:key": [1])"));
  for (const char* name : {"r.1.sigmf-meta", "r.1.sigmf-data"}) {
    const test::Contents contents = test::read_all(folder_.path(name));
    EXPECT_EQ(contents.info.format, dsp::parse_sample_format("ci16_be"));
    EXPECT_EQ(contents.info.sample_rate_hz, 2.5e6);
    EXPECT_EQ(contents.info.channels, 3);
    EXPECT_EQ(contents.info.captures.size(), 1U);
    EXPECT_EQ(contents.bytes, "RIFF0000WAVE");
  }
}

TEST_F(Sigmf, WhatIsNotSaidStaysUnknown) {
  const RecordingInfo info = read(R"({"global": {"core:sample_rate": null}})").info;
  EXPECT_FALSE(info.format);
  EXPECT_FALSE(info.sample_rate_hz);
  EXPECT_FALSE(info.captures.at(0).center_freq_hz);
}

TEST_F(Sigmf, CapturesGiveFrequencyAndTimeAndDoNotCarryOver) {
  const auto captures = read(meta("", R"(
      {"core:sample_start": 2, "core:frequency": 1e8, "core:datetime": "2000-01-01T00:00:00.5Z"},
      {"core:sample_start": 9007199254740993})"))
                            .info.captures;
  ASSERT_EQ(captures.size(), 3U);
  EXPECT_FALSE(captures[0].center_freq_hz);
  EXPECT_EQ(captures[1].sample, 2);
  EXPECT_EQ(captures[1].center_freq_hz, 1e8);
  EXPECT_EQ(captures[1].time, (Timestamp{946'684'800, 500'000'000}));
  EXPECT_EQ(captures[2].sample, 9007199254740993);
  EXPECT_FALSE(captures[2].center_freq_hz);
  EXPECT_FALSE(captures[2].time);
}

TEST_F(Sigmf, CapturesCountFromTheOffsetUnlessTheyStartBelowIt) {
  for (const char* captures : {R"({"core:sample_start": 1000}, {"core:sample_start": 1002})",
                               R"({"core:sample_start": 0}, {"core:sample_start": 2.0})"}) {
    const RecordingInfo info = read(meta(R"("core:offset": 1000)", captures)).info;
    ASSERT_EQ(info.captures.size(), 2U);
    EXPECT_EQ(info.captures[1].sample, 2);
  }
}

TEST_F(Sigmf, ATimeThatIsNotRfc3339IsLeftOutWithAWarning) {
  const test::Contents contents = read(meta("", R"({"core:datetime": "01/02/2024 10:00"})"));
  EXPECT_FALSE(contents.info.captures.at(0).time);
  EXPECT_PRED_FORMAT2(IsSubstring, "\"01/02/2024 10:00\"", contents.warnings);
}

TEST_F(Sigmf, WhatIsWrongOrNotSupportedIsRefusedByName) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "not JSON"},
      {"{\n\"global\": {},}", "line 2"},
      {"\xff\xfe{", "UTF-16"},
      {"[]", "no \"global\""},
      {std::string(100'000, '['), "nested more than 64"},
      {R"({"global": {}, "captures": {"a": {}}})", "array of objects"},
      {meta("", "5"), "array of objects"},
      {meta(R"("core:datatype": "ci24_le")"), "ci24_le"},
      {meta(R"("core:sample_rate": "1e6")"), "core:sample_rate is \"1e6\""},
      {meta(R"("core:sample_rate": 0)"), "core:sample_rate"},
      {meta(R"("core:num_channels": 1.5)"), "core:num_channels"},
      {meta(R"("core:dataset": "other.dat")"), "core:dataset"},
      {meta(R"("core:metadata_only": true)"), "core:metadata_only"},
      {meta(R"("core:trailing_bytes": 4)"), "core:trailing_bytes"},
      {meta("", R"({"core:header_bytes": 4})"), "core:header_bytes"},
      {meta("", R"({"core:frequency": 1e300})"), "core:frequency"},
      {meta("", R"({"core:sample_start": -1})"), "core:sample_start"},
      {meta("", "{}, {}"), "no core:sample_start"},
      {meta("", R"({"core:sample_start": 5}, {"core:sample_start": 4})"), "out of order"},
      {meta("", R"({"core:global_index": 7}, {"core:sample_start": 2, "core:global_index": 10})"),
       "core:global_index"},
      {meta("", R"({}, {"core:sample_start": 2, "core:global_index": 10})"), "core:global_index"},
  };
  for (const auto& [text, phrase] : cases) {
    const std::string refusal = test::refusal_of(folder_.write("r.1.sigmf-meta", text));
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, refusal);
    EXPECT_PRED_FORMAT2(IsSubstring, "r.1.sigmf-meta: ", refusal);
  }
}

TEST_F(Sigmf, TheMissingHalfOfAPairIsNamed) {
  EXPECT_PRED_FORMAT2(IsSubstring, "r.1.sigmf-meta: No such file",
                      test::refusal_of(folder_.path("r.1.sigmf-data")));
  EXPECT_PRED_FORMAT2(IsSubstring, "b.sigmf-data: No such file",
                      test::refusal_of(folder_.write("b.sigmf-meta", meta(""))));
}

TEST_F(Sigmf, WrittenMetadataReadsBack) {
  const dsp::Input input{dsp::parse_sample_format("ru8").value(), 1234.5, -1e9, 2};
  const std::array<SigmfAnnotation, 1> annotations{{{1, 2, {3, 4}, "a \"b\""}}};
  const RecordingInfo info = read(sigmf_metadata(input, annotations)).info;
  EXPECT_EQ((dsp::Input{info.format.value(), info.sample_rate_hz.value(),
                        info.captures.at(0).center_freq_hz.value(), info.channels.value()}),
            input);
}

TEST_F(Sigmf, DamagedMetadataIsRefusedOrGivesCapturesInOrder) {
  const std::string whole =
      meta(R"("core:datatype": "cu8", "core:sample_rate": 1000, "core:offset": 10)",
           R"({"core:sample_start": 10, "core:frequency": 1e8}, {"core:sample_start": 25})");
  constexpr std::string_view kLetters = "0123456789e-.\"{}[],:\xff";
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 500; ++i) {
    std::string text = whole;
    text[random() % text.size()] = kLetters[random() % kLetters.size()];
    try {
      const auto captures = read(text).info.captures;
      EXPECT_EQ(captures.at(0).sample, 0) << text;
      for (std::size_t k = 1; k < captures.size(); ++k) {
        EXPECT_GT(captures[k].sample, captures[k - 1].sample) << text;
      }
      ++accepted;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(IsSubstring, "r.1.sigmf-meta: ", error.what());
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::io
