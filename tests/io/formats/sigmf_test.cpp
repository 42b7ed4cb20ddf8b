#include "io/formats/sigmf/sigmf.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "io/formats/sigmf/sigmf_edit.hpp"
#include "tests/io/formats/reading.hpp"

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

  test::FreshFolder folder_;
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

TEST_F(Sigmf, ACapturesOwnRateAndFrequencyBeatThoseInGlobal) {
  const RecordingInfo info = read(meta(R"("core:sample_rate": 1e6, "core:frequency": 1e8,
      "core:datetime": "2000-01-01T00:00:00+0000", "core:datatype": "ci8")",
                                       R"(
      {"core:sample_start": 0, "sdrangel:sample_rate": 2e6, "core:datatype": "ci8"},
      {"core:sample_start": 1, "core:sample_rate": 3e6, "core:frequency": 2e8},
      {"core:sample_start": 2, "core:num_channels": 1})"))
                                 .info;
  using Tuning = std::pair<std::optional<double>, std::optional<double>>;
  std::vector<Tuning> tunings;
  tunings.reserve(info.captures.size());
  for (const Capture& c : info.captures) tunings.emplace_back(c.sample_rate_hz, c.center_freq_hz);
  EXPECT_EQ(tunings, (std::vector<Tuning>{{2e6, 1e8}, {3e6, 2e8}, {1e6, 1e8}}));
  EXPECT_EQ(info.sample_rate_hz, 2e6);
  EXPECT_EQ(info.captures.at(0).time, (Timestamp{946'684'800, 0}));
  EXPECT_FALSE(info.captures.at(1).time);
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
      {meta(R"("core:dataset": "../r.1.sigmf-data")"), "with no folder"},
      {meta(R"("core:dataset": "/r.1.sigmf-data")"), "with no folder"},
      {meta(R"("core:trailing_bytes": 13)"), "core:trailing_bytes"},
      {meta("", R"({"core:sample_start": 1, "core:header_bytes": 4})"), "core:datatype"},
      {meta("", R"({"Core:Frequency": 4})"), "must be spelt \"core:frequency\""},
      {meta("", R"({"core:frequency": 1e300})"), "core:frequency"},
      {meta("", R"({"core:sample_start": -1})"), "core:sample_start"},
      {meta("", R"({"core:sample_rate": -1})"), "core:sample_rate"},
      {meta(R"("core:datatype": "ci8")", R"({"core:datatype": "cu8"})"), "own core:datatype"},
      {meta("", R"({"core:num_channels": 2})"), "own core:num_channels"},
      {meta(R"("core:header_bytes": 4)"), "must stand in a capture"},
      {R"({"global": {}, "core:frequency": 1e8})", "core:frequency must stand within"},
      {meta("", "{}, {}"), "no core:sample_start"},
      {meta("", R"({"core:sample_start": 5}, {"core:sample_start": 4})"), "out of order"},
      {meta("", R"({}, {"core:sample_start": 2, "core:global_index": 4611686018427387904},
                   {"core:sample_start": 3, "core:global_index": 4611686018427387905})"),
       "2^62"},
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

TEST_F(Sigmf, EveryDataTypeOfTheSpecificationIsRead) {
  for (const std::string kind : {"c", "r"}) {
    for (const char* type : {"f64_le", "f64_be", "f32_le", "f32_be", "i32_le", "i32_be", "u32_le",
                             "u32_be", "i16_le", "i16_be", "u16_le", "u16_be", "i8", "u8"}) {
      const auto format = read(meta(R"("core:datatype": ")" + kind + type + '"')).info.format;
      EXPECT_EQ(dsp::to_string(format.value()), kind + type);
    }
  }
}

TEST_F(Sigmf, HeadersAndTheTrailerAreNeverSamples) {
  std::mt19937 random(1);
  for (int i = 0; i < 60; ++i) {
    std::string captures;
    std::string file;
    std::string samples;
    for (int capture = 0; capture <= i % 4; ++capture) {
      const std::size_t header = random() % 4;
      captures += std::string(capture > 0 ? "," : "") + R"({"core:sample_start": )" +
                  std::to_string(samples.size() / 4) + R"(, "core:header_bytes": )" +
                  std::to_string(header) + "}";
      const std::string part(4 * (random() % 4), static_cast<char>('a' + capture));
      file += std::string(header, '#') + part;
      samples += part;
    }
    const std::size_t trailer = random() % 3;
    folder_.write("x.dat", file + std::string(trailer, '#'));
    folder_.write("x.sigmf-meta", meta(R"("core:datatype": "cu8", "core:num_channels": 2,
        "core:dataset": "x.dat", "core:trailing_bytes": )" +
                                           std::to_string(trailer),
                                       captures));
    for (const char* name : {"x.sigmf-meta", "x.dat", "x"}) {
      const test::Contents contents = test::read_all(folder_.path(name), 1 + random() % 9);
      EXPECT_EQ(contents.bytes, samples) << captures;
      EXPECT_EQ(contents.warnings, "") << captures;
    }
  }
}

TEST_F(Sigmf, TheGlobalIndexShiftsLaterSamplesByWhatWasLost) {
  std::vector<std::int64_t> shifts;
  const RecordingInfo info = read(meta("", R"({"core:sample_start": 0, "core:global_index": 1000},
      {"core:sample_start": 10, "core:global_index": 1015}, {"core:sample_start": 20},
      {"core:sample_start": 30, "core:global_index": 1037},
      {"core:sample_start": 40, "core:global_index": 3})"))
                                 .info;
  shifts.reserve(info.captures.size());
  for (const Capture& capture : info.captures) shifts.push_back(capture.shift);
  EXPECT_EQ(shifts, (std::vector<std::int64_t>{0, 5, 5, 7, -40}));
}

TEST_F(Sigmf, ADatasetThatLinksOutOfTheFolderIsRefused) {
  const test::FreshFolder other;
  std::filesystem::create_symlink(other.write("a.dat", "1234"), folder_.path("a.dat"));
  EXPECT_PRED_FORMAT2(
      IsSubstring, "not a plain file in the metadata's folder",
      test::refusal_of(folder_.write("a.sigmf-meta", meta(R"("core:dataset": "a.dat")"))));
}

std::string octal(std::uint64_t value) {
  std::string text(11, '0');
  for (auto c = text.rbegin(); value > 0; ++c, value /= 8) *c = static_cast<char>('0' + value % 8);
  return text;
}

/// One member of a tar archive.
std::string member(const std::string& name, const std::string& body, char type = '0',
                   const std::string& folder = "", const std::string& size = "") {
  std::string header(512, '\0');
  const auto put = [&](std::size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, name);
  put(124, size.empty() ? octal(body.size()) : size);
  put(148, std::string(8, ' ') + type);
  put(257, "ustar");
  put(345, folder);
  std::uint64_t sum = 0;
  for (const char c : header) sum += static_cast<unsigned char>(c);
  put(148, octal(sum).substr(5));
  return header + body + std::string((512 - body.size() % 512) % 512, '\0');
}

TEST_F(Sigmf, AnArchiveIsReadInEachDialectAndOrder) {
  const std::string text = meta(R"("core:datatype": "cu8")");
  const std::string described = member("d/r.sigmf-meta", text);
  const std::vector<std::string> archives{
      member("d/", "", '5') + described + member("r.sigmf-data", "0123", '0', "d"),
      member("./d/r.sigmf-data", "0123") + member("d/._r.sigmf-meta", "x") + described,
      described + member("x", "23 path=d/r.sigmf-data\n9 size=4\n", 'x') +
          member("cut", "0123", '0', "", "0"),
      described + member("././@LongLink", "d/r.sigmf-data", 'L') + member("cut", "0123"),
      member("d/a.dat", "#0123") + member("d/r.sigmf-meta", meta(R"("core:dataset": "a.dat")",
                                                                 R"({"core:header_bytes": 1})"))};
  for (const std::string& archive : archives) {
    const test::Contents contents =
        test::read_all(folder_.write("a.sigmf", archive + std::string(1024, '\0')));
    EXPECT_EQ(contents.bytes, "0123");
    EXPECT_EQ(contents.warnings, "");
  }
  const test::Contents cut =
      test::read_all(folder_.write("a.sigmf", archives[0].substr(0, 2048 + 2)));
  EXPECT_EQ(cut.bytes, "01");
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated", cut.warnings);
}

TEST_F(Sigmf, AnArchivesMemberMayPassEightGibibytes) {
  constexpr std::uint64_t kBytes = std::uint64_t{9} << 30;
  for (const std::string& start :
       {member("r.sigmf-data", "", '0', "", std::string("\x80\0\0\0\0\0\0\x02\x40\0\0\0", 12)),
        member("x", "19 size=9663676416\n", 'x') + member("r.sigmf-data", "")}) {
    const std::string path = folder_.write("a.sigmf", start);
    std::filesystem::resize_file(path, start.size() + kBytes);  // Sparse.
    std::ofstream(path, std::ios::app) << member("r.sigmf-meta", meta(""));
    EXPECT_EQ(open_recording(path)->bytes_left(), kBytes);
  }
}

TEST_F(Sigmf, AWrongArchiveIsRefusedWithTheCause) {
  const std::string described = member("r.sigmf-meta", meta(""));
  const std::string end(1024, '\0');
  const std::vector<std::pair<std::string, const char*>> cases{
      {member("a.txt", "") + end, "no .sigmf-meta"},
      {member("r.sigmf-data", "0123"), "truncated before"},
      {described.substr(0, 520), "truncated within"},
      {described + member("r.sigmf-data", "", '2') + end, "no plain file r.sigmf-data"},
      {described + member("s.sigmf-meta", "{}"), "several recordings"},
      {described + member("x", "22 GNU.sparse.map=8,4\n22 GNU.sparse.size=12\n", 'x') +
           member("r.sigmf-data", "0123") + end,
       "sparse"},
      {described + member("x", "99 path=a\n", 'x') + member("a", "") + end, "byte 1024 is damaged"},
      {described + std::string(512, 'x'), "byte 1024 is damaged"}};
  for (const auto& [archive, phrase] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, test::refusal_of(folder_.write("a.sigmf", archive)));
  }
}

TEST_F(Sigmf, ADamagedArchiveIsRefusedOrGivesOnlyItsSamples) {
  const std::string whole = member("r.sigmf-meta", meta("")) +
                            member("x", "21 path=r.sigmf-data\n", 'x') + member("cut", "0123");
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 400; ++i) {
    std::string file = whole;
    file[512 * (random() % 5) + random() % 160] = static_cast<char>(random());
    if (i % 4 == 0) file.resize(random() % file.size());
    try {
      EXPECT_TRUE(std::string_view("0123").starts_with(
          test::read_all(folder_.write("a.sigmf", file)).bytes));
      ++accepted;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(IsSubstring, "a.sigmf: ", error.what());
    }
  }
  EXPECT_GT(accepted, 20);
}

