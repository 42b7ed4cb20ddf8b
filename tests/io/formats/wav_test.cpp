#include "io/formats/wav/wav.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tests/io/formats/reading.hpp"

namespace chirpd::io {
namespace {

using test::number;
using testing::IsSubstring;

constexpr std::uint64_t kFourGibibytes = std::uint64_t{1} << 32;

std::string chunk(const std::string& name, const std::string& body,
                  std::optional<std::uint32_t> length = {}) {
  return name + number(length.value_or(body.size()), 4) + body + std::string(body.size() % 2, '\0');
}

std::string format_body(unsigned tag, unsigned channels, unsigned bits, unsigned rate = 48000) {
  return number(tag, 2) + number(channels, 2) + number(rate, 4) +
         number(rate * channels * bits / 8, 4) + number(channels * bits / 8, 2) + number(bits, 2);
}

std::string format(unsigned tag = 1, unsigned channels = 2, unsigned bits = 16) {
  return chunk("fmt ", format_body(tag, channels, bits));
}

std::string wav(const std::string& chunks) { return chunk("RIFF", "WAVE" + chunks); }

class Wav : public testing::Test {
 protected:
  test::Contents read(const std::string& bytes, std::size_t piece = 4096) {
    return test::read_all(folder_.write("a.wav", bytes), piece);
  }
  std::string refusal(const std::string& bytes) {
    return test::refusal_of(folder_.write("a.wav", bytes));
  }

