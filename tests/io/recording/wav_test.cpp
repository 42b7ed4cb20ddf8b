#include "io/recording/wav.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tests/io/recording/reading.hpp"

namespace chirpd::io {
namespace {

using testing::IsSubstring;

std::string number(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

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

  test::ScratchFolder folder_;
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

TEST_F(Wav, ALengthThatWrappedAtFourGibibytesDoesNotEndTheSamples) {
  const std::string path = folder_.write("a.wav", wav(format() + chunk("data", "0123")));
  std::filesystem::resize_file(path, (std::uint64_t{1} << 32) + 48);  // Sparse.
  const auto recording = open_recording(path);
  std::array<std::byte, 1000> buffer{};
  EXPECT_EQ(recording->read(buffer), buffer.size());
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
      {format(1, 2, 24) + data, "24-bit PCM"}, {format(7, 1, 8) + data, "mu-law"},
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