TEST(SigmfEdit, AnnotationsAreAddedOnceInOrderAndEveryOtherByteStays) {
  const std::string head =
      "\ufeff{\r\n\t\"z\": [\"annotations\", 1.10, 123456789012345678901234567890, "
      "\"\\\\\"],\"annotations\" : ";
  const std::string tail = ",\"global\":{\"a\":\"]\\\"}\\u00e9\",\"annotations\":1E2}}\r\n";
  std::mt19937 random(1);
  for (int i = 0; i < 50; ++i) {
    std::vector<std::string> items;
    std::string list;
    std::vector<SigmfAnnotation> notes;
    for (int k = 0; k < i % 5; ++k) {
      items.push_back(R"({"x": [{"y": "},{"}, 0.10000000000000000001], "core:sample_start":)" +
                      std::to_string(random() % 9) + "}");
      list += (k > 0 ? " ,\n" : "") + items.back();
    }
    for (int k = 0; k <= i % 3; ++k) {
      notes.push_back(
          {static_cast<std::int64_t>(random() % 9), k, dsp::Band{0.1, 1e9 / 3}, "a", "\"b\""});
    }
    const EditedMetadata once =
        add_annotations("r", std::string(head).append("[" + list + "]").append(tail), notes);
    EXPECT_TRUE(once.text.starts_with(head) && once.text.ends_with(tail)) << once.text;
    for (const std::string& item : items) EXPECT_PRED_FORMAT2(IsSubstring, item, once.text);
    std::vector<int> starts;
    const auto parsed = nlohmann::json::parse(once.text);
    for (const auto& item : parsed["annotations"]) starts.push_back(item["core:sample_start"]);
    EXPECT_EQ(starts.size(), items.size() + notes.size());
    EXPECT_TRUE(std::ranges::is_sorted(starts));
    EXPECT_EQ(add_annotations("r", once.text, notes).text, once.text);
  }
}