  test::FreshFolder folder_;
};

TEST_F(Wav, StereoIsComplexAndMonoIsReal) {
  const std::vector<std::tuple<unsigned, unsigned, unsigned, const char*>> cases{
      {1, 2, 8, "cu8"},   {1, 2, 16, "ci16"}, {1, 2, 32, "ci32"}, {3, 2, 32, "cf32"},
      {3, 2, 64, "cf64"}, {1, 1, 8, "ru8"},   {1, 1, 16, "ri16"}, {3, 1, 32, "rf32"}};
  const std::string samples = "0123456789abcdef";
  for (const auto& [tag, channels, bits, name] : cases) {
    const std::string file = wav(format(tag, channels, bits) + chunk("data", samples));
    const test::Contents contents = read(file);
    EXPECT_EQ(contents.info.format, dsp::parse_sample_format(name)) << name;
    EXPECT_EQ(contents.info.sample_rate_hz, 48000);
    EXPECT_EQ(contents.bytes, samples);
    EXPECT_EQ(contents.warnings, "");
    EXPECT_EQ(wav_header("a.wav", *contents.info.format, 48000, samples.size()) + samples, file);
  }
}

TEST_F(Wav, AnExtensibleHeaderGivesItsEncodingInItsSubformat) {
  const std::string body = format_body(0xfffe, 2, 32) + number(22, 2) + number(32, 2) +
                           number(3, 4) + number(3, 4) + std::string(12, 'g');
  EXPECT_EQ(read(wav(chunk("fmt ", body) + chunk("data", "12345678"))).info.format,
            dsp::parse_sample_format("cf32"));
}

TEST_F(Wav, OnlyDataChunksAreSamplesWhereverOthersStand) {
  std::mt19937 random(1);
  for (int i = 0; i < 100; ++i) {
    const auto noise = [&] {
      std::string bytes(1 + random() % 40, '\0');
      for (char& c : bytes) c = static_cast<char>(random());
      return bytes;
    };
    std::string chunks = chunk("JUNK", noise()) + format(1, 1, 8);
    std::string samples;
    for (int part = 0; part <= i % 4; ++part) {
      const std::string data = noise();
      samples += data;
      chunks += chunk("auxi", noise()) + chunk("data", data);
    }
    const std::string file = wav(chunks + chunk("LIST", noise()));
    const test::Contents contents = read(file, 1 + random() % 50);
    EXPECT_EQ(contents.bytes, samples);
    EXPECT_EQ(contents.warnings, "");
    EXPECT_EQ(test::read_piped(file).bytes, samples);
  }
}

TEST_F(Wav, ATruncatedFileGivesWhatItHasWithAWarning) {
  const std::string file = wav(format() + chunk("data", "01234567"));
  const test::Contents contents = read(file.substr(0, file.size() - 3));
  EXPECT_EQ(contents.bytes, "01234");
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated: 3 bytes", contents.warnings);
}

TEST_F(Wav, AHeaderThatWasNeverFinishedMeansAllTheRest) {
  for (const std::uint32_t length : {0U, 0xffffffffU}) {
    const std::string file =
        chunk("RIFF", "WAVE" + format() + chunk("data", "01234567", length), 36);
    EXPECT_EQ(read(file).bytes, "01234567");
    EXPECT_PRED_FORMAT2(IsSubstring, "does not give the length", read(file).warnings);
    EXPECT_EQ(test::read_piped(file).bytes, "01234567");
  }
  EXPECT_EQ(read(wav(format() + chunk("data", "") + chunk("LIST", "INFO"))).bytes, "");
}

TEST_F(Wav, ALengthThatWrappedAtFourGibibytesEndsWhereTheSamplesDo) {
  const std::string path = folder_.write("a.wav", wav(format() + chunk("data", "0123")));
  std::filesystem::resize_file(path, kFourGibibytes + 48);  // Sparse.
  std::ofstream(path, std::ios::app) << chunk("LIST", "INFO");
  EXPECT_EQ(open_recording(path)->find_extents(9), (std::vector<Extent>{{44, kFourGibibytes + 4}}));
  std::ofstream(path, std::ios::app) << "\x80\x80\x80\x80";
  EXPECT_EQ(open_recording(path)->find_extents(9), (std::vector<Extent>{{44, Extent::kRest}}));
}

TEST_F(Wav, ManyDataChunksPastFourGibibytesAreNoWrappedLength) {
  const std::string path = folder_.write(
      "a.wav", wav(format() + chunk("data", "0123") + chunk("data", "", kFourGibibytes - 4)));
  std::filesystem::resize_file(path, kFourGibibytes + 52);
  EXPECT_EQ(open_recording(path)->find_extents(9),
            (std::vector<Extent>{{44, 4}, {56, kFourGibibytes - 4}}));
}

TEST_F(Wav, Rf64TakesItsLengthFromDs64) {
  const auto rf64 = [](const char* magic, std::uint64_t bytes) {
    const std::string ds64 = number(0, 8) + number(bytes, 8) + std::string(12, '\0');
    return chunk(magic,
                 "WAVE" + chunk("ds64", ds64) + format() + chunk("data", "01234567", ~0U) +
                     chunk("LIST", "INFO"),
                 ~0U);
  };
  EXPECT_EQ(read(rf64("RF64", 8)).bytes, "01234567");
  EXPECT_EQ(read(rf64("BW64", 8)).warnings, "");
  EXPECT_EQ(test::read_piped(rf64("RF64", 8)).bytes, "01234567");
  EXPECT_EQ(read(rf64("RF64", 0)).bytes.size(), 20U);
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated: 4294967296 bytes",
                      read(rf64("RF64", kFourGibibytes + 20)).warnings);
}

TEST_F(Wav, TwentyFourBitsAreTheTopOfThirtyTwoHoweverTheyAreRead) {
  std::mt19937 random(3);
  for (int i = 0; i < 50; ++i) {
    std::string narrow;
    std::string wide;
    for (int value = 0; value < 20; ++value) {
      const std::uint64_t bits = random() >> 8U;
      narrow += number(bits, 3);
      wide += number(bits * 256, 4);
    }
    const std::size_t cut = 1 + random() % 59;
    const std::string file = wav(format(1, 2, 24) + chunk("data", narrow.substr(0, cut)) +
                                 chunk("data", narrow.substr(cut)));
    const test::Contents contents = read(file, 1 + random() % 30);
    EXPECT_EQ(contents.info.format, dsp::parse_sample_format("ci32"));
    EXPECT_EQ(contents.bytes, wide);
    EXPECT_EQ(test::read_piped(file).bytes, wide);
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "within its last value",
                      read(wav(format(1, 1, 24) + chunk("data", "1234"))).warnings);
}

TEST_F(Wav, AuxiGivesFrequencyAndTimeInEitherFormAndPlace) {
  std::string binary;
  for (const unsigned part : {2000U, 1U, 6U, 1U, 0U, 1U, 2U, 0U}) binary += number(part, 2);
  binary += number(0, 8) + number(0, 8) + number(433'920'000, 4);
  const std::string xml = R"(<?xml version="1.0"?><SDR-XML-Root><Definition
      OldRadioCenterFreq="1" RadioCenterFreq="433920000" UTCSeconds = '946684862'/></SDR-XML-Root>)";
  std::string utf16 = "\xff\xfe";
  for (const char c : xml) utf16 += {c, '\0'};
  const std::string data = chunk("data", "0123");
  for (const std::string& body : {binary, xml, utf16}) {
    for (const std::string& chunks : {chunk("auxi", body) + data, data + chunk("auxi", body)}) {
      const test::Contents contents = read(wav(format() + chunks));
      EXPECT_EQ(contents.info.captures.at(0).center_freq_hz, 433.92e6);
      EXPECT_EQ(contents.info.captures.at(0).time, (Timestamp{946'684'862, 0}));
      EXPECT_EQ(contents.bytes, "0123");
    }
  }
}