TEST(SigmfEdit, AMissingListIsMadeAndAWrongOneIsRefused) {
  const std::vector<SigmfAnnotation> notes{{5, 1, {}, "a", "b"}};
  for (const char* text : {R"({"global": {} })", R"({"annotations": null})"}) {
    const auto edited = nlohmann::json::parse(add_annotations("r", text, notes).text);
    EXPECT_EQ(edited["annotations"].at(0)["core:sample_start"], 5);
  }
  for (const char* text :
       {"", "[]", "{}", R"({"annotations": {}})", R"({"annotations": [5]})",
        R"({"annotations": [{}]})", R"({"annotations": [], "annotations": []})"}) {
    EXPECT_THROW(std::ignore = add_annotations("r", text, notes), RecordingError) << text;
  }
}

TEST_F(Sigmf, ASidecarLeadsToTheSamplesOfItsExtents) {
  const std::string dataset = folder_.write("a \"b\".wav", "###0123##45678###");
  const RecordingInfo info{
      .format = dsp::parse_sample_format("cu8"), .sample_rate_hz = 8, .captures = {{0, 1e6}}};
  const std::vector<Extent> extents{{3, 4}, {9, 5}};
  const test::Contents contents =
      test::read_all(folder_.write("a.sigmf-meta", sidecar_metadata(dataset, 17, info, extents)));
  EXPECT_EQ(contents.bytes, "01234567");
  EXPECT_EQ(contents.info.captures.at(1).center_freq_hz, 1e6);
}

TEST_F(Sigmf, WrittenMetadataReadsBack) {
  const dsp::Input input{dsp::parse_sample_format("ru8").value(), 1234.5, -1e9, 2};
  const std::array<SigmfAnnotation, 1> annotations{{{1, 2, dsp::Band{3, 4}, "a \"b\""}}};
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