TEST_F(Wav, TheNameGivesWhatAuxiLacksOrCannotHold) {
  const auto frequency = [&](const char* name, std::uint32_t hz) {
    const std::string auxi = chunk("auxi", std::string(32, '\0') + number(hz, 4));
    const std::string path = folder_.write(name, wav(format() + auxi + chunk("data", "0123")));
    return test::read_all(path).info.captures.at(0).center_freq_hz;
  };
  EXPECT_EQ(frequency("HDSDR_20260301_123015Z_7255kHz_RF.wav", 7'255'123), 7'255'123);
  EXPECT_EQ(frequency("HDSDR_20260301_123015Z_7255kHz_RF.wav", 0), 7'255'000);
  EXPECT_EQ(frequency("HDSDR_20260301_123015Z_10489000kHz_RF.wav", 1'899'065'408), 10.489e9);
  EXPECT_FALSE(frequency("tone_440Hz_48k.wav", 0));
}

TEST_F(Wav, BytesThatAreLeftOutGetAWarning) {
  const std::string file = wav(format() + chunk("data", "0123"));
  for (const std::string& rest : {std::string(100, '\x80'), std::string(100, 'x'), file}) {
    const test::Contents contents = read(file + rest);
    EXPECT_EQ(contents.bytes, "0123");
    EXPECT_PRED_FORMAT2(IsSubstring, "follows byte 48", contents.warnings);
  }
}

TEST_F(Wav, WhatIsNotSupportedIsRefusedByName) {
  const std::string data = chunk("data", "012345");
  std::string padded = format_body(1, 2, 16);
  padded[12] = 8;
  const std::vector<std::pair<std::string, const char*>> cases{
      {format(1, 2, 64) + data, "64-bit PCM"}, {format(7, 1, 8) + data, "mu-law"},
      {format(0x55, 2, 0) + data, "0x0055"},   {format(1, 4, 16) + data, "4 channels"},
      {format(1, 0, 16) + data, "0 channels"}, {chunk("fmt ", padded) + data, "8 bytes a sample"},
      {format(0xfffe) + data, "too short"},    {chunk("fmt ", "12") + data, "too short"},
      {data + format(), "no fmt chunk"},       {format(), "before any data chunk"}};
  for (const auto& [chunks, phrase] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, refusal(wav(chunks)));
  }
}

TEST_F(Wav, NoHeaderIsWrittenForWhatItCannotHold) {
  const auto header = [](const char* name, double rate_hz, std::uint64_t bytes) {
    return wav_header("a.wav", dsp::parse_sample_format(name).value(), rate_hz, bytes);
  };
  for (const char* name : {"ci8", "cu16", "ci16_be"}) {
    EXPECT_THROW(header(name, 1000, 8), RecordingError) << name;
  }
  EXPECT_THROW(header("ci16", 1000.5, 8), RecordingError);
  EXPECT_THROW(header("ci16", 2e9, 8), RecordingError);
  EXPECT_THROW(header("ci16", 1000, std::uint64_t{1} << 32), RecordingError);
}

TEST_F(Wav, ADamagedFileIsRefusedOrGivesNoMoreThanItHolds) {
  const std::string whole = wav(chunk("JUNK", "abc") + format() + chunk("data", "0123456789ab"));
  std::mt19937 random(2);
  int accepted = 0;
  for (int i = 0; i < 500; ++i) {
    std::string file = whole;
    file[12 + random() % (file.size() - 12)] = static_cast<char>(random());
    if (i % 4 == 0) file.resize(random() % file.size());
    try {
      EXPECT_LE(read(file).bytes.size(), 12U);
      ++accepted;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(IsSubstring, "a.wav: ", error.what());
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::io
